"""Clears what a device has remaining on the broker, which includes people's names."""

import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from depthid.errors import DepthidError
from depthid.service.home_assistant import discovery
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import TIMEOUT_S, Connection, DeniedError, Message
from depthid.service.mqtt.topics import ONLINE, topic

QUIET_S = 0.3  # after this long without a retained message, all of them have arrived
# Named as well as matched by `#`, since RabbitMQ sends no retained message to a wildcard subscription.
RETAINED_LEAVES = ("status", "health", "state", "pause", "in_view")


def retire(broker: BrokerConfig, device: str, discovery_prefix: str, *, force: bool = False) -> list[str]:
    """Returns the topics that were cleared. Home Assistant then deletes the device."""
    config = discovery.config_topic(discovery_prefix, device)
    filters = [topic(device, "#"), *(topic(device, leaf) for leaf in RETAINED_LEAVES), config]
    retained = _retained(broker, filters)
    if retained.get(topic(device, "status")) == ONLINE and not force:
        raise DepthidError(
            f"{device} is online and would publish it all again. Stop it first (sudo systemctl disable --now "
            f"depthid@{device}), or give --force if it is gone."
        )
    member_ids = discovery.member_ids_in(retained.get(config, b""))
    names = sorted({*retained, *(topic(device, "last_seen", key) for key in member_ids)})
    clear(broker, names)
    if remaining := _retained(broker, filters):  # MQTT 3.1.1 reports no denial
        raise _denied(min(remaining))
    return [name for name in names if name in retained]


def clear(broker: BrokerConfig, names: Sequence[str]) -> None:
    with Connection(broker) as connection:
        for name in names:
            try:
                connection.await_answer(connection.publish(name, b"", retain=True))
            except DeniedError:
                raise _denied(name) from None


def _retained(broker: BrokerConfig, filters: Sequence[str]) -> dict[str, bytes]:
    inbox: SimpleQueue[Message] = SimpleQueue()
    found = {}
    with Connection(broker, inbox.put) as connection, suppress(Empty):
        connection.subscribe(*filters)
        deadline = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline:
            if (message := inbox.get(timeout=QUIET_S)).retained:
                found[message.topic] = message.payload
    return found


def _denied(name: str) -> DeniedError:
    return DeniedError(f"This login may not clear {name!r}. Use the board's own login (--username).")
