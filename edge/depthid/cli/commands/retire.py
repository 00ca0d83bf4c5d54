"""`depthid retire`"""

import argparse
from pathlib import Path

from depthid.cli.options import add_broker_options, broker_from
from depthid.cli.remote import load_remote
from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.topics import DEFAULT_PREFIX, check_device, check_prefix
from depthid.service.retirement import retire
from depthid.service.settings import installed_files, load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Stop its daemon first. On the board, with sudo, it needs no flags. No gallery is touched."
    parser.add_argument("device", metavar="DEVICE", help="the name that is no longer used")
    parser.add_argument("--config", type=Path, metavar="FILE", help="take the broker from this settings file")
    parser.add_argument("--discovery-prefix", metavar="TOPIC", help=f"Home Assistant's (default: {DEFAULT_PREFIX})")
    parser.add_argument("--force", action="store_true", help="even if the broker says that it is online")
    add_broker_options(parser)


def run(args: argparse.Namespace) -> None:
    device = check_device(args.device)
    broker, prefix = _broker_and_prefix(args)
    if cleared := retire(broker, device, prefix, force=args.force):
        print(f"Cleared {len(cleared)} retained topics of {device} at {broker}.")
    else:
        print(f"{broker} holds no retained topic of {device} that this login may read.")


def _broker_and_prefix(args: argparse.Namespace) -> tuple[BrokerConfig, str]:
    if file := args.config or next((file for file in installed_files() if file.stem == args.device), None):
        settings = load_settings(file, vars(args))
        return settings.broker, settings.discovery_prefix
    broker = broker_from(args)
    if not broker and (args.username or args.password_file):
        raise DepthidError("A login is given without its broker. Add --broker URL.")
    broker = broker or load_remote().paired_broker(args.device)
    if not broker:
        raise DepthidError(f"The broker of {args.device} is not known. Give --broker mqtt://HOST, or --config FILE.")
    return broker, check_prefix(args.discovery_prefix or DEFAULT_PREFIX)
