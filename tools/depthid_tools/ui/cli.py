"""`depthid ui`"""

import argparse
import threading
import webbrowser
from contextlib import closing, suppress

from depthid.errors import DepthidError
from depthid.service.remote.boards import add_board_options, chosen_boards
from depthid_tools.ui.desk import Desk
from depthid_tools.ui.server import Server


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The page is served to this machine alone, and only at the printed address, which holds a secret."
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    with closing(Desk(chosen_boards(args))) as desk:
        try:
            server = Server(desk, args.port)
        except (OSError, OverflowError) as error:
            raise DepthidError(f"Cannot serve on port {args.port}: {error}. Choose another, or none.") from error
        print(f"{server.url}\nCtrl-C ends it.", flush=True)
        if not args.no_browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()  # some browsers block
        with server, suppress(KeyboardInterrupt):
            server.serve_forever()
