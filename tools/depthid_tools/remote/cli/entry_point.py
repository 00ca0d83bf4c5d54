"""The `depthid.remote` entry point: what the commands of `depthid` itself use of the laptop's side."""

import argparse

from depthid.errors import DepthidError
from depthid_tools.remote.pairings import gallery_path, held_elsewhere, paired_broker

__all__ = ["enrol", "gallery_path", "held_elsewhere", "paired_broker"]


def enrol(args: argparse.Namespace) -> None:
    """`depthid enroll NAME --device BOARD`. Its imports are slow, so `gallery list` does not pay for them."""
    from depthid.cli.progress import progress_line
    from depthid_tools.remote.cli.boards import chosen_board
    from depthid_tools.remote.cli.push import push_and_report
    from depthid_tools.remote.enrol import enrol_at, sharing

    board = chosen_board(args)
    with progress_line() as show:
        result = enrol_at(board, args.name, show, replace=args.replace, force=args.force, never_name=args.never_name)
    print(result)
    try:
        push_and_report(sharing(board))  # never forced: --force here is about the face
    except DepthidError as error:
        raise DepthidError(f"Saved in {board.gallery}, but: {error}") from error
