"""`depthid status`"""

import argparse
from collections.abc import Iterator

import msgspec

from depthid.cli.options import add_board_options, broker_from
from depthid.cli.table import format_table
from depthid.errors import DepthidError
from depthid_tools.remote.cli.boards import NONE_PAIRED
from depthid_tools.remote.fleet import NO_STATUS, DeviceStatus, Fleet, revision_of
from depthid_tools.remote.pairings import paired

COLUMNS = ("board", "status", "sensor", "fps", "ms", "MB", "people", "gallery", "version", "")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Needs no key. A board lags if its gallery's revision is not that of the gallery here. "
        "Exits with 1 if a paired board, or the one named, is not online."
    )
    parser.add_argument("--json", action="store_true")
    add_board_options(parser)


def run(args: argparse.Namespace) -> int:
    found = list(_statuses(args))
    statuses = [status for status, _ in found]
    if args.json:
        print(msgspec.json.encode(statuses).decode())
    else:
        _print_table(statuses)
    return int(any(expected and status.status != "online" for status, expected in found))


def _print_table(statuses: list[DeviceStatus]) -> None:
    if not statuses:
        raise DepthidError("No board has sent a status to that broker. Check the address, and the broker's ACL.")
    print(format_table([COLUMNS, *map(_row, statuses)]))
    for status in statuses:
        for note in status.notes:
            print(f"{status.device}: {_printable(note)}")
    if any(status.lags for status in statuses):
        print('LAGS means that a board\'s gallery differs from the one here. Run "depthid push --all", or pull.')


def _statuses(args: argparse.Namespace) -> Iterator[tuple[DeviceStatus, bool]]:
    """With each, whether it should be online. A device that is only known from the broker need not be."""
    known, named = paired(), broker_from(args)
    if not known and not named:
        raise DepthidError(f"{NONE_PAIRED}, or give --broker.")
    brokers = {str(broker): broker for broker in ([named] if named else [board.broker for board in known])}
    for address, broker in brokers.items():
        galleries = {board.device: board.gallery for board in known if str(board.broker) == address}
        try:
            fleet = Fleet(broker)
        except DepthidError as error:
            if len(brokers) == 1:
                raise
            for device in galleries:
                if args.device in (None, device):
                    yield DeviceStatus(device, NO_STATUS, None, False, [str(error)]), True
            continue
        with fleet.connection:
            fleet.await_heartbeats()
        for device in [args.device] if args.device else sorted({*galleries, *fleet.devices()}):
            expected = device in galleries or (device == args.device and len(brokers) == 1)
            yield fleet.status(device, revision_of(args.gallery or galleries.get(device))), expected


def _row(status: DeviceStatus) -> tuple[str, ...]:
    health = status.health
    if health is None:
        return status.device, status.status.replace(NO_STATUS, "no status received"), *["-"] * (len(COLUMNS) - 3), ""
    live = (health.sensor, health.fps, health.latency_ms, health.memory_mb)
    flags = ["LAGS"] * status.lags + ["watched"] * health.preview + ["enrolling"] * health.enrolling
    cells = (
        status.device,
        status.status,
        *(live if status.status == "online" else [None] * len(live)),
        health.people,
        health.gallery_revision or health.gallery,
        health.version,
        " ".join(flags),
    )
    return tuple("-" if cell is None else _printable(str(cell)) for cell in cells)


def _printable(text: str) -> str:
    """Any client of the broker could have put a terminal's control codes there."""
    return "".join(filter(str.isprintable, text))
