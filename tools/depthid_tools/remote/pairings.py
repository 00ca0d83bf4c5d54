"""The boards that this laptop is paired with, stored in boards.json."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec

from depthid.atomic_file import AtomicFile, locked, real_path
from depthid.errors import DepthidError
from depthid.identity.gallery.format import read_manifest
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.rpc.keys import Key

FORMAT = 1


class Board(msgspec.Struct, frozen=True):
    """A paired board: where to reach it, its key, and which gallery here is its own."""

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
    with locked(file), AtomicFile(file) as replacement:
        boards = {board.device: board for board in paired()}
        change(boards)
        store = _Store(FORMAT, [boards[device] for device in sorted(boards)])
        replacement.file.write(msgspec.json.format(msgspec.json.encode(store)) + b"\n")
        replacement.commit()


def paired_broker(device: str | None) -> BrokerConfig | None:
    """The broker of that board or, with no name, of the first."""
    return next((board.broker for board in paired() if device in (None, board.device)), None)


def paired_brokers() -> dict[str, BrokerConfig]:
    return {board.device: board.broker for board in paired()}


def paired_galleries() -> set[Path]:
    return {Path(board.gallery) for board in paired()}


def gallery_path(flag: Path | str | None) -> Path:
    if flag:
        return Path(flag)
    galleries = paired_galleries()
    if len(galleries) != 1:
        cause = "The paired boards have different galleries" if galleries else "No gallery is named"
        raise DepthidError(f"{cause}. Give --gallery FILE.")
    return galleries.pop()


def default_galleries(device: str, known: Mapping[str, Board]) -> set[str]:
    """Those that a board may be paired with when none is named: its own so far, or else the other boards'."""
    galleries = {known[device].gallery} if device in known else {board.gallery for board in known.values()}
    return galleries or {str(config_folder() / "people.gallery")}


def with_known_login(broker: BrokerConfig, known: Mapping[str, Board]) -> BrokerConfig:
    """A second board on the same broker needs no login typed again."""
    if broker.username or broker.ca_file or broker.cert_file:
        return broker
    return next((board.broker for board in known.values() if str(board.broker) == str(broker)), broker)


def held_elsewhere(path: Path, people: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each other paired gallery that holds one of `people`, who are given as names by id."""
    names = {name.casefold() for name in people.values()}
    devices: dict[Path, list[str]] = {}
    for board in paired():
        devices.setdefault(real_path(Path(board.gallery)), []).append(board.device)
    for other, users in devices.items():
        if other == real_path(path) or not other.exists():
            continue
        where = f"{other}, the gallery of {', '.join(users)},"
        try:
            entries = read_manifest(other).people
        except (DepthidError, OSError):
            yield f"{where} cannot be read, and may still hold them."
            continue
        if held := [entry.name for entry in entries if entry.id in people or entry.name.casefold() in names]:
            yield f"{where} still holds {', '.join(held)}. Remove them there too, with --gallery."


def _store_file() -> Path:
    return config_folder() / "boards.json"
