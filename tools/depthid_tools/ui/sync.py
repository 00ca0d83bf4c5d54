"""Brings a gallery and the boards that share it into step."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.gallery.diff import summary, unseen
from depthid.identity.gallery.format import DamagedError
from depthid.identity.gallery.guard import LossError, check_push
from depthid.identity.gallery.manifest import Manifest
from depthid.identity.gallery.restore import rebuild
from depthid.identity.gallery.store import gallery_from
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.pull import NoGalleryError, fetch_gallery, fetch_manifest, pull
from depthid_tools.remote.push import MAX_AT_ONCE, push_all
from depthid_tools.remote.rpc_client import RpcClient
from depthid_tools.ui.gallery_file import contents
from depthid_tools.ui.tasks import CancelledError, Question, Task, Tone


def pull_all(task: Task, boards: Sequence[Board]) -> dict[Board, Manifest]:
    """Merges what any of the boards has and the gallery lacks. Returns what each holds, but for those that failed."""
    with ThreadPoolExecutor(MAX_AT_ONCE) as pool:
        fetches = {board: pool.submit(_manifest_on, board) for board in boards}
    held = {}
    for board, fetch in fetches.items():
        try:
            if unseen(contents(Path(board.gallery)).manifest, fetch.result()):
                _pull(task, board)
            held[board] = fetch.result()
        except CancelledError:
            raise
        except DepthidError as error:
            task.notices.post(Tone.FAILED, f"{error} Changes for it wait here until you push again.", board.device)
    return held


def pull_and_report(task: Task, boards: Sequence[Board]) -> None:
    path = Path(boards[0].gallery)
    before = contents(path)
    if (held := pull_all(task, boards)) and contents(path) == before and not before.problem:
        task.notices.post(Tone.GOOD, f"Nothing new on {summary([board.device for board in held])}.")


def merge_and_push(task: Task, boards: Sequence[Board]) -> None:
    held = pull_all(task, boards)
    ours = contents(Path(boards[0].gallery))
    if ours.problem:
        raise DepthidError(ours.problem)
    if not ours.revision:
        raise DepthidError("There is nothing to push yet. Enrol someone first.")
    forced = [board for board, theirs in held.items() if _loss_confirmed(task, board, theirs, ours.manifest)]
    results = push_all([board for board in held if board not in forced], report=task.report)
    results += push_all(forced, force=True, report=task.report)
    for result in results:
        if not result.stored:
            task.notices.post(Tone.FAILED, result.text, result.device)
        elif result.notice:
            task.notices.post(Tone.WARNING, f"{result.device}: {result.notice}")
    if lines := [f"{result.device}: {summary(result.changes) or 'no changes'}." for result in results if result.stored]:
        task.notices.post(Tone.GOOD, "\n".join(lines))


def _manifest_on(board: Board) -> Manifest:
    with RpcClient(board) as client, suppress(NoGalleryError, DamagedError):
        return fetch_manifest(client)
    return Manifest()


def _pull(task: Task, board: Board) -> None:
    path = Path(board.gallery)

    def merge(*, force: bool) -> tuple[list[str], list[str]]:
        with RpcClient(board) as client:
            if contents(path).damaged:
                rebuilt = rebuild(path, gallery_from(fetch_gallery(client, task.report), None))
                return rebuilt.changes, rebuilt.notes
            pulled = pull(client, path, task.report, force=force)
            return pulled.changes, pulled.notes

    try:
        changes, notes = merge(force=False)
    except LossError as error:
        task.ask(Question(f"Merge the changes from {board.device}? {error.loss}", {"force": "Remove them here"}))
        changes, notes = merge(force=True)
    text = "\n".join([f"From {board.device}: {summary(changes) or 'no changes'}.", *notes])
    task.notices.post(Tone.WARNING if notes else Tone.GOOD, text)


def _loss_confirmed(task: Task, board: Board, theirs: Manifest, ours: Manifest) -> bool:
    """Asks if the board would lose most of its people. Any other refusal is left to the board."""
    try:
        check_push(theirs, ours)
    except LossError as error:
        return bool(task.ask(Question(f"Push to {board.device}? {error.loss}", {"force": "Remove them there"})))
    except DepthidError:
        pass
    return False
