"""Reads the gallery whenever its file changes, in a thread of its own, since renewing old codes can take minutes."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.gallery.store import read_manifest_and_roster
from depthid.identity.models import Models
from depthid.identity.people import Roster
from depthid.identity.weigh import adapted_weighting
from depthid.service.mqtt.payloads import GalleryState

POLL_S = 0.5
MAX_POLLS_BETWEEN_RETRIES = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class GallerySnapshot:
    """The result of one read of the gallery file."""

    state: GalleryState
    roster: Roster = field(default_factory=Roster.of)
    revision: str | None = None
    problem: str | None = None
    in_use: threading.Event = field(default_factory=threading.Event)

    @property
    def trusted(self) -> bool:
        """Whether names, and their absence, mean anything."""
        return self.state in (GalleryState.OK, GalleryState.NONE)


class GalleryWatcher:
    """Keeps `latest` in step with the gallery file."""

    def __init__(self, path: Path, models: Models) -> None:
        self.latest = GallerySnapshot(GalleryState.LOADING)
        self.loaded = threading.Event()
        self.before_use: list[Callable[[Roster], None]] = []  # each gets every trusted roster, and must not raise
        self._path, self._models = path, models
        self._stamp: object = None
        self._failures = 0  # in a row, of the file as it is now
        self._polls_to_retry = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._watch, name="gallery", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def invalidate(self) -> None:
        """Read the file again soon, even if it looks the same."""
        self._stamp = None

    def refresh(self, *, back_off: bool = False) -> GallerySnapshot:
        """A read that failed is tried again, since the cause may pass; if `back_off`, at doubling intervals."""
        with self._lock:
            if (stamp := self._file_stamp()) != self._stamp:
                self._stamp, self._failures = stamp, 0
            elif not self._failures:
                return self.latest
            elif back_off and self._polls_to_retry > 1:
                self._polls_to_retry -= 1
                return self.latest
            snapshot = read(self._path, self._models)
            self._polls_to_retry = min(2 ** min(self._failures, 16), MAX_POLLS_BETWEEN_RETRIES)
            self._failures = self._failures + 1 if snapshot.state is GalleryState.DAMAGED else 0
            self._update(snapshot)
            return self.latest

    def _watch(self) -> None:
        self.refresh()
        self.loaded.set()
        while not self._closed.wait(POLL_S):
            self.refresh(back_off=True)

    def _file_stamp(self) -> object:
        try:
            status = self._path.stat()
        except OSError as error:
            return error.errno
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _update(self, new: GallerySnapshot) -> None:
        old = self.latest
        if (new.state, new.revision, new.problem) == (old.state, old.revision, old.problem):
            return  # a swap would cost everyone in view their name for a moment
        for prepare in self.before_use if new.trusted else ():
            prepare(new.roster)
        self.latest = new
        if new.state is GalleryState.DAMAGED:
            log.error("%s No identity events are published until the gallery is repaired.", new.problem)
        elif new.revision:
            log.info("Gallery %s: %d enrolled.", new.revision, len(new.roster.members))
        else:
            log.info("There is no gallery at %s yet, so everyone is unknown.", self._path)


def read(path: Path, models: Models) -> GallerySnapshot:
    try:
        if not path.exists():
            return GallerySnapshot(GalleryState.NONE)
        manifest, roster = read_manifest_and_roster(path, models)
        if roster.adaptation:
            adapted_weighting(roster.adaptation)  # if it is unusable, fail here and not in the frame loop
    except DepthidError as error:
        return GallerySnapshot(GalleryState.DAMAGED, problem=str(error))
    except Exception as error:  # whatever it is, the thread must survive to read the repaired file
        return GallerySnapshot(GalleryState.DAMAGED, problem=f"Cannot read {path}: {error!r}.")
    return GallerySnapshot(GalleryState.OK, roster, manifest.revision, manifest.set_aside(models.fingerprint))
