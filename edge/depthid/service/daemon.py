"""The frame loop: frames in, events out, and the housekeeping between them."""

import logging
import time
from collections.abc import Sequence

import msgspec

from depthid import __version__
from depthid.identity.models import Models
from depthid.identity.occupant import Occupant
from depthid.identity.people import Roster
from depthid.identity.pipeline import Recogniser
from depthid.identity.sighting import Sighting
from depthid.sensors.clip import Clip
from depthid.sensors.frame import Frame
from depthid.sensors.sources import is_live
from depthid.service.capture import CaptureThread, StreamMark
from depthid.service.extension import Extension, VisitExtension
from depthid.service.gallery_watch import GalleryWatcher
from depthid.service.health import HealthPublisher
from depthid.service.home_assistant.publisher import HomeAssistantPublisher
from depthid.service.memory import swap_problem
from depthid.service.mqtt.client import ReconnectingClient
from depthid.service.mqtt.outbox import Outbox
from depthid.service.mqtt.payloads import GalleryState, Health, SensorState
from depthid.service.mqtt.topics import topic
from depthid.service.mqtt.visit_publisher import VisitPublisher
from depthid.service.pause import PauseSwitch
from depthid.service.presence import Presence, PresenceChange
from depthid.service.settings import Settings
from depthid.service.timings import DEFAULT_TIMINGS, Timings
from depthid.service.visit import Visit
from depthid.service.visits import OpenVisits

HOUSEKEEPING_S = 0.2  # how soon a new connection, command or gallery is acted on
HEALTH_S = 0.7  # how soon a lesser problem shows; a change of the sensor or the gallery shows at once
SETTLING_S = 0.3  # so that the first `health` can usually name the gallery, and `online` follows at once
BROKER_WAIT_S = 3.0  # the longest that the sensor waits for the broker, so that the first events are not missed
RELOAD_TIMEOUT_S = 30.0  # far longer than any turn of the loop
STALLED_S = 2.0  # without a frame for this long, nobody is known to be in view
CLOSING_S = 0.5  # each for the last events, visits and the driver; with the `offline` message, within two seconds

log = logging.getLogger(__name__)


class Daemon:
    """Turns frames into MQTT events. Call `start`, `step` while it returns True, and `close`, all from one thread."""

    def __init__(
        self,
        settings: Settings,
        models: Models,
        clips: Sequence[Clip],
        *,
        loop: bool = False,
        timings: Timings = DEFAULT_TIMINGS,
    ) -> None:
        self.device, self.gallery_path, self.rotation = settings.device, settings.gallery, settings.rotation
        self.models, self._timings = models, timings
        self.extensions: list[Extension] = []
        self.settings_problem: str | None = None
        self.capture = CaptureThread(clips, loop=loop, timings=timings)
        self._client = ReconnectingClient(settings.broker, self.device, timings)
        self.subscribe, self.publish = self._client.subscribe, self._client.publish
        self.gallery_watcher = GalleryWatcher(settings.gallery, models)
        self._gallery = self.gallery_watcher.latest
        self._pipeline = Recogniser(models, Roster.of(), settings.rotation, max_distance_m=settings.max_distance_m)
        self._presence = Presence(settings.hold_s, timings)
        self._visits, self._occupancy = OpenVisits(settings.hold_s, timings), 0
        self.outbox = Outbox(self._client, self.device, timings)
        self._visit_publisher = VisitPublisher(self._client, self.device)
        self._pause = PauseSwitch(self._client, self.device, settings.pause_marker)
        enabled, prefix = settings.home_assistant, settings.discovery_prefix
        self._home_assistant = HomeAssistantPublisher(self._client, self.device, enabled, prefix, timings)
        self._health = HealthPublisher(self._client, self.device, timings)
        self._live = is_live(settings.source) or any(clip.live for clip in clips)
        self._frame_problem: str | None = None
        self._next_housekeeping = self._next_health = self._frame_at = 0.0
        self._reported: object = None
        self._sensor_due: float | None = None

    def start(self) -> None:
        self._client.start()
        self.gallery_watcher.start()
        self.capture.pause(self._pause.on)
        self.gallery_watcher.loaded.wait(SETTLING_S)
        self._client.tried.wait(SETTLING_S)
        now = time.monotonic()
        self._sensor_due = now + BROKER_WAIT_S
        self._publish_changes([], now)
        self._housekeeping(now)

    def step(self) -> bool:
        """Handle one frame, or wait a moment for one. False when the recordings are over or the driver has hung."""
        item, arrived = self.capture.take(HOUSEKEEPING_S) or (None, 0.0)
        if isinstance(item, Frame):
            self._observe(item, arrived)
        elif item is StreamMark.BREAK:
            self._pipeline.reset()
            self._end_visits(time.monotonic())
        elif (now := time.monotonic()) - self._frame_at > STALLED_S:
            self._update_visits((), (), now)
        elif changes := self._presence.observe((), now):
            self._publish_changes(changes, now)
        if (now := time.monotonic()) >= self._next_housekeeping:
            self._housekeeping(now)
        return item is not StreamMark.END and self.capture.state() is not SensorState.HUNG

    def close(self, *, quickly: bool = True) -> bool:
        """False if the driver is stuck, which only a hard exit can end."""
        self.capture.close()
        self.gallery_watcher.close()
        now = time.monotonic()
        self._end_visits(now)
        self._report_health(now)
        self.outbox.flush(CLOSING_S if quickly else self._timings.event_expiry_s)
        if not self.outbox.busy:
            self._visit_publisher.flush(CLOSING_S)
        for extension in self.extensions:
            extension.close()
        self._client.close()
        return self.capture.join(CLOSING_S)

    def reload_gallery(self) -> str | None:
        self.gallery_watcher.refresh()
        deadline = time.monotonic() + RELOAD_TIMEOUT_S
        while time.monotonic() < deadline:
            latest = self.gallery_watcher.latest  # asked each time, as a still newer gallery may overtake this one
            if latest.in_use.wait(HOUSEKEEPING_S):
                return latest.revision
        return None

    def sensor_state(self) -> str:
        return self.capture.state()

    def occupancy(self) -> int:
        return self._occupancy

    def _observe(self, frame: Frame, arrived: float) -> None:
        if self.gallery_watcher.latest is not self._gallery:
            self._housekeeping(arrived)
        try:
            sightings = self._pipeline.observe(frame)
            self._frame_problem = None
        except Exception as error:  # one frame that trips the pipeline must not stop recognition
            self._skip_frame(error)
            sightings = []
        self._frame_at = now = time.monotonic()
        if self._gallery.trusted:
            self._update_visits(sightings, self._pipeline.occupants, now)
        self._health.count_frame(arrived, now)
        for extension in self.extensions:
            extension.observe(frame, sightings)

    def _update_visits(self, sightings: Sequence[Sighting], occupants: Sequence[Occupant], now: float) -> None:
        changes = self._presence.observe(sightings, now, occupants)
        if changes or len(occupants) != self._occupancy:
            self._occupancy = len(occupants)
            self._publish_changes(changes, now)
        self._report_visits(self._visits.observe(occupants, now))

    def _end_visits(self, now: float) -> None:
        self._occupancy = 0
        self._publish_changes(self._presence.end(), now)
        self._report_visits(self._visits.end(now))

    def _skip_frame(self, error: Exception) -> None:
        if self._frame_problem is None:
            log.error("Could not process a frame.", exc_info=error)
        self._frame_problem = f"Frames cannot be processed ({type(error).__name__}); the log has the cause."
        self._pipeline.reset()

    def _publish_changes(self, changes: Sequence[PresenceChange], now: float) -> None:
        for change in changes:
            self.outbox.send(change, now)
        state = msgspec.json.encode(self._presence.state(self._occupancy))
        self._client.publish_retained(topic(self.device, "state"), state, expires=True)
        self._home_assistant.show(self._presence.members(), changes, now)

    def _report_visits(self, visits: Sequence[Visit]) -> None:
        for visit in visits:
            self._visit_publisher.add(visit)
            for extension in self.extensions:
                if isinstance(extension, VisitExtension):
                    extension.visit_ended(visit)

    def _housekeeping(self, now: float) -> None:
        self._next_housekeeping = now + HOUSEKEEPING_S
        if self.gallery_watcher.latest is not self._gallery:
            self._swap_gallery(now)
        if self._pause.poll():
            self.capture.pause(self._pause.on)
        state = self.capture.state(), self.capture.problem, self._gallery, self.settings_problem, self._client.settled
        if now >= self._next_health or state != self._reported:
            self._next_health, self._reported = now + HEALTH_S, state
            self._report_health(now)
        self._home_assistant.poll(now, reconnected=self._client.poll(now))
        self.outbox.poll(now)
        self._visit_publisher.poll(events_pending=self.outbox.busy)
        self._gallery.in_use.set()
        if self._sensor_due and self._ready_for_frames(now >= self._sensor_due):
            self._sensor_due = None
            self.capture.start()

    def _ready_for_frames(self, overdue: bool) -> bool:
        return self._gallery.state is not GalleryState.LOADING and (overdue or self._client.settled)

    def _swap_gallery(self, now: float) -> None:
        self._gallery = gallery = self.gallery_watcher.latest
        members = gallery.roster.members
        self._pipeline.use(gallery.roster)
        if gallery.trusted:
            self._home_assistant.use(members)
            self._publish_changes(self._presence.keep(set(members)), now)
            self._visits.keep(members)
            for queue in (self.outbox, self._visit_publisher):
                queue.keep({member.id for member in members})
        else:
            self._presence.end()  # unpublished, because a damaged gallery gives no events at all
            self._visits.end(now)
            self._occupancy = 0
            self._publish_changes([], now)

    def _report_health(self, now: float) -> None:
        sensor, gallery = self.capture.state(), self._gallery
        problems = (
            "The sensor's driver has hung." if sensor is SensorState.HUNG else self.capture.problem,
            gallery.problem,
            self._frame_problem,
            *self._client.problems(now),
            self.outbox.problem,
            self._visit_publisher.problem,
            self._home_assistant.problem,
            self._pause.problem,
            swap_problem() if self._live else None,  # a recording is on disk anyway
            self.settings_problem,
            *(problem for extension in self.extensions for problem in extension.problems()),
        )
        people = len(gallery.roster.members)
        health = Health(sensor, gallery.state, gallery.revision, people, tuple(filter(None, problems)), __version__)
        extra = {key: value for extension in self.extensions for key, value in extension.health().items()}
        self._health.poll(health, extra, now)
