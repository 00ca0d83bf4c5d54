"""What the daemon publishes, as JSON."""

from datetime import UTC, datetime
from enum import StrEnum

import msgspec


class EventType(StrEnum):
    """What an event reports."""

    IDENTIFIED = "identified"
    UNKNOWN = "unknown"
    LEFT = "left"


class SensorState(StrEnum):
    """The values of `sensor` in `health`."""

    STARTING = "starting"
    STREAMING = "streaming"
    ABSENT = "absent"
    PAUSED = "paused"
    HUNG = "hung"


class GalleryState(StrEnum):
    """The values of `gallery` in `health`."""

    LOADING = "loading"
    OK = "ok"
    NONE = "none"
    DAMAGED = "damaged"


class Event(msgspec.Struct, frozen=True):
    """The payload of `event`: a visit began or ended."""

    event_type: EventType
    person: str | None
    confidence: float
    track: int
    distance_m: float
    time: str
    id: str
    person_id: str | None = None  # stays the same through a rename; a 0.1.0 board leaves it out


class Missed(Event, frozen=True, kw_only=True):
    """The payload of `missed`: an event that could not be delivered in time."""

    dropped: int  # events just before this one that no longer fitted the queue


class State(msgspec.Struct, frozen=True):
    """The payload of `state`: who is in view."""

    people: tuple[str, ...] = ()
    unknown: int = 0
    occupancy: int = 0  # everyone in view now, judged or not; a 0.1.0 board leaves it out


class VisitReport(msgspec.Struct, frozen=True):
    """The payload of `visit`: a visit is over, whether or not it gave an event."""

    id: str
    start: str
    end: str
    outcome: str
    person: str | None
    person_id: str | None
    reason: str | None
    nearest_m: float
    came_from: str | None
    went_to: str | None


class Health(msgspec.Struct, frozen=True):
    """The payload of `health`, to which extensions add fields. States are text, so a later release's still decode."""

    sensor: str
    gallery: str
    gallery_revision: str | None
    people: int
    problems: tuple[str, ...]
    version: str
    fps: float = 0.0
    latency_ms: float | None = None
    memory_mb: float | None = None
    faces_seen: int = 0
    faces_named: int = 0
    valid_pixels: float | None = None
    time: str | None = None


def timestamp(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="milliseconds")
