"""`depthid forget-learned`"""

import argparse
from pathlib import Path

from depthid.cli.options import add_board_options
from depthid.errors import DepthidError
from depthid.identity.gallery.store import read_gallery
from depthid_tools.remote.cli.boards import chosen_boards
from depthid_tools.remote.learned import forget_learned
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.rpc_client import RpcClient


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Enrolled views stay. Without --device, every paired board forgets."
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: everyone")
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    boards, failures = chosen_boards(args), []
    person_ids = _ids(boards, args.names) if args.names else None
    for board in boards:
        try:
            with RpcClient(board) as client:
                views = forget_learned(client, person_ids)
            print(f"{board.device}: forgot {views} learned view{'s' * (views != 1)}")
        except DepthidError as error:
            failures.append(str(error))
    if failures:
        raise DepthidError("\n".join(failures))


def _ids(boards: list[Board], names: list[str]) -> set[str]:
    """A name may stand in any of the boards' galleries, and must stand in one."""
    galleries = [read_gallery(Path(path), None) for path in {board.gallery for board in boards}]
    ids = set()
    for name in names:
        errors = []
        for gallery in galleries:
            try:
                ids.add(gallery.named(name).member.id)
            except DepthidError as error:
                errors.append(error)
        if len(errors) == len(galleries):
            raise errors[0]
    return ids
