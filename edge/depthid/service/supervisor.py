"""What passes between the daemon and systemd: readiness, the watchdog and the journal."""

import logging
import os
import sys

from depthid.errors import DepthidError

FEEDS_PER_TIMEOUT = 4


class Supervisor:
    """Does nothing unless systemd is listening."""

    def __init__(self) -> None:
        self._listening = "NOTIFY_SOCKET" in os.environ
        self._feed_period = int(os.environ.get("WATCHDOG_USEC", "0")) / 1e6 / FEEDS_PER_TIMEOUT
        self._next_feed = 0.0
        if self._listening:
            try:
                from systemd.daemon import notify
            except ImportError as error:
                raise DepthidError('Under systemd, install depthid with its "systemd" extra.') from error
            self._notify = notify

    def tell(self, message: str) -> None:
        if self._listening:
            self._notify(message)

    def feed_watchdog(self, now: float) -> None:
        if self._feed_period and now >= self._next_feed:
            self._next_feed = now + self._feed_period
            self.tell("WATCHDOG=1")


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
