"""The board's side of `push` and `pull`. A gallery passes through a file, never through memory."""

import logging
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from depthid.atomic_file import AtomicFile, locked
from depthid.errors import DepthidError
from depthid.identity.gallery.diff import differences
from depthid.identity.gallery.format import FORMAT, MAX_GALLERY_BYTES, DamagedError, GalleryReader, read_manifest
from depthid.identity.gallery.guard import check_push
from depthid.identity.gallery.manifest import ADAPTATION, Manifest
from depthid.identity.gallery.removals import record_removals, surviving_manifest
from depthid.identity.gallery.undo import delete_undo_copy
from depthid.identity.surface_format import unpack
from depthid.identity.weigh import adapted_weighting
from depthid.service.rpc.messages import (
    CHUNK_BYTES,
    Answer,
    Chunk,
    Commit,
    Done,
    Fetch,
    GalleryInfo,
    Offer,
    Part,
    Stored,
    Wait,
    Wanted,
)

YIELD_S = 5.0  # a push that is silent for this long gives way to another
ABANDON_S = 30.0  # and after this long its temporary file is deleted
ANSWER_S = 0.2  # a longer commit is asked about again, so that previews go on meanwhile
MAX_CHANGES = 500

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Push:
    session: str
    size: int
    upload: AtomicFile | None  # None if the board has this gallery already
    last_request: float
    outcome: Future[Stored] | None = None

    @property
    def storing(self) -> bool:
        return self.outcome is not None and not self.outcome.done()


class Transfers:
    """Serves pulls and one push at a time. `reload` rereads the file and returns the revision that is then in use."""

    def __init__(self, path: Path, device: str, models: str, reload: Callable[[], str | None]) -> None:
        self._path, self._writer, self._models, self._reload = path, f"push-{device}", models, reload
        self._push: _Push | None = None
        with suppress(OSError):  # a read-only folder can hold no temporary file of ours
            AtomicFile.location(path, self._writer).unlink()
        with suppress(OSError):
            record_removals(path, surviving_manifest(path), self._writer)  # 0.1.0 kept no such record
        self.problem: str | None = None  # for `health`

    def offer(self, session: str, offer: Offer, now: float) -> Answer:
        if offer.format > FORMAT:
            raise DepthidError(
                f"The board reads gallery format {FORMAT}, not {offer.format}. Upgrade depthid on the board."
            )
        if offer.size > MAX_GALLERY_BYTES:
            raise DepthidError(f"A gallery may be {MAX_GALLERY_BYTES >> 20} MB at most. Remove some people.")
        other = self._push
        if other and (other.storing or (other.session != session and now - other.last_request < YIELD_S)):
            return Wait()
        self.close()
        with suppress(DepthidError, OSError):
            current = read_manifest(self._path)
            if (current.revision, current.models) == (offer.revision, offer.models):
                self._push = _Push(session, 0, None, now, _in_background(lambda: self._confirm(current, [])))
                return Wanted(chunks=False, guarded=True)
        with self._writing():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if (free := shutil.disk_usage(self._path.parent).free) < offer.size:
                raise DepthidError(f"Its disk has {free >> 10:,} KB free; the gallery needs {offer.size >> 10:,} KB.")
            self._push = _Push(session, offer.size, AtomicFile(self._path, self._writer), now)
        return Wanted(chunks=True, guarded=True)

    def chunk(self, session: str, chunk: Chunk, now: float) -> Answer:
        push = self._push_of(session, now)
        if push.outcome or not push.upload or push.upload.file.tell() + len(chunk.data) > push.size:
            raise DepthidError("More was sent than was offered. Push again.")
        with self._writing():
            push.upload.file.write(chunk.data)
        return Done()

    def commit(self, session: str, commit: Commit, now: float) -> Answer:
        push = self._push_of(session, now)
        if push.outcome is None:
            push.outcome = _in_background(lambda: self._store(push, force=commit.force))
        if not wait([push.outcome], ANSWER_S).done:
            return Wait()
        with self._writing():
            self.close()
            return push.outcome.result()

    def describe(self) -> Answer:
        if not self._path.exists():
            return GalleryInfo(0, "")
        status = self._path.stat()
        return GalleryInfo(status.st_size, _edition(status))

    def fetch(self, fetch: Fetch) -> Answer:
        with self._path.open("rb") as file:
            if _edition(os.fstat(file.fileno())) != fetch.edition:
                raise DepthidError("The board's gallery changed while it was being fetched. Pull again.")
            file.seek(fetch.offset)
            return Part(file.read(fetch.size))

    def poll(self, now: float) -> None:
        if self._push and now - self._push.last_request > ABANDON_S:
            self.close()
        if self.problem and not self._push:
            with suppress(OSError):
                AtomicFile.location(self._path, self._writer).unlink(missing_ok=True)
                self.problem = None

    def close(self) -> None:
        if self._push and not self._push.storing:
            push, self._push = self._push, None
            if push.upload:
                try:
                    push.upload.discard()
                except OSError as error:
                    self.problem = (
                        f"Cannot delete the temporary file of a pushed gallery: {error.strerror}. Check the disk."
                    )
                    log.error(self.problem)

    def _push_of(self, session: str, now: float) -> _Push:
        if not self._push or self._push.session != session:
            raise DepthidError("The push paused for too long and was dropped. Push again.")
        self._push.last_request = now
        return self._push

    def _store(self, push: _Push, *, force: bool) -> Stored:
        assert push.upload
        reader = GalleryReader(push.upload.file, "The pushed gallery")
        for _, _, views in reader.people():
            for view in views:
                unpack(view.surface)  # a later release will need it, to renew the codes
        adaptation = reader.sections().get(ADAPTATION)
        if adaptation and reader.manifest.adapted_to == self._models:
            adapted_weighting(adaptation)
        with locked(self._path):
            changes = self._changes(reader.manifest, force=force)
            record_removals(self._path, reader.manifest)
            push.upload.commit()
            AtomicFile.location(self._path).unlink(missing_ok=True)  # a crashed edit's may hold someone now removed
            delete_undo_copy(self._path)  # and so may this
        log.info("Stored gallery %s from a push.", reader.manifest.revision)
        return self._confirm(reader.manifest, changes)

    def _changes(self, new: Manifest, *, force: bool) -> list[str]:
        old, whole = Manifest(), True
        if self._path.exists():
            try:
                old = read_manifest(self._path)
            except DepthidError as error:
                if not (force or isinstance(error, DamagedError)):
                    raise DepthidError(f"{error} Or push with --force.") from error
                old, whole = surviving_manifest(self._path), False
        if not force:
            check_push(old, new, whole=whole)
        return ["replaced a damaged gallery"] * (not whole) + differences(old, new)

    def _confirm(self, manifest: Manifest, changes: list[str]) -> Stored:
        if self._reload() != manifest.revision:
            raise DepthidError('The board stored the gallery but does not use it. "depthid status" says why.')
        sizes = accumulate(len(change.encode()) + 3 for change in changes[:MAX_CHANGES])  # 3 for MessagePack's header
        listed = sum(size <= CHUNK_BYTES for size in sizes)
        more = len(changes) - listed
        return Stored(manifest.revision, changes[:listed] + [f"made {more:,} more changes"] * (more > 0))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.close()
            raise DepthidError(f"Cannot write {self._path}: {error.strerror}. Check the board's disk.") from error


def _edition(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def _in_background(work: Callable[[], Stored]) -> Future[Stored]:
    """Not an executor's thread, for which the daemon would wait when it is listed to stop."""
    outcome: Future[Stored] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="push", daemon=True).start()
    return outcome
