"""The `depthid.remote` entry point: what the commands of `depthid` itself use of the laptop's side."""

import argparse
import sys

from depthid.errors import DepthidError
from depthid_tools.remote.learned import paired_matches
from depthid_tools.remote.pairings import gallery_path, held_elsewhere, paired_broker, paired_brokers, paired_galleries

__all__ = [
    "enrol",
    "gallery_path",
    "held_elsewhere",
    "paired_broker",
    "paired_brokers",
    "paired_galleries",
    "paired_matches",
]


def enrol(args: argparse.Namespace) -> None:
    """`depthid enroll NAME --device BOARD`. Its imports are slow, so `gallery list` does not pay for them."""
    from depthid.cli.commands.enrol import enrolled_fields
    from depthid.cli.progress import progress_line
    from depthid_tools.remote.cli.boards import chosen_board
    from depthid_tools.remote.cli.push import push_and_report
    from depthid_tools.remote.enrol import describe, enrol_at, sharing

    board = chosen_board(args)
    with progress_line() as show:
        result = enrol_at(board, args.name, show, replace=args.replace, force=args.force, never_name=args.never_name)
    fields = enrolled_fields(result, board.gallery) if args.json else None
    print(describe(result), file=sys.stderr if args.json else sys.stdout)
    try:
        push_and_report(sharing(board), json_fields=fields)  # never forced: --force here is about the face
    except DepthidError as error:
        raise DepthidError(f"Saved in {board.gallery}, but: {error}") from error
