"""Keeps Home Assistant's entities, and the topics that feed them, in step with the gallery."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Sequence

import msgspec

from depthid.identity.people import Member
from depthid.service.home_assistant import discovery
from depthid.service.mqtt.client import ReconnectingClient
from depthid.service.mqtt.connection import MAX_MESSAGE_BYTES, Message
from depthid.service.mqtt.payloads import timestamp
from depthid.service.mqtt.topics import ONLINE, topic
from depthid.service.presence import PresenceChange
from depthid.service.timings import DEFAULT_TIMINGS, Timings

MAX_PEOPLE = 100  # with entities of their own
MAX_REMEMBERED = 2 * MAX_PEOPLE
REMOVALS_BYTES = 110 * MAX_REMEMBERED + 1000  # kept free in the config for them, its topic and its header
REPEAT_S = 1.0  # the least time between two answers to Home Assistant's "online"


def fitting(device: str, members: Sequence[Member]) -> Sequence[Member]:
    """The first people, as many as one discovery message holds. Only very long names make that fewer than 100."""

    def size(count: int) -> int:
        return len(discovery.config(device, members[:count]))

    budget, most = MAX_MESSAGE_BYTES - REMOVALS_BYTES, min(len(members), MAX_PEOPLE)
    return members[: most if size(most) <= budget else bisect_right(range(1, most), budget, key=size)]


class HomeAssistantPublisher:
    """Publishes Home Assistant's entities. Switched off, it only clears what it once left on the broker.

    What the broker retains is read back on every connection, so a removal made while it was away is completed.
    """

    def __init__(
        self, client: ReconnectingClient, device: str, enabled: bool, prefix: str, timings: Timings = DEFAULT_TIMINGS
    ) -> None:
        self.problem: str | None = None
        self._config_topic = discovery.config_topic(prefix, device)
        self._client, self._device, self._enabled, self._clock = client, device, enabled, timings.wall_clock
        self._members: dict[str, Member] | None = None  # by id; None until a gallery has been read
        # Published again after every reconnect, ours or Home Assistant's, since it may not have been listening.
        self._removed_ids: deque[str] = deque(maxlen=MAX_REMEMBERED)
        self._retained: deque[Message] = deque(maxlen=2 * MAX_REMEMBERED)
        self._due = self._restarted = False
        self._next_repeat = 0.0
        client.subscribe(self._config_topic, self._note_retained)
        client.subscribe(topic(device, "last_seen", "+"), self._note_retained)
        if enabled:
            client.subscribe(f"{prefix}/status", self._note_restart)

    def use(self, members: Sequence[Member]) -> None:
        earlier = self._members or {}
        nameable = [member for member in members if self._enabled and not member.never_name]
        self._members = {member.id: member for member in fitting(self._device, nameable)}
        self.problem = None
        if len(self._members) < len(nameable):
            self.problem = (
                f"Only the first {len(self._members)} of {len(nameable)} people have entities in Home Assistant. "
                "Events cover everyone."
            )
        self._removed_ids = deque((key for key in self._removed_ids if key not in self._members), MAX_REMEMBERED)
        self._remove(earlier)
        self._due = True

    def show(self, in_view: Sequence[Member], changes: Sequence[PresenceChange], now: float) -> None:
        if self._enabled:
            ids = msgspec.json.encode(sorted(member.id for member in in_view))
            self._client.publish_retained(topic(self._device, "in_view"), ids, expires=True)
        for last_seen in (change.last_seen for change in changes):
            if last_seen.member and last_seen.member.id in (self._members or ()):
                seen = timestamp(self._clock() - (now - last_seen.time))
                self._client.publish_retained(topic(self._device, "last_seen", last_seen.member.id), seen.encode())

    def poll(self, now: float, *, reconnected: bool) -> None:
        if self._members is None:
            return
        while self._retained:
            self._reconcile(self._retained.popleft(), self._members)
        repeat = self._restarted and now >= self._next_repeat
        if self._enabled and (self._due or reconnected or repeat):
            self._announce(list(self._members.values()))
        if repeat:
            self._restarted, self._next_repeat = False, now + REPEAT_S
            self._client.repeat()

    def _announce(self, members: list[Member]) -> None:
        name = self._config_topic
        if self._removed_ids:
            self._client.publish(name, discovery.config(self._device, members, self._removed_ids))
        self._client.publish(name, discovery.config(self._device, members), retain=True)
        self._due = False

    def _reconcile(self, message: Message, members: dict[str, Member]) -> None:
        if message.topic != self._config_topic:
            if message.topic.rpartition("/")[2] not in members:
                self._client.withdraw(message.topic)
        elif self._enabled:
            self._remove(discovery.member_ids_in(message.payload))
        else:
            self._client.withdraw(message.topic)
            self._client.withdraw(topic(self._device, "in_view"))

    def _remove(self, known_ids: Iterable[str]) -> None:
        for member_id in known_ids:
            if member_id not in (self._members or ()) and member_id not in self._removed_ids:
                self._removed_ids.append(member_id)
                self._client.withdraw(topic(self._device, "last_seen", member_id))
                self._due = True

    def _note_retained(self, message: Message) -> None:
        if message.retained:
            self._retained.append(message)

    def _note_restart(self, message: Message) -> None:
        if message.payload == ONLINE and not message.retained:
            self._restarted = True
