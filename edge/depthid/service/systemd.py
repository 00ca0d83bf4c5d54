"""What passes between the daemon and systemd: readiness, the watchdog and the journal."""

import logging
import os
import sys

from depthid.errors import DepthidError
from depthid.service.memory import resident_mb

FEEDS_PER_TIMEOUT = 4

log = logging.getLogger(__name__)


class SystemdNotifier:
    """Tells systemd that the daemon is ready, alive and within its memory. Does nothing unless systemd listens."""

    def __init__(self) -> None:
        self._listening = "NOTIFY_SOCKET" in os.environ
        self._feed_period = int(os.environ.get("WATCHDOG_USEC", "0")) / 1e6 / FEEDS_PER_TIMEOUT
        self._next_feed = 0.0
        self._limit_mb = float(os.environ.get("DEPTHID_MEMORY_MAX_MB", "inf"))  # Pi OS ignores the unit's MemoryMax
        if self._listening:
            try:
                from systemd.daemon import notify
            except ImportError as error:
                raise DepthidError('Under systemd, install depthid with its "systemd" extra.') from error
            self._notify = notify

    def notify(self, message: str) -> None:
        if self._listening:
            self._notify(message)

    def feed_watchdog(self, now: float) -> None:
        if self._feed_period and now >= self._next_feed:
            self._next_feed = now + self._feed_period
            if (used := resident_mb() or 0) > self._limit_mb:
                log.error(
                    "Using %.0f MB of memory, over the limit of %.0f. Asking for a restart.", used, self._limit_mb
                )
                self.notify("WATCHDOG=trigger")
            else:
                self.notify("WATCHDOG=1")


def start_logging() -> None:
    """To the journal, with priorities, if that is where standard error leads; else to standard error."""
    stream = os.fstat(sys.stderr.fileno())
    if "NOTIFY_SOCKET" in os.environ and os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        from systemd.journal import JournalHandler

        logging.basicConfig(
            level=logging.INFO, format="%(message)s", handlers=[JournalHandler(SYSLOG_IDENTIFIER="depthid")]
        )
    else:
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
