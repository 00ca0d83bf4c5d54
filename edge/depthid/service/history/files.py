"""A history's files and errors, apart from the store so that a board that keeps none never loads SQLite."""

import logging
import shutil
from pathlib import Path

from depthid.errors import DepthidError

log = logging.getLogger(__name__)


class HistoryError(DepthidError):
    """The history file cannot be read or written."""


class DamagedHistoryError(HistoryError):
    """The history file is damaged, and `HistoryStore.repair` can save what is left."""


def journal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def move_history(old: Path, new: Path) -> None:
    """For a renamed device. In a file that stayed behind, nothing would expire and nobody would be erased."""
    try:
        if old.exists() and not new.exists():
            new.parent.mkdir(0o700, parents=True, exist_ok=True)
            shutil.move(old, new)
    except OSError as error:
        log.warning("Could not move the history from %s: %s. Delete it.", old, error)


def delete_history(path: Path) -> None:
    for file in (path, journal_of(path)):
        file.unlink(missing_ok=True)
