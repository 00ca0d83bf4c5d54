"""`depthid keygen`"""

import argparse
import socket
import subprocess
import sys
from pathlib import Path

from msgspec.structs import replace

from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.topics import check_device
from depthid.service.rpc.keys import Pairing, read_key, write_new_key
from depthid.service.settings import INSTALLED_SETTINGS, load_settings

THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Prints the line to run on the laptop. It holds the key, so pass it on as you would a password."
    parser.add_argument("file", type=Path, metavar="FILE", help=f"once installed, {INSTALLED_SETTINGS}/NAME/key")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--keep", action="store_true", help="if there is a key already, print its line again")
    existing.add_argument("--force", action="store_true", help="replace the key, shutting out every paired laptop")
    parser.add_argument("--device", metavar="NAME", help="for the pairing string (default: from the settings)")
    parser.add_argument("--broker", metavar="URL", help="as the laptop reaches it (default: from the settings)")


def run(args: argparse.Namespace) -> None:
    path = args.file.absolute()
    exists = path.exists() and path.stat().st_size > 0
    if exists and not (args.keep or args.force):
        raise DepthidError(f"{args.file} exists. --keep prints its pairing string; --force replaces it.")
    device, broker = _address(path, args)
    key = read_key(path) if exists and args.keep else write_new_key(path)
    print("To pair a laptop, run this on it:", file=sys.stderr)
    missing = " --device NAME" * (not device) + " --broker mqtt://HOST" * (not broker)
    print(f"depthid pair {Pairing(key, device, broker).text()}{missing}")
    if args.force and path.parent.parent == INSTALLED_SETTINGS:
        _restart(f"depthid@{path.parent.name}")


def _address(key_file: Path, args: argparse.Namespace) -> tuple[str, str]:
    device = check_device(args.device) if args.device else ""
    broker = str(BrokerConfig.at(args.broker)) if args.broker else ""
    settings_file = Path(f"{key_file.parent}.toml")
    if key_file.name != "key" or not settings_file.is_file():
        return device, broker
    settings = load_settings(settings_file, {"broker": args.broker})
    reached = settings.broker
    if reached.host in THIS_MACHINE:  # which on the laptop would mean the laptop
        reached = replace(reached, host=f"{socket.gethostname().partition('.')[0]}.local")
    return device or settings.device, broker or str(reached)


def _restart(unit: str) -> None:
    """systemd hands a service a copy of its key, once, when it starts."""
    if subprocess.run(["systemctl", "try-restart", unit], check=False).returncode:
        raise DepthidError(f'The old key still works until you run "sudo systemctl restart {unit}".')
