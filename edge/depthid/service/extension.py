"""How a feature plugs into the daemon."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Protocol, runtime_checkable

from depthid.identity.models import Models
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.mqtt.connection import Message
from depthid.service.visit import Visit


class ExtensionHost(Protocol):
    """What the daemon offers an extension. Every method may be called from any thread."""

    device: str
    gallery_path: Path
    models: Models
    rotation: int

    def subscribe(self, topic_filter: str, receive: Callable[[Message], None]) -> None:
        """Before the daemon starts; it holds across reconnects. `receive` runs on the network's thread: be brief."""

    def publish(self, topic: str, payload: bytes, *, qos: int = 1, retain: bool = False) -> Future[None]:
        """Never blocks, and never keeps a message for a later connection."""

    def reload_gallery(self) -> str | None:
        """Read the file now, and return the revision once the frame loop uses it. Not from the frame loop itself."""

    def sensor_state(self) -> str:
        """As in `health`: "streaming", "starting", "absent", "paused" or "hung"."""

    def occupancy(self) -> int:
        """How many people are in view, whether or not their faces are."""


class Extension(Protocol):
    """A feature that plugs into the daemon. The frame loop calls its methods, so they must not wait."""

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        """After each frame. The frame is as the sensor gave it; the sightings are in the upright image."""

    def health(self) -> Mapping[str, object]:
        """Fields to add to `health`, which is published again whenever they change, `health.MEASUREMENTS` aside."""

    def problems(self) -> Sequence[str]:
        """Sentences for `problems` in `health`: what is wrong now, and what to do about it."""

    def close(self) -> None: ...


@runtime_checkable
class VisitExtension(Extension, Protocol):
    """An extension that is also told of visits."""

    def visit_ended(self, visit: Visit) -> None:
        """Once for each visit. Those still open when the daemon stops come before `close`."""
