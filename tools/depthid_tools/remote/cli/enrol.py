"""`depthid enroll NAME --device BOARD`"""

import argparse

from depthid.errors import DepthidError
from depthid.identity.enrolment.guide import progress_line
from depthid_tools.remote.cli.terminal import push_and_tell
from depthid_tools.remote.enrol import enrol_at, sharing
from depthid_tools.remote.pairings import chosen_board


def run(args: argparse.Namespace) -> None:
    board = chosen_board(args)
    with progress_line() as show:
        result = enrol_at(board, args.name, show, replace=args.replace, force=args.force, never_name=args.never_name)
    print(result)
    try:
        push_and_tell(sharing(board))  # never forced: --force here is about the face
    except DepthidError as error:
        raise DepthidError(f"Saved in {board.gallery}, but: {error}") from error
