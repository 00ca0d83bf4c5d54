"""Fetches a board's gallery into the laptop's."""

from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from depthid.atomic_file import locked, real_path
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
    """The board has no gallery yet."""


class PullResult(NamedTuple):
    """The result of a pull."""

    changes: list[str]  # to the laptop's gallery
    notes: list[str]  # sentences on conflicts and removals
    unpushed: list[str]  # what the board still lacks


def pull(
    client: RpcClient, path: Path, report: Callable[[float], None] = lambda share: None, *, force: bool = False
) -> PullResult:
    """Removals reach only the board's own gallery: whoever was taken off one board may belong on the others."""
    reader = fetch_gallery(client, report)
    with locked(path):
        models = common_models(path, reader.manifest)
        theirs = gallery_from(reader, models)
        ours = read_gallery(path, models) if path.exists() else Gallery(theirs.models)
        if path.exists() and other_gallery(client.board.device, path):
            restores = frozenset[str]().union(*(edits.views for edits in theirs.person_edits.values()))
            theirs = replace(theirs, removed=theirs.removed & restores)
        merged = merge(ours, theirs)
        replace_gallery(path, ours, merged.gallery, force=force, keep_added=True)
    manifest = merged.gallery.manifest
    removed = {entry.id for entry in ours.manifest.people} - {entry.id for entry in manifest.people}
    notes = merged.conflicts + ['"depthid gallery undo" brings back those who were removed.'] * bool(removed)
    return PullResult(differences(ours.manifest, manifest), notes, unseen(reader.manifest, manifest))


def other_gallery(device: str, path: Path) -> str | None:
    """The gallery that a board is paired with, if that is not `path`."""
    others = (
        board for board in paired() if board.device == device and real_path(Path(board.gallery)) != real_path(path)
    )
    return next((board.gallery for board in others), None)


def fetch_gallery(client: RpcClient, report: Callable[[float], None]) -> GalleryReader:
    info = _describe(client)
    return GalleryReader(_download(client, info, info.size, report), f"The gallery on {client.board.device}")


def fetch_manifest(client: RpcClient) -> Manifest:
    """The manifest of the board's gallery, without its faces."""
    info = _describe(client)
    head = _download(client, info, HEADER.size).getvalue().ljust(HEADER.size)
    size = HEADER.size + min(HEADER.unpack_from(head)[2], MAX_BLOCK_BYTES)
    return read_manifest_alone(_download(client, info, size), f"The gallery on {client.board.device}")


def _describe(client: RpcClient) -> GalleryInfo:
    info = client.ask(Describe(), GalleryInfo)
    if not info.edition:
        raise NoGalleryError(client.board, "It has no gallery yet. Enrol someone, and push.")
    if info.size > MAX_GALLERY_BYTES:
        raise BoardError(client.board, f"Its gallery is over {MAX_GALLERY_BYTES >> 20} MB. Upgrade depthid here.")
    return info


def _download(
    client: RpcClient, info: GalleryInfo, size: int, report: Callable[[float], None] = lambda share: None
) -> BytesIO:
    file = BytesIO()
    fetches = (Fetch(info.edition, offset, CHUNK_BYTES) for offset in range(0, size, CHUNK_BYTES))
    for part in client.ask_each(fetches, Part):
        file.write(part.data[:CHUNK_BYTES])  # a board with 0.1.0 sends more than it is asked for
        report(file.tell() / size)
    return file
