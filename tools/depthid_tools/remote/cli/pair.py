"""`depthid pair`"""

import argparse
import sys
from getpass import getpass
from pathlib import Path

from msgspec.structs import replace

from depthid.cli.options import add_board_options, broker_from
from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import BrokerError, Connection, LoginError
from depthid.service.mqtt.topics import check_device
from depthid.service.rpc.keys import Pairing, read_key
from depthid.service.rpc.messages import Describe, GalleryInfo
from depthid_tools.remote.pairings import Board, config_folder, edit_paired, paired
from depthid_tools.remote.rpc_client import RpcClient


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no STRING it is asked for, which keeps the key out of the shell's history."
    parser.add_argument("string", nargs="*", metavar="STRING", help="as the installer or `depthid keygen` printed it")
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
    board = _board(args, known)
    edit_paired(lambda boards: boards.update({board.device: board}))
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


def _board(args: argparse.Namespace, known: dict[str, Board]) -> Board:
    pairing = Pairing(read_key(args.key)) if args.key else Pairing.parse("".join(args.string) or _prompt_for_string())
    device = args.device or pairing.device
    args.broker = args.broker or pairing.broker
    broker = broker_from(args)
    if not device or not broker:
        raise DepthidError("The board's name or its broker is not known. Add --device NAME and --broker URL.")
    galleries = {known[device].gallery} if device in known else {board.gallery for board in known.values()}
    if args.gallery or not galleries:
        galleries = {str(Path(args.gallery or config_folder() / "people.gallery").absolute())}
    if len(galleries) > 1:
        raise DepthidError("The paired boards have different galleries. Choose this one's with --gallery FILE.")
    return Board(check_device(device), _with_login(broker, known), pairing.key, galleries.pop())


def _prompt_for_string() -> str:
    return getpass("Pairing string (hidden): ") if sys.stdin.isatty() else sys.stdin.readline()


def _with_login(broker: BrokerConfig, known: dict[str, Board]) -> BrokerConfig:
    """Asks for what is missing. A second board on the same broker needs no login typed again."""
    if not (broker.username or broker.ca_file or broker.cert_file):
        broker = next((board.broker for board in known.values() if str(board.broker) == str(broker)), broker)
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
