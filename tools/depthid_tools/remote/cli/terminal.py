"""What the laptop's commands share: progress bars, and saying how a push went."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from depthid.errors import DepthidError
from depthid_tools.remote.pairings import Board, edit_paired, paired
from depthid_tools.remote.push import push_all


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=share)


def push_and_tell(boards: Sequence[Board], *, force: bool = False) -> None:
    with progress_bar("Pushing") as show:
        outcomes = push_all(boards, force=force, report=show)
    if len(outcomes) == 1 and not outcomes[0].stored:
        raise DepthidError(outcomes[0].text)
    for outcome in outcomes:
        print(outcome.text, file=sys.stdout if outcome.stored else sys.stderr)
    remember_galleries([board for board, outcome in zip(boards, outcomes, strict=True) if outcome.stored])
    missed = [outcome.device + " (offline)" * outcome.offline for outcome in outcomes if not outcome.stored]
    if missed:
        raise DepthidError(f'Not pushed to {", ".join(missed)}. "depthid push --all" tries again.')


def remember_galleries(boards: Sequence[Board]) -> None:
    """A paired board goes on with the gallery that was last pushed to it."""
    known = {(board.device, board.key): board for board in paired()}
    moved = {
        board.device: replace(old, gallery=board.gallery)
        for board in boards
        if (old := known.get((board.device, board.key))) and old.gallery != board.gallery
    }
    if moved:
        edit_paired(lambda remembered: remembered.update(moved))
    for board in moved.values():
        print(f"{board.device}: its gallery here is now {board.gallery}")
