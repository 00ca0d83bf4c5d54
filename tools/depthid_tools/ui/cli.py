"""`depthid ui`"""

import argparse
import html
import threading
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from depthid.cli.options import add_board_options
from depthid.errors import DepthidError
from depthid_tools.remote.cli.boards import chosen_boards
from depthid_tools.remote.pairings import Board, paired
from depthid_tools.ui.api import Api
from depthid_tools.ui.server import Server


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The page is served to this machine alone, and only at the printed address, which holds a secret."
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    def boards() -> list[Board]:
        return chosen_boards(args) if args.device or paired() else []

    boards()  # a wrong flag is reported here, where it was typed
    with closing(Api(boards)) as api, TemporaryDirectory(prefix="depthid-ui-") as private:
        try:
            server = Server(api, args.port)
        except (OSError, OverflowError) as error:
            raise DepthidError(f"Cannot serve on port {args.port}: {error}. Choose another, or none.") from error
        print(f"{server.url}\nIf no page opens, paste this address into a browser. Ctrl-C ends it.", flush=True)
        if not args.no_browser:
            opener = _redirect_file(Path(private), server.url).as_uri()
            threading.Thread(target=webbrowser.open, args=[opener], daemon=True).start()  # some browsers block
        with server, suppress(KeyboardInterrupt):
            server.serve_forever()


def _redirect_file(private: Path, url: str) -> Path:
    """Every user of this machine can read a browser's command line, so the secret reaches it through a file."""
    file = private / "open.html"
    file.touch(0o600)
    file.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(url)}">', encoding="utf-8")
    return file
