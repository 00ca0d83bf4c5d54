"""The work that the daemon does on every frame, without reading it or publishing."""

from collections.abc import Sequence

from depthid.identity.learning.sample import VisitSampler
from depthid.identity.models import Models
from depthid.identity.people import Person, Roster
from depthid.identity.pipeline import Recogniser
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.presence import Presence
from depthid.service.settings import HOLD_S
from depthid.service.visits import OpenVisits


class FrameLoop:
    """Takes frames from raw values to events and visits, with heads followed and faces sampled for learning."""

    def __init__(self, models: Models, people: Sequence[Person], *, skip_best: bool = True) -> None:
        self._pipeline = Recogniser(models, Roster.of(people), skip_best=skip_best)
        self.reset()

    def reset(self) -> None:
        self._pipeline.reset()
        self._presence, self._visits, self._sampler = Presence(), OpenVisits(HOLD_S), VisitSampler()

    def observe(self, frame: Frame) -> list[Sighting]:
        sightings = self._pipeline.observe(frame)
        occupants = self._pipeline.occupants
        self._presence.observe(sightings, frame.time, occupants)
        self._visits.observe(occupants, frame.time)
        self._sampler.observe(sightings, frame.time, len(occupants))
        return sightings
