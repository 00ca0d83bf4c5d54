"""Fetches a board's gallery into the laptop's."""

from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from depthid.identity.gallery import Gallery
from depthid.identity.gallery_changes import differences, unseen
from depthid.identity.gallery_disk import locked
from depthid.identity.gallery_file import common_models, gallery_from, read_gallery, replace_gallery
from depthid.identity.gallery_format import HEADER, MAX_GALLERY_BYTES, Reader, read_index_alone
from depthid.identity.gallery_index import MAX_BLOCK_BYTES, Index
from depthid.identity.gallery_merge import merge
from depthid.service.remote.boards import paired
from depthid.service.remote.messages import CHUNK_BYTES, Describe, Fetch, Holding, Part
from depthid_tools.remote.line import BoardError, Line


class NoGalleryError(BoardError):
    pass


class Pulled(NamedTuple):
    changes: list[str]  # to the laptop's gallery
    notes: list[str]  # sentences on conflicts and removals
    unpushed: list[str]  # what the board still lacks


def pull(
    line: Line, path: Path, report: Callable[[float], None] = lambda share: None, *, force: bool = False
) -> Pulled:
    """Removals reach only the board's own gallery: whoever was taken off one board may belong on the others."""
    name = f"The gallery on {line.board.device}"
    holding = _describe(line)
    reader = Reader(_download(line, holding, holding.size, report), name)
    with locked(path):
        models = common_models(path, reader.index)
        theirs = gallery_from(reader, models)
        ours = read_gallery(path, models) if path.exists() else Gallery(theirs.models)
        if path.exists() and other_gallery(line.board.device, path):
            restores = frozenset[str]().union(*(edits.views for edits in theirs.person_edits.values()))
            theirs = replace(theirs, removed=theirs.removed & restores)
        merged = merge(ours, theirs)
        replace_gallery(path, ours, merged.gallery, force=force, keep_added=True)
    index = merged.gallery.index
    removed = {entry.id for entry in ours.index.people} - {entry.id for entry in index.people}
    notes = merged.conflicts + ['"depthid gallery undo" brings back those who were removed.'] * bool(removed)
    return Pulled(differences(ours.index, index), notes, unseen(reader.index, index))


def other_gallery(device: str, path: Path) -> str | None:
    """The gallery that a board is paired with, if that is not `path`."""
    others = (board for board in paired() if board.device == device and Path(board.gallery).resolve() != path.resolve())
    return next((board.gallery for board in others), None)


def fetch_index(line: Line) -> Index:
    """The index of the board's gallery, without its faces."""
    holding = _describe(line)
    head = _download(line, holding, HEADER.size).getvalue().ljust(HEADER.size)
    size = HEADER.size + min(HEADER.unpack_from(head)[2], MAX_BLOCK_BYTES)
    return read_index_alone(_download(line, holding, size), f"The gallery on {line.board.device}")


def _describe(line: Line) -> Holding:
    holding = line.ask(Describe(), Holding)
    if not holding.edition:
        raise NoGalleryError(line.board, "It has no gallery yet. Enrol someone, and push.")
    if holding.size > MAX_GALLERY_BYTES:
        raise BoardError(line.board, f"Its gallery is over {MAX_GALLERY_BYTES >> 20} MB. Upgrade depthid here.")
    return holding


def _download(line: Line, holding: Holding, size: int, report: Callable[[float], None] = lambda share: None) -> BytesIO:
    file = BytesIO()
    fetches = (Fetch(holding.edition, offset, CHUNK_BYTES) for offset in range(0, size, CHUNK_BYTES))
    for part in line.ask_each(fetches, Part):
        file.write(part.data[:CHUNK_BYTES])  # a board with 0.1.0 sends more than it is asked for
        report(file.tell() / size)
    return file
