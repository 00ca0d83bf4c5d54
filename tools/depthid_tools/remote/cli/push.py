"""`depthid push`"""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from depthid.cli.options import add_board_options
from depthid.errors import DepthidError
from depthid_tools.remote.cli.boards import one_or_all
from depthid_tools.remote.cli.progress_bar import progress_bar
from depthid_tools.remote.pairings import Board, edit_paired, paired
from depthid_tools.remote.push import PushResult, push_all


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="to every paired board, in parallel")
    parser.add_argument("--force", action="store_true", help="even over unseen changes, or to remove most people")
    parser.add_argument("--json", action="store_true", help="print each board's result as JSON")
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    push_and_report(one_or_all(args), force=args.force, json_fields={} if args.json else None)


def push_and_report(
    boards: Sequence[Board], *, force: bool = False, json_fields: Mapping[str, object] | None = None
) -> None:
    """With `json_fields` it prints one JSON object, of those and `boards`, whether or not every push succeeded."""
    with progress_bar("Pushing") as show:
        results = push_all(boards, force=force, report=show)
    pushes = list(zip(boards, results, strict=True))
    if json_fields is not None:
        print(json.dumps({**json_fields, "boards": [_fields(*push) for push in pushes]}))
    if len(results) == 1 and not results[0].stored:
        raise DepthidError(results[0].text)
    output = sys.stdout if json_fields is None else sys.stderr
    for result in results:
        print(result.text, file=output if result.stored else sys.stderr)
    for board in _remember_galleries([board for board, result in pushes if result.stored]):
        print(f"{board.device}: its gallery here is now {board.gallery}", file=output)
    missed = [result.device + " (offline)" * result.offline for result in results if not result.stored]
    if missed:
        raise DepthidError(f'Not pushed to {", ".join(missed)}. "depthid push --all" tries again.')


def _fields(board: Board, result: PushResult) -> dict[str, object]:
    return {
        "device": board.device,
        "gallery": board.gallery,
        "error": None if result.stored else result.text,
        "offline": result.offline,
        "changes": result.changes,
        "revision": result.revision,
    }


def _remember_galleries(boards: Sequence[Board]) -> list[Board]:
    """A paired board goes on with the gallery that was last pushed to it. Returns those whose gallery changed."""
    known = {(board.device, board.key): board for board in paired()}
    moved = {
        board.device: replace(old, gallery=board.gallery)
        for board in boards
        if (old := known.get((board.device, board.key))) and old.gallery != board.gallery
    }
    if moved:
        edit_paired(lambda remembered: remembered.update(moved))
    return list(moved.values())
