"""Measures the frame loop, and publishes `health` when something changes, or else now and then."""

from collections import deque
from collections.abc import Mapping

import msgspec

from depthid.service.memory import resident_mb
from depthid.service.mqtt.client import ReconnectingClient
from depthid.service.mqtt.payloads import Health, timestamp
from depthid.service.mqtt.topics import topic
from depthid.service.timings import Timings

PERIOD_S = 30.0  # every message is a row in Home Assistant's database
WINDOW_FRAMES = 60  # frames over which rate and latency are taken
MIN_FRAMES = 10  # frames after which they mean something
STALE_S = 2.0
# Extensions' fields that change all the time. They go out with the next message, and never cause one.
MEASUREMENTS = frozenset({"faces_seen", "faces_named", "valid_pixels"})


class HealthPublisher:
    """Publishes `health`, with the frame rate and latency that it measures."""

    def __init__(self, client: ReconnectingClient, device: str, timings: Timings) -> None:
        self._client, self._clock = client, timings.wall_clock
        self._topic = topic(device, "health")
        self._frames: deque[tuple[float, float]] = deque(maxlen=WINDOW_FRAMES)
        self._reported: object = None
        self._due = 0.0

    def count_frame(self, arrived: float, finished: float) -> None:
        self._frames.append((arrived, finished))

    def poll(self, health: Health, extra: Mapping[str, object], now: float) -> None:
        if self._frames and now - self._frames[-1][1] > STALE_S:
            self._frames.clear()
        measurable = len(self._frames) >= MIN_FRAMES
        state = health, {key: value for key, value in extra.items() if key not in MEASUREMENTS}, measurable
        if state == self._reported and now < self._due:
            return
        self._reported, self._due = state, now + PERIOD_S
        fields = msgspec.structs.asdict(health) | {"memory_mb": resident_mb(), "time": timestamp(self._clock())}
        if measurable:
            span = self._frames[-1][1] - self._frames[0][1]
            latency = sum(finished - arrived for arrived, finished in self._frames) / len(self._frames)
            fields |= {"fps": round((len(self._frames) - 1) / span, 1), "latency_ms": round(1000 * latency, 1)}
        self._client.publish_retained(self._topic, msgspec.json.encode({**fields, **extra}))
