"""Follows the boards that are paired now, and their brokers, and says what is known of each board."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.gallery.diff import differences, summary, unseen
from depthid.identity.gallery.manifest import Manifest
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.device_report import KeyedHealth
from depthid.service.mqtt.payloads import GalleryState
from depthid.service.mqtt.reconnect import reconnecting
from depthid_tools.remote.fleet import NO_STATUS, DeviceStatus, Fleet
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.rpc_client import OfflineError
from depthid_tools.ui.board_monitor import RETRY_S, BoardMonitor
from depthid_tools.ui.gallery_file import Contents, contents
from depthid_tools.ui.wording import for_page


class Contact(StrEnum):
    """Whether a board can be reached at this moment."""

    CONNECTING = "connecting"
    ANSWERING = "answering"
    SILENT = "not answering"
    OFFLINE = "offline"
    UNREACHABLE = "cannot be reached"


@dataclass(frozen=True, slots=True)
class BoardState:
    """One board as the page shows it. The changes are those last known, so they outlast an outage."""

    device: str
    contact: Contact
    health: KeyedHealth | None  # only while it answers
    notes: list[str]
    waiting: str  # the changes that it lacks
    ahead: str  # the changes that the laptop lacks
    confirmed: bool  # it answers, and has the laptop's gallery


class BrokerMonitor:
    """Holds a connection to one broker, for its boards' status and health."""

    def __init__(self, broker: BrokerConfig) -> None:
        self.problem: str | None = None
        self._fleet: Fleet | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._follow, args=[broker], daemon=True).start()

    def status(self, device: str) -> DeviceStatus:
        fleet = self._fleet
        return fleet.status(device, None) if fleet else DeviceStatus(device, NO_STATUS, None, False, [])

    def close(self) -> None:
        self._closed.set()

    def _follow(self, broker: BrokerConfig) -> None:
        def failed(error: DepthidError) -> None:
            self.problem = str(error)

        for fleet in reconnecting(lambda: Fleet(broker), failed, self._closed, RETRY_S):
            self._fleet, self.problem = fleet, None
            with fleet.connection:
                while not (fleet.connection.lost.wait(0.2) or self._closed.is_set()):
                    pass
            self._fleet, self.problem = None, f"The connection to {broker} was lost."


class FleetMonitor:
    """Has a monitor for each board and broker that it was last told to follow."""

    def __init__(self) -> None:
        self._boards: dict[Board, BoardMonitor] = {}
        self._brokers: dict[BrokerConfig, BrokerMonitor] = {}
        self._changes: dict[str, tuple[object, tuple[str, str]]] = {}
        self._lock = threading.RLock()

    def follow(self, boards: Sequence[Board]) -> dict[str, BoardMonitor]:
        """By name. A board with a new key, broker or gallery gets a new monitor."""
        with self._lock:
            brokers = {board.broker for board in boards}
            for board in self._boards.keys() - set(boards):
                self._boards.pop(board).close()
            for broker in self._brokers.keys() - brokers:
                self._brokers.pop(broker).close()
            self._brokers |= {broker: BrokerMonitor(broker) for broker in brokers - self._brokers.keys()}
            self._boards |= {board: BoardMonitor(board) for board in boards if board not in self._boards}
            return {board.device: self._boards[board] for board in boards}

    def state(self, monitor: BoardMonitor) -> BoardState:
        device, broker = monitor.board.device, self._brokers.get(monitor.board.broker)
        status = broker.status(device) if broker else DeviceStatus(device, NO_STATUS, None, False, [])
        contact, notes = _contact(monitor, status, broker.problem if broker else None)
        health, ours = status.health if contact is Contact.ANSWERING else None, contents(Path(monitor.board.gallery))
        waiting, ahead = self._cached_changes(monitor, ours, status.health)
        confirmed = contact is Contact.ANSWERING and not (waiting or ahead or ours.problem)
        notes = [for_page(note).removeprefix(f"{device}: ") for note in notes]
        return BoardState(device, contact, health, notes, waiting, ahead, confirmed)

    def watch_for_change(self, device: str) -> Callable[[], bool]:
        """A test of whether the board has since been forgotten, or answers in another condition than now."""

        def condition() -> tuple[bool, object]:
            with self._lock:
                for board, monitor in self._boards.items():
                    if board.device == device:
                        health = self._brokers[board.broker].status(device).health
                        return monitor.answering, (monitor.lost, monitor.revision, health and health.sensor)
            return True, None

        before = condition()[1]
        return lambda: (now := condition())[0] and now[1] != before

    def _cached_changes(self, monitor: BoardMonitor, ours: Contents, health: KeyedHealth | None) -> tuple[str, str]:
        device, revision, theirs = monitor.board.device, monitor.revision, monitor.manifest
        if ours.problem:
            return "", ""
        if ours.revision and health and health.gallery == GalleryState.DAMAGED:
            return "a whole gallery in place of its damaged one", ""
        key = ours.revision, revision, theirs is None
        if theirs is None:
            if health and health.gallery != GalleryState.LOADING:
                differs = ours.revision and health.gallery_revision != ours.revision
                self._changes[device] = key, ("its gallery differs from this one" if differs else "", "")
        elif self._changes.get(device, (None,))[0] != key:
            self._changes[device] = key, ("", "") if revision == ours.revision else _changes(ours, theirs)
        cached_key, changes = self._changes.get(device, (key, ("", "")))
        return changes if cached_key == key else ("the latest changes", "")


def _changes(ours: Contents, theirs: Manifest) -> tuple[str, str]:
    """What the board lacks, and what the laptop lacks."""
    if ahead := unseen(ours.manifest, theirs):
        return summary(unseen(theirs, ours.manifest)), summary(ahead)
    return summary(differences(theirs, ours.manifest)) or ("the record of changes" if ours.revision else ""), ""


def _contact(monitor: BoardMonitor, status: DeviceStatus, broker_problem: str | None) -> tuple[Contact, list[str]]:
    error = monitor.error
    if monitor.answering:
        return Contact.ANSWERING, status.notes
    if broker_problem:
        return Contact.UNREACHABLE, [broker_problem]
    if status.status == "offline" or (isinstance(error, OfflineError) and monitor.manifest is not None):
        return Contact.OFFLINE, ["Check its power and network."]
    if error and monitor.manifest is not None and "ACL" in str(error):  # the ACL has let its answers through before
        error = None
    if error:
        return Contact.OFFLINE if isinstance(error, OfflineError) else Contact.UNREACHABLE, [str(error)]
    if monitor.connecting:
        return Contact.CONNECTING, []
    return Contact.SILENT, ["The board or its broker has stopped, or the network is slow."]
