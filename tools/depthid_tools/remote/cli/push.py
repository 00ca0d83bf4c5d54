"""`depthid push`"""

import argparse
import sys
from collections.abc import Sequence

from msgspec.structs import replace

from depthid.cli.options import add_board_options
from depthid.errors import DepthidError
from depthid_tools.remote.cli.boards import chosen_board, chosen_boards
from depthid_tools.remote.cli.progress_bar import progress_bar
from depthid_tools.remote.pairings import Board, edit_paired, paired
from depthid_tools.remote.push import push_all


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="to every paired board, in parallel")
    parser.add_argument("--force", action="store_true", help="even over unseen changes, or to remove most people")
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.all and args.device:
        raise DepthidError("Give either --all or --device.")
    push_and_report(chosen_boards(args) if args.all else [chosen_board(args)], force=args.force)


def push_and_report(boards: Sequence[Board], *, force: bool = False) -> None:
    with progress_bar("Pushing") as show:
        results = push_all(boards, force=force, report=show)
    if len(results) == 1 and not results[0].stored:
        raise DepthidError(results[0].text)
    for result in results:
        print(result.text, file=sys.stdout if result.stored else sys.stderr)
    _remember_galleries([board for board, result in zip(boards, results, strict=True) if result.stored])
    missed = [result.device + " (offline)" * result.offline for result in results if not result.stored]
    if missed:
        raise DepthidError(f'Not pushed to {", ".join(missed)}. "depthid push --all" tries again.')


def _remember_galleries(boards: Sequence[Board]) -> None:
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
