"""`depthid pull`"""

import argparse
from pathlib import Path

from depthid.cli.options import add_board_options
from depthid.identity.gallery.diff import summary
from depthid_tools.remote.cli.boards import chosen_board
from depthid_tools.remote.cli.progress_bar import progress_bar
from depthid_tools.remote.pull import other_gallery, pull
from depthid_tools.remote.rpc_client import RpcClient


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Changes that were not yet pushed are kept, and nobody who was removed comes back."
    parser.add_argument("--force", action="store_true", help="even if it removes most of the people here")
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    board = chosen_board(args)
    with RpcClient(board) as client, progress_bar("Pulling") as show:
        pulled = pull(client, Path(board.gallery), show, force=args.force)
    print(f"{board.gallery}: {summary(pulled.changes) or 'no changes'}", *pulled.notes, sep="\n")
    if own := other_gallery(board.device, Path(board.gallery)):
        print(
            f'{board.device} keeps {own} as its gallery here. A "depthid push" with this --gallery would change that.'
        )
    elif pulled.unpushed:
        print(f"Still to push to {board.device}: {summary(pulled.unpushed)}")
