"""Sends gallery files to boards. The codes go as they are: a board with other models encodes the faces again."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from msgspec.structs import replace

from depthid.errors import DepthidError
from depthid.identity.gallery.diff import summary
from depthid.identity.gallery.format import FORMAT, DamagedError, GalleryReader, open_gallery, read_manifest_alone
from depthid.identity.gallery.guard import check_push
from depthid.sensors.calibration import KINECT_LABEL
from depthid.service.rpc.messages import CHUNK_BYTES, Chunk, Commit, Done, Offer, Stored, Wanted
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.pull import NoGalleryError, fetch_manifest
from depthid_tools.remote.rpc_client import BoardError, OfflineError, RefusedError, RpcClient

MAX_AT_ONCE = 32  # each takes two threads and three descriptors, of the 256 that macOS allows
OLD_KINECT_NOTICE = (
    "It runs 0.1.0, which ignores a Kinect's calibration, so with a Kinect it may miss or misname people who were "
    "enrolled since. Upgrade depthid on the board."
)

ReportProgress = Callable[[float], None]  # takes the share that has arrived


@dataclass(frozen=True, slots=True)
class GalleryUpload:
    """A gallery file's verified bytes, and the offer that announces them to a board."""

    data: bytes
    offer: Offer

    @classmethod
    def of(cls, path: Path) -> "GalleryUpload":
        with open_gallery(path):  # refuses a foreign or oversized file before it is read
            data = path.read_bytes()
        manifest = GalleryReader(BytesIO(data), str(path)).verify()
        return cls(data, Offer(len(data), FORMAT, manifest.revision, manifest.models))


@dataclass(frozen=True, slots=True)
class PushResult:
    """How a push to one board ended, with the text to show for it."""

    device: str
    text: str
    stored: bool
    offline: bool = False
    revision: str | None = None
    changes: list[str] = field(default_factory=list)
    notice: str = ""


def push(
    client: RpcClient, upload: GalleryUpload, *, force: bool = False, report: ReportProgress = lambda share: None
) -> Stored:
    """Returns once the board has the gallery on its disk and in use."""
    wanted = client.ask(upload.offer, Wanted)
    if wanted.chunks:
        starts = range(0, len(upload.data), CHUNK_BYTES)
        chunks = (Chunk(upload.data[start : start + CHUNK_BYTES]) for start in starts)
        for count, _ in enumerate(client.ask_each(chunks, Done), 1):
            report(count / len(starts))
        if not (force or wanted.guarded):
            force = _check_for_board(client, upload)
    stored = client.ask(Commit(force), Stored)
    if stored.revision != upload.offer.revision:
        raise BoardError(client.board, f"It has revision {stored.revision}, not {upload.offer.revision}. Push again.")
    report(1.0)
    if not wanted.guarded and _has_calibrated_kinect_views(upload):
        return replace(stored, notice=OLD_KINECT_NOTICE)
    return stored


def _has_calibrated_kinect_views(upload: GalleryUpload) -> bool:
    people = GalleryReader(BytesIO(upload.data), "The pushed gallery").people()
    return any(view.sensor == KINECT_LABEL for _, _, views in people for view in views)


def _check_for_board(client: RpcClient, upload: GalleryUpload) -> bool:
    """Runs the checks that a board with 0.1.0 lacks. True if it must be forced, since it knows nothing of restores.

    The board takes no other push meanwhile.
    """
    try:
        on_board = fetch_manifest(client)
    except (NoGalleryError, DamagedError):
        return False
    pushed = read_manifest_alone(BytesIO(upload.data), "The pushed gallery")
    try:
        check_push(on_board, pushed)
    except DepthidError as error:
        raise RefusedError(client.board, str(error)) from error
    return bool(on_board.removed - pushed.removed)


def push_all(
    boards: Sequence[Board], *, force: bool = False, report: ReportProgress = lambda share: None
) -> list[PushResult]:
    """Each board gets its own gallery, and one's failure does not hold up the others."""
    uploads: dict[str, GalleryUpload | DepthidError] = {}
    for gallery in {board.gallery for board in boards}:
        try:
            uploads[gallery] = GalleryUpload.of(Path(gallery))
        except DepthidError as error:
            uploads[gallery] = error

    shares = dict.fromkeys((board.device for board in boards), 0.0)

    def push_one(board: Board) -> PushResult:
        def report_own(share: float) -> None:
            shares[board.device] = share
            report(sum(shares.values()) / len(shares))

        if isinstance(upload := uploads[board.gallery], DepthidError):
            return PushResult(board.device, f"{board.device}: {upload}", False)
        try:
            with RpcClient(board) as client:
                stored = push(client, upload, force=force, report=report_own)
        except DepthidError as error:
            return PushResult(board.device, str(error), False, isinstance(error, OfflineError))
        changes = summary(stored.changes) or "no changes"
        text = f"{board.device}: {changes}; at revision {stored.revision}"
        text = f"{text}. {stored.notice}" if stored.notice else text
        return PushResult(
            board.device, text, True, revision=stored.revision, changes=stored.changes, notice=stored.notice
        )

    if len(boards) == 1:  # on this thread, where Ctrl-C ends it at once
        return [push_one(boards[0])]
    with ThreadPoolExecutor(MAX_AT_ONCE) as pool:
        return list(pool.map(push_one, boards))
