"""Sends gallery files to boards. The codes go as they are: a board with other models renews them itself."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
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
    """A gallery as it was at one moment, checked."""

    data: bytes
    offer: Offer

    @classmethod
    def of(cls, path: Path) -> "GalleryUpload":
        with open_gallery(path):  # refuses a foreign or oversized file before it is read
            data = path.read_bytes()
        index = GalleryReader(BytesIO(data), str(path)).verify()
        return cls(data, Offer(len(data), FORMAT, index.revision, index.models))


@dataclass(frozen=True, slots=True)
class PushResult:
    device: str
    text: str
    stored: bool
    offline: bool = False


def push(
    line: RpcClient, parcel: GalleryUpload, *, force: bool = False, report: ReportProgress = lambda share: None
) -> Stored:
    """Returns once the board has the gallery on its disk and in use."""
    wanted = line.ask(parcel.offer, Wanted)
    if wanted.chunks:
        starts = range(0, len(parcel.data), CHUNK_BYTES)
        chunks = (Chunk(parcel.data[start : start + CHUNK_BYTES]) for start in starts)
        for count, _ in enumerate(line.ask_each(chunks, Done), 1):
            report(count / len(starts))
        if not (force or wanted.guarded):
            force = _check_for_board(line, parcel)
    stored = line.ask(Commit(force), Stored)
    if stored.revision != parcel.offer.revision:
        raise BoardError(line.board, f"It reports revision {stored.revision}, not {parcel.offer.revision}. Push again.")
    report(1.0)
    if not wanted.guarded and _has_calibrated_kinect_views(parcel):
        return replace(stored, notice=OLD_KINECT_NOTICE)
    return stored


def _has_calibrated_kinect_views(parcel: GalleryUpload) -> bool:
    people = GalleryReader(BytesIO(parcel.data), "The pushed gallery").people()
    return any(view.sensor == KINECT_LABEL for _, _, views in people for view in views)


def _check_for_board(line: RpcClient, parcel: GalleryUpload) -> bool:
    """Runs the checks that a board with 0.1.0 lacks. True if it must be forced, since it knows nothing of restores.

    The board takes no other push meanwhile.
    """
    try:
        held = fetch_manifest(line)
    except (NoGalleryError, DamagedError):
        return False
    pushed = read_manifest_alone(BytesIO(parcel.data), "The pushed gallery")
    try:
        check_push(held, pushed)
    except DepthidError as error:
        raise RefusedError(line.board, str(error)) from error
    return bool(held.removed - pushed.removed)


def push_all(
    boards: Sequence[Board], *, force: bool = False, report: ReportProgress = lambda share: None
) -> list[PushResult]:
    """Each board gets its own gallery, and one's failure does not hold up the others."""
    parcels: dict[str, GalleryUpload | DepthidError] = {}
    for gallery in {board.gallery for board in boards}:
        try:
            parcels[gallery] = GalleryUpload.of(Path(gallery))
        except DepthidError as error:
            parcels[gallery] = error

    shares = dict.fromkeys((board.device for board in boards), 0.0)

    def serve(board: Board) -> PushResult:
        def report_own(share: float) -> None:
            shares[board.device] = share
            report(sum(shares.values()) / len(shares))

        if isinstance(parcel := parcels[board.gallery], DepthidError):
            return PushResult(board.device, f"{board.device}: {parcel}", False)
        try:
            with RpcClient(board) as line:
                stored = push(line, parcel, force=force, report=report_own)
        except DepthidError as error:
            return PushResult(board.device, str(error), False, isinstance(error, OfflineError))
        changes = summary(stored.changes) or "no changes"
        text = f"{board.device}: {changes}; at revision {stored.revision}"
        return PushResult(board.device, f"{text}. {stored.notice}" if stored.notice else text, True)

    if len(boards) == 1:  # on this thread, where Ctrl-C ends it at once
        return [serve(boards[0])]
    with ThreadPoolExecutor(MAX_AT_ONCE) as pool:
        return list(pool.map(serve, boards))
