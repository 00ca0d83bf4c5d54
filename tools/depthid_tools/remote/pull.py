"""Fetches a board's gallery into the laptop's."""

from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from depthid.atomic_file import locked
from depthid.identity.gallery.diff import differences, unseen
from depthid.identity.gallery.format import HEADER, MAX_GALLERY_BYTES, GalleryReader, read_manifest_alone
from depthid.identity.gallery.manifest import MAX_BLOCK_BYTES, Manifest
from depthid.identity.gallery.merge import merge
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import common_models, gallery_from, read_gallery, replace_gallery
from depthid.service.rpc.messages import CHUNK_BYTES, Describe, Fetch, GalleryInfo, Part
from depthid_tools.remote.pairings import paired
from depthid_tools.remote.rpc_client import BoardError, RpcClient


class NoGalleryError(BoardError):
    pass


class Pulled(NamedTuple):
    changes: list[str]  # to the laptop's gallery
    notes: list[str]  # sentences on conflicts and removals
    unpushed: list[str]  # what the board still lacks


def pull(
    line: RpcClient, path: Path, report: Callable[[float], None] = lambda share: None, *, force: bool = False
) -> Pulled:
    """Removals reach only the board's own gallery: whoever was taken off one board may belong on the others."""
    name = f"The gallery on {line.board.device}"
    holding = _describe(line)
    reader = GalleryReader(_download(line, holding, holding.size, report), name)
    with locked(path):
        models = common_models(path, reader.manifest)
        theirs = gallery_from(reader, models)
        ours = read_gallery(path, models) if path.exists() else Gallery(theirs.models)
        if path.exists() and other_gallery(line.board.device, path):
            restores = frozenset[str]().union(*(edits.views for edits in theirs.person_edits.values()))
            theirs = replace(theirs, removed=theirs.removed & restores)
        merged = merge(ours, theirs)
        replace_gallery(path, ours, merged.gallery, force=force, keep_added=True)
    index = merged.gallery.manifest
    removed = {entry.id for entry in ours.manifest.people} - {entry.id for entry in index.people}
    notes = merged.conflicts + ['"depthid gallery undo" brings back those who were removed.'] * bool(removed)
    return Pulled(differences(ours.manifest, index), notes, unseen(reader.manifest, index))


def other_gallery(device: str, path: Path) -> str | None:
    """The gallery that a board is paired with, if that is not `path`."""
    others = (board for board in paired() if board.device == device and Path(board.gallery).resolve() != path.resolve())
    return next((board.gallery for board in others), None)


def fetch_manifest(line: RpcClient) -> Manifest:
    """The index of the board's gallery, without its faces."""
    holding = _describe(line)
    head = _download(line, holding, HEADER.size).getvalue().ljust(HEADER.size)
    size = HEADER.size + min(HEADER.unpack_from(head)[2], MAX_BLOCK_BYTES)
    return read_manifest_alone(_download(line, holding, size), f"The gallery on {line.board.device}")


def _describe(line: RpcClient) -> GalleryInfo:
    holding = line.ask(Describe(), GalleryInfo)
    if not holding.edition:
        raise NoGalleryError(line.board, "It has no gallery yet. Enrol someone, and push.")
    if holding.size > MAX_GALLERY_BYTES:
        raise BoardError(line.board, f"Its gallery is over {MAX_GALLERY_BYTES >> 20} MB. Upgrade depthid here.")
    return holding


def _download(
    line: RpcClient, holding: GalleryInfo, size: int, report: Callable[[float], None] = lambda share: None
) -> BytesIO:
    file = BytesIO()
    fetches = (Fetch(holding.edition, offset, CHUNK_BYTES) for offset in range(0, size, CHUNK_BYTES))
    for part in line.ask_each(fetches, Part):
        file.write(part.data[:CHUNK_BYTES])  # a board with 0.1.0 sends more than it is asked for
        report(file.tell() / size)
    return file
