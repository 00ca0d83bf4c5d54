"""What paho lacks. This is the only module that touches its private parts, and its version is pinned."""

import socket
from typing import Literal

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

FIRST_FAILURE = 0x80  # reason codes from here on are refusals
TOO_LARGE = 0x95


class PahoClient(Client):
    """A paho client that reports every refused publish and can follow the broker's Receive Maximum.

    paho takes a refusing PUBREC for success, and disconnects on the "Packet too large" that mosquitto sends in a
    PUBACK for a message above `message_size_limit`.
    """

    def limit_in_flight(self, messages: int) -> None:
        """The public setter refuses once connected, and the limit only comes with the CONNACK."""
        self._max_inflight_messages = messages

    def tcp_socket(self) -> socket.socket | None:
        """The socket itself, also beneath a WebSocket."""
        transport = self.socket()
        inner = getattr(transport, "_socket", transport)
        return inner if isinstance(inner, socket.socket) else None

    def _handle_pubrec(self) -> MQTTErrorCode:
        return self._handle_refusal() if self._is_refusal() else super()._handle_pubrec()

    def _handle_pubackcomp(self, cmd: Literal["PUBACK", "PUBCOMP"]) -> MQTTErrorCode:
        return self._handle_refusal() if cmd == "PUBACK" and self._is_refusal() else super()._handle_pubackcomp(cmd)

    def _is_refusal(self) -> bool:
        return any(code >= FIRST_FAILURE for code in self._in_packet["packet"][2:3])

    def _handle_refusal(self) -> MQTTErrorCode:
        packet = self._in_packet["packet"]
        packet_id, code = int.from_bytes(packet[:2]), packet[2]
        try:
            reason = ReasonCode(PacketTypes.DISCONNECT if code == TOO_LARGE else PacketTypes.PUBACK, identifier=code)
        except (KeyError, ValueError):
            reason = ReasonCode(PacketTypes.PUBACK, identifier=FIRST_FAILURE)
        with self._out_message_mutex:
            if packet_id not in self._out_messages:
                return MQTTErrorCode.MQTT_ERR_SUCCESS
            return self._do_on_publish(packet_id, reason, Properties(PacketTypes.PUBACK))  # type: ignore[no-untyped-call]
