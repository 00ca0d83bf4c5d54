"""Replacing a private file so that a crash leaves the old one or the new one, and no two writers cross."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from depthid.errors import DepthidError

LOCK_TIMEOUT_S = 60.0  # another writer may be renewing a thousand people's codes


def real_path(path: Path) -> Path:
    """The path with its links followed. It need not exist, but a loop of links is an error."""
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise DepthidError(
                f"The path {path} leads through a loop of symbolic links. Remove the link, or give another path."
            ) from error
    return Path(os.path.realpath(path))


class AtomicFile:
    """The next version of `path`, readable by its owner alone. Nothing of it stays unless it is committed.

    Its name is fixed for each `writer`, so the next write removes whatever a crash left.
    """

    def __init__(self, path: Path, writer: str = "new") -> None:
        self._path = real_path(path)
        self._temporary = self.location(path, writer)
        self._temporary.unlink(missing_ok=True)
        self.file = open(self._temporary, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    @staticmethod
    def location(path: Path, writer: str = "new") -> Path:
        path = real_path(path)
        return path.with_name(f".{path.name}.{writer}")

    def commit(self) -> None:
        self.file.flush()
        if sys.platform != "win32" and os.geteuid() == 0:
            # Under sudo the file must stay the service's, which could not read it otherwise.
            owner = (self._path if self._path.exists() else self._path.parent).stat()
            os.fchown(self.file.fileno(), owner.st_uid, owner.st_gid)
        os.fsync(self.file.fileno())
        self.file.close()
        self._temporary.replace(self._path)
        if sys.platform != "win32":  # which cannot open a folder
            with _opened(self._path.parent) as folder:
                os.fsync(folder)

    def discard(self) -> None:
        self.file.raw.close()  # beneath the buffer, whose flush would fail again on a full disk
        self._temporary.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other writers of `path` waiting. The system lets go if this process dies."""
    path = real_path(path)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(AtomicFile.location(path, "lock"), timeout=LOCK_TIMEOUT_S):
            yield
    else:
        import fcntl

        # The folder is the lock: a lock file made under sudo would shut the service out.
        with _opened(path.parent) as folder:
            deadline = time.monotonic() + LOCK_TIMEOUT_S
            while True:
                try:
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise DepthidError(f"Another program keeps {path.parent} locked. Try again.") from None
                    time.sleep(0.02)
            yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
