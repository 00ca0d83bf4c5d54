"""The boards that this laptop is paired with, and the flags that choose among them or stand in for them."""

import argparse
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec

from depthid.atomic_file import AtomicFile, locked
from depthid.errors import DepthidError
from depthid.identity.gallery.format import read_manifest
from depthid.service.mqtt.config import BrokerConfig, add_broker_options, broker_from
from depthid.service.mqtt.topics import check_device
from depthid.service.rpc.keys import Key, read_key

FORMAT = 1
NONE_PAIRED = 'No board is paired. Run the "depthid pair" line that its installer printed'


class Board(msgspec.Struct, frozen=True):
    device: str
    broker: BrokerConfig
    key: Key
    gallery: str  # the absolute path of the laptop's copy

    def __repr__(self) -> str:
        """Without the key."""
        return f"{self.device} at {self.broker}"


class _Store(msgspec.Struct):
    format: int
    boards: list[Board]


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "depthid").absolute()


def paired() -> list[Board]:
    file = _store_file()
    if not file.exists():
        return []
    try:
        store = msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=_Store)
    except (ValueError, RecursionError) as error:
        raise DepthidError(f"{file} is damaged ({error}). Delete it and pair the boards again.") from error
    if store.format > FORMAT:
        raise DepthidError(f"A later release of depthid wrote {file}. Upgrade depthid.")
    return store.boards


def edit_paired(change: Callable[[dict[str, Board]], object]) -> None:
    """`change` alters the boards, by name, in place."""
    file = _store_file()
    with locked(file), AtomicFile(file) as draft:
        boards = {board.device: board for board in paired()}
        change(boards)
        store = _Store(FORMAT, [boards[device] for device in sorted(boards)])
        draft.file.write(msgspec.json.format(msgspec.json.encode(store)) + b"\n")
        draft.commit()


def add_gallery_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gallery", type=Path, metavar="FILE", help="default: that of the paired boards")


def add_board_options(parser: argparse.ArgumentParser) -> None:
    add_gallery_option(parser)
    parser.add_argument("--device", metavar="NAME", help="the board; may be left out if only one is paired")
    parser.add_argument("--key", type=Path, metavar="FILE", help="its key, if it is not paired")
    add_broker_options(parser)


def gallery_path(flag: Path | str | None) -> Path:
    if flag:
        return Path(flag)
    galleries = {board.gallery for board in paired()}
    if len(galleries) != 1:
        cause = "The paired boards have different galleries" if galleries else "No gallery is named"
        raise DepthidError(f"{cause}. Give --gallery FILE.")
    return Path(galleries.pop())


def held_elsewhere(path: Path, people: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each other paired gallery that holds one of `people`, who are given as names by id."""
    names = {name.casefold() for name in people.values()}
    devices: dict[Path, list[str]] = {}
    for board in paired():
        devices.setdefault(Path(board.gallery).resolve(), []).append(board.device)
    for other, users in devices.items():
        if other == path.resolve() or not other.exists():
            continue
        where = f"{other}, the gallery of {', '.join(users)},"
        try:
            entries = read_manifest(other).people
        except (DepthidError, OSError):
            yield f"{where} cannot be read, and may still hold them."
            continue
        if held := [entry.name for entry in entries if entry.id in people or entry.name.casefold() in names]:
            yield f"{where} still holds {', '.join(held)}. Remove them there too, with --gallery."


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


def chosen_board(args: argparse.Namespace) -> Board:
    boards = chosen_boards(args)
    if len(boards) > 1:
        raise DepthidError(f"Say which board, with --device: {', '.join(board.device for board in boards)}.")
    return boards[0]


def _store_file() -> Path:
    return config_folder() / "boards.json"
