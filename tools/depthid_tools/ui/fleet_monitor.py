"""Keeps the page's connections open."""

import threading
from collections import deque
from collections.abc import Sequence

from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.payloads import Event
from depthid.service.mqtt.reconnect import reconnecting
from depthid.service.rpc.messages import Picture, PreviewRequest
from depthid_tools.remote.fleet import NO_STATUS, DeviceStatus, Fleet
from depthid_tools.remote.pairings import Board
from depthid_tools.remote.rpc_client import RefusedError, RpcClient

MAX_EVENTS = 100
RETRY_S = 2.0
FIRST_FRAME_S = 3.0


class FleetMonitor:
    """Holds a connection to each broker for health and events, and a session with each board that is watched."""

    def __init__(self, boards: Sequence[Board]) -> None:
        self.events: deque[tuple[str, Event]] = deque(maxlen=MAX_EVENTS)
        self._fleets: dict[BrokerConfig, Fleet | str] = dict.fromkeys((board.broker for board in boards), "Connecting.")
        self._clients: dict[str, RpcClient] = {}
        self._preview_locks = {board.device: threading.Lock() for board in boards}
        self._closed = threading.Event()
        for broker in self._fleets:
            threading.Thread(target=self._follow, args=[broker], daemon=True).start()

    def status(self, board: Board, revision: str | None) -> DeviceStatus:
        fleet = self._fleets[board.broker]
        if isinstance(fleet, str):
            return DeviceStatus(board.device, NO_STATUS, None, False, [fleet])
        return fleet.status(board.device, revision)

    def preview(self, board: Board) -> Picture:
        with self._preview_locks[board.device]:
            client = self._clients[board.device] = self._clients.get(board.device) or RpcClient(board)
            try:
                return client.ask(PreviewRequest(), Picture, FIRST_FRAME_S)
            except RefusedError:
                raise
            except DepthidError:
                self._clients.pop(board.device).close()
                raise

    def close(self) -> None:
        self._closed.set()
        for client in list(self._clients.values()):
            client.close()

    def _follow(self, broker: BrokerConfig) -> None:
        def failed(error: DepthidError) -> None:
            self._fleets[broker] = str(error)

        for fleet in reconnecting(lambda: Fleet(broker, self.events), failed, self._closed, RETRY_S):
            self._fleets[broker] = fleet
            with fleet.connection:
                while not (fleet.connection.lost.wait(0.2) or self._closed.is_set()):
                    pass
            self._fleets[broker] = f"The connection to {broker} was lost."
