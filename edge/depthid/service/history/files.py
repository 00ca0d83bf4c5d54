"""A history's files and errors, apart from the store so that a board that keeps none never loads SQLite."""

from pathlib import Path

from depthid.errors import DepthidError


class HistoryError(DepthidError):
    """The history file cannot be read or written."""


class DamagedHistoryError(HistoryError):
    """The history file is damaged, and `HistoryStore.repair` can save what is left."""


def journal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def delete_history(path: Path) -> None:
    for file in (path, journal_of(path)):
        file.unlink(missing_ok=True)
