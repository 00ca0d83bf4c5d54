"""Chooses the boards that a command addresses, from its flags and the pairing store."""

import argparse
from pathlib import Path

import msgspec

from depthid.cli.options import broker_from
from depthid.errors import DepthidError
from depthid.service.mqtt.topics import check_device
from depthid.service.rpc.keys import read_key
from depthid_tools.remote.pairings import Board, gallery_path, paired

NONE_PAIRED = 'No board is paired. Run the "depthid pair" line that its installer printed'


def chosen_boards(args: argparse.Namespace) -> list[Board]:
    """The one that `--device` names, or else all that are paired. Flags win over what is remembered."""
    known = {board.device: board for board in paired()}
    flags: dict[str, object] = {}
    if broker := broker_from(args):
        flags["broker"] = broker
    elif args.username or args.password_file or args.ca_file or args.cert_file:
        raise DepthidError("A login is given without its broker. Add --broker URL.")
    if args.key:
        flags["key"] = read_key(args.key)
    if args.gallery:
        flags["gallery"] = str(Path(args.gallery).absolute())
    if not args.device and not known:
        raise DepthidError(f"{NONE_PAIRED}, or give --broker, --device and --key.")
    if not args.device or args.device in known:
        boards = [known[args.device]] if args.device else known.values()
        return [msgspec.structs.replace(board, **flags) for board in boards]
    if not broker or not args.key:
        others = f" (these are: {', '.join(known)})" if known else ""
        raise DepthidError(f"{check_device(args.device)} is not paired{others}. Pair it, or give --broker and --key.")
    return [Board(check_device(args.device), broker, read_key(args.key), str(gallery_path(args.gallery).absolute()))]


def one_or_all(args: argparse.Namespace) -> list[Board]:
    """For a command that has `--all`."""
    if args.all and args.device:
        raise DepthidError("Give either --all or --device.")
    return chosen_boards(args) if args.all else [chosen_board(args)]


def chosen_board(args: argparse.Namespace) -> Board:
    boards = chosen_boards(args)
    if len(boards) > 1:
        raise DepthidError(f"Say which board, with --device: {', '.join(board.device for board in boards)}.")
    return boards[0]
