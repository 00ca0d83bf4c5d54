"""The daemon's waits and its wall clock. They are not settings: only tests and benchmarks pass others."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from depthid.service.mqtt.topics import HEARTBEAT_S


@dataclass(frozen=True, slots=True)
class Timings:
    """How long the daemon waits for things, in seconds, and where it reads the time of day."""

    hung_s: float = 10.0  # at least twice what a source waits for a frame before it gives up by itself
    first_sensor_retry_s: float = 0.5
    last_sensor_retry_s: float = 5.0
    last_broker_retry_s: float = 5.0  # events are missed for at most this long after the broker is back
    heartbeat_s: float = HEARTBEAT_S
    event_expiry_s: int = 5  # an event that the broker has not confirmed by then is reported as missed
    stranger_delay_s: float = 0.5  # before a stranger is announced, in case a better view brings a name
    blind_s: float = 10.0  # a hand before the lens, or a driver that repeats a few frames, is no problem
    wall_clock: Callable[[], float] = time.time  # only for timestamps, because it can jump


DEFAULT_TIMINGS = Timings()
