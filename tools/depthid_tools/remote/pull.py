"""Fetches a board's gallery into the laptop's."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from depthid.identity.gallery import Gallery
from depthid.identity.gallery_changes import differences, unseen
from depthid.identity.gallery_disk import locked
from depthid.identity.gallery_file import gallery_from, read_gallery, write_gallery
from depthid.identity.gallery_format import MAX_GALLERY_BYTES, Reader, read_index
from depthid.identity.gallery_merge import merge
from depthid.service.remote.messages import CHUNK_BYTES, Describe, Fetch, Holding, Part
from depthid_tools.remote.line import BoardError, Line


class NoGalleryError(BoardError):
    pass


class Pulled(NamedTuple):
    changes: list[str]  # to the laptop's gallery
    conflicts: list[str]
    unpushed: list[str]  # what the board still lacks


def pull(line: Line, path: Path, report: Callable[[float], None] = lambda share: None) -> Pulled:
    reader = _download(line, report)
    with locked(path):
        models = None
        if path.exists() and read_index(path).models != reader.index.models:
            from depthid.identity.models import Models

            models = Models.load()  # one gallery holds codes from one set of models
        theirs = gallery_from(reader, models)
        ours = read_gallery(path, models) if path.exists() else Gallery(theirs.models)
        merged = merge(ours, theirs)
        write_gallery(path, merged.gallery)
    index = merged.gallery.index
    return Pulled(differences(ours.index, index), merged.conflicts, unseen(reader.index, index))


def _download(line: Line, report: Callable[[float], None]) -> Reader:
    holding = line.ask(Describe(), Holding)
    if not holding.edition:
        raise NoGalleryError(line.board, "It has no gallery yet. Enrol someone, and push.")
    if holding.size > MAX_GALLERY_BYTES:
        raise BoardError(line.board, f"Its gallery is over {MAX_GALLERY_BYTES >> 20} MB. Upgrade depthid here.")
    file = BytesIO()
    fetches = (Fetch(holding.edition, offset) for offset in range(0, holding.size, CHUNK_BYTES))
    for part in line.ask_each(fetches, Part):
        file.write(part.data)
        report(file.tell() / holding.size)
    return Reader(file, f"The gallery on {line.board.device}")
