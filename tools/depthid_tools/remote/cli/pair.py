"""`depthid pair`"""

import argparse
import re
import sys
from getpass import getpass
from pathlib import Path

from msgspec.structs import replace

from depthid.cli.options import add_board_options, broker_from
from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import BrokerError, Connection, LoginError
from depthid.service.mqtt.topics import check_device
from depthid.service.rpc.keys import PAIRING_LABEL, Pairing, read_key
from depthid.service.rpc.messages import Describe, GalleryInfo
from depthid_tools.remote.pairings import Board, default_galleries, edit_paired, paired, with_known_login
from depthid_tools.remote.rpc_client import RpcClient

MAX_INPUT = 1 << 20  # characters; thousands of strings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no STRING it is asked for, which keeps the key out of the shell's history."
    parser.add_argument("string", nargs="*", metavar="STRING", help="one for each board, as its installer printed it")
    parser.add_argument("--forget", metavar="NAME", help="drop a board and its key from this laptop")
    add_board_options(parser)


def run(args: argparse.Namespace) -> None:
    known = {board.device: board for board in paired()}
    if args.forget:
        if args.forget not in known:
            raise DepthidError(f"{args.forget} is not paired.")
        edit_paired(lambda boards: boards.pop(args.forget, None))
        print(f"Forgot {args.forget}. Its gallery stays in {known[args.forget].gallery}.")
        return
    boards: dict[str, Board] = {}
    for pairing in _pairings(args):
        board = _board(args, pairing, known | boards)
        if boards.setdefault(board.device, board) != board:
            raise DepthidError(f"Two of the strings are for a board called {board.device}. Give only the newer one.")
    edit_paired(lambda remembered: remembered.update(boards))
    for board in boards.values():
        _report(board)


def _pairings(args: argparse.Namespace) -> list[Pairing]:
    if args.key:
        return [Pairing(read_key(args.key))]
    # Joined first, since a terminal's line break can cut one string into several words.
    text = "".join(args.string) or _prompt_for_string()
    strings = re.split(f"(?i)(?:depthid *pair *)?{PAIRING_LABEL}", text)[1:]
    if len(strings) <= 1:
        return [Pairing.parse(text)]
    if args.device:
        raise DepthidError("With several strings, --device cannot say which is meant. Pair that board by itself.")
    pairings = []
    for number, string in enumerate(strings, 1):
        try:
            pairings.append(Pairing.parse(PAIRING_LABEL + string))
        except DepthidError as error:
            raise DepthidError(f"Nothing was paired, because of string {number} of {len(strings)}. {error}") from error
    return pairings


def _report(board: Board) -> None:
    print(f"Paired with {board}. Its gallery here is {board.gallery}.")
    try:
        with RpcClient(board) as client:
            holds_people = bool(client.ask(Describe(), GalleryInfo).edition)
    except DepthidError as error:
        print(f"It cannot be reached yet. {error}", file=sys.stderr)
        print("To change the address or login, pair again with --broker or --username.", file=sys.stderr)
        return
    if holds_people:
        print(f'Next: "depthid pull --device {board.device}" fetches the people it knows.')
    else:
        print(f'Next: "depthid enroll NAME --device {board.device}", or "depthid ui".')


def _board(args: argparse.Namespace, pairing: Pairing, known: dict[str, Board]) -> Board:
    device = args.device or pairing.device
    broker = broker_from(argparse.Namespace(**vars(args) | {"broker": args.broker or pairing.broker}))
    if not device or not broker:
        raise DepthidError("The board's name or its broker is not known. Add --device NAME and --broker URL.")
    galleries = {str(Path(args.gallery).absolute())} if args.gallery else default_galleries(device, known)
    if len(galleries) > 1:
        raise DepthidError("The paired boards have different galleries. Choose this one's with --gallery FILE.")
    return Board(check_device(device), _with_login(broker, known), pairing.key, galleries.pop())


def _prompt_for_string() -> str:
    if sys.stdin.isatty():
        return getpass("Pairing string (hidden): ")
    return "".join(line for line in sys.stdin.read(MAX_INPUT).splitlines() if PAIRING_LABEL in line.lower())


def _with_login(broker: BrokerConfig, known: dict[str, Board]) -> BrokerConfig:
    """Asks for what is missing."""
    broker = with_known_login(broker, known)
    if not sys.stdin.isatty():
        return broker
    if not broker.username:
        try:
            Connection(broker).close()
        except LoginError:
            broker = replace(broker, username=input(f"The laptop's username at {broker}: ").strip() or None)
        except BrokerError:
            return broker  # the first request says why
    if broker.username and not broker.password:
        broker = replace(broker, password=getpass(f"Password of {broker.username}: "))
    return broker
