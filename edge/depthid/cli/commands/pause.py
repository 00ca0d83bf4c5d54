"""`depthid pause` and `depthid resume`"""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from depthid.cli.options import add_broker_options, broker_from
from depthid.cli.remote import load_remote
from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import TIMEOUT_S, Connection, DeniedError, Message
from depthid.service.mqtt.topics import OFFLINE, ONLINE, check_device, topic
from depthid.service.pause import OFF, ON
from depthid.service.settings import installed_files, load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "On a board, or a laptop paired with one, it needs no flags. Exits 1 unless every board confirms."
    boards = parser.add_mutually_exclusive_group()
    boards.add_argument("--device", metavar="NAME", help="the board; may be left out if there is only one")
    boards.add_argument("--all", action="store_true", help="every board that is installed here or paired")
    parser.add_argument("--config", type=Path, metavar="FILE", help="take the board from this settings file")
    add_broker_options(parser)


def run(args: argparse.Namespace) -> None:
    position, done = (ON, "paused") if args.command == "pause" else (OFF, "resumed")
    boards, missed = _boards(args), []
    for device, broker in boards.items():
        try:
            set_switch(broker, device, position)
            print(f"{device}: {done}", flush=True)
        except DepthidError as error:
            if len(boards) == 1:
                raise
            print(f"{device}: {error}", file=sys.stderr)
            missed.append(device)
    if missed:
        raise DepthidError(f"Not {done}: {', '.join(missed)}.")


def _boards(args: argparse.Namespace) -> dict[str, BrokerConfig]:
    named = None if args.config else broker_from(args)
    if named and args.device:
        return {check_device(args.device): named}
    files = [args.config] if args.config else [file for file in installed_files() if args.device in (None, file.stem)]
    boards = {settings.device: settings.broker for settings in (load_settings(file, vars(args)) for file in files)}
    if not boards:
        if not named and (args.username or args.password_file):
            raise DepthidError("A login is given without its broker. Add --broker URL.")
        paired = load_remote().paired_brokers().items()
        boards = {device: named or broker for device, broker in paired if args.device in (None, device)}
    if not boards:
        raise DepthidError("No such board is installed here or paired. Give --device NAME and --broker mqtt://HOST.")
    if len(boards) > 1 and not args.all:
        raise DepthidError(f"Say which board, with --device: {', '.join(boards)}. Or give --all.")
    return boards


def set_switch(broker: BrokerConfig, device: str, position: bytes) -> None:
    """Returns once the board shows the switch in that position."""
    inbox: SimpleQueue[Message] = SimpleQueue()
    status, switch, command = topic(device, "status"), topic(device, "pause"), topic(device, "pause", "set")
    permission = f'The broker\'s ACL must give this login "topic write {command}".'
    latest: dict[str, bytes] = {}
    with Connection(broker, inbox.put) as connection, suppress(Empty):
        connection.subscribe(status, switch)
        try:
            connection.await_answer(connection.publish(command, position))
        except DeniedError:
            raise DepthidError(f"The command was denied. {permission}") from None
        deadline = time.monotonic() + TIMEOUT_S
        while (left := deadline - time.monotonic()) > 0:
            message = inbox.get(timeout=left)
            latest[message.topic] = message.payload
            if latest.get(status) == OFFLINE:
                raise DepthidError(f"The board {device} is offline, and no command is kept for it. Try again later.")
            # A retained position may be that of a board which has gone.
            if latest.get(switch) == position and (latest.get(status) == ONLINE or not message.retained):
                return
    raise DepthidError(f"The board {device} did not confirm. Check its name, and that it runs. {permission}")
