"""`depthid push`"""

import argparse

from depthid.errors import DepthidError
from depthid_tools.remote.cli.terminal import push_and_tell
from depthid_tools.remote.pairings import add_board_options, chosen_board, chosen_boards


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="to every paired board, in parallel")
    parser.add_argument("--force", action="store_true", help="even over unseen changes, or to remove most people")
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.all and args.device:
        raise DepthidError("Give either --all or --device.")
    push_and_tell(chosen_boards(args) if args.all else [chosen_board(args)], force=args.force)
