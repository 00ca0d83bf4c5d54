"""Plays visits to a gallery, and counts how they end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from depthid.identity.decide import IdentityDecider
from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.track import Observation, Tracker
from depthid.kernels.arrays import F32x2
from depthid.sensors.frame import Frame
from depthid.service.mqtt.payloads import EventType
from depthid.service.presence import Presence
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector
from depthid_tools.reporting.metrics import Rate

Trace = list[tuple[float, list[Observation]]]  # all of the pipeline's work on a clip that no gallery changes


@dataclass(frozen=True, eq=False)
class VisitOutcome:
    """What the daemon made of one person's visit with one gallery."""

    clip: str
    person: str
    member: bool
    named_at: int | None  # frames from the start to the first right name
    named_at_end: bool
    wrong: tuple[int, str] | None  # the frame of the first wrong name, and that name
    unknown: bool  # an `unknown` event came at any time
    unknown_first: bool  # an `unknown` event came before any right `identified`
    ending: str  # the state of the last frame, in words
    claims: F32x2  # per sighting: its confidence, and 1 if the person it is about is the visitor


@dataclass(frozen=True)
class Tally:
    """The rates of right names, wrong names and `unknown` events over many visits."""

    named: Rate  # members' visits that end with the right name
    ever_named: Rate
    wrong: Rate  # visits of anyone that ever show a wrong name
    strangers_named: Rate
    unknown_first: Rate  # members' visits in which `unknown` is announced first
    members_unknown: Rate  # and those in which it is announced at all
    strangers_unknown: Rate
    median_frames: float | None  # to the right name, over all members' visits; None if most get none

    @classmethod
    def of(cls, visits: Iterable[VisitOutcome]) -> "Tally":
        outcomes = list(visits)
        members = [outcome for outcome in outcomes if outcome.member]
        strangers = [outcome for outcome in outcomes if not outcome.member]
        waits = [np.inf if outcome.named_at is None else outcome.named_at for outcome in members]
        median = float(np.median(waits or [np.inf]))
        named = rate_of(members, "named_at_end"), rate_of(members, "named_at")
        wrong = rate_of(outcomes, "wrong"), rate_of(strangers, "wrong")
        unknown = rate_of(members, "unknown_first"), rate_of(members, "unknown"), rate_of(strangers, "unknown")
        return cls(*named, *wrong, *unknown, median if np.isfinite(median) else None)


def trace(frames: Iterable[Frame], models: Models) -> Trace:
    detector, tracker = FaceDetector(models.vision), Tracker(models)
    return [observations_in(detector.find(frame), frame.time, tracker) for frame in frames]


def observations_in(faces: Sequence[Face], time: float, tracker: Tracker) -> tuple[float, list[Observation]]:
    return time, [observation.light() for observation in tracker.observe(faces, time)]


def play(clip: str, person: str, visit: Trace, matcher: Matcher, *, member: bool, skip: int = 0) -> VisitOutcome:
    """What the daemon would make of `person`'s visit. A member whom enrolment refused is one all the same.

    The first `skip` frames show someone else, and are not counted.
    """
    decider, presence = IdentityDecider(matcher), Presence()
    named_at = wrong = None
    names: list[str] = []
    events, claims, ending = [], [], "no face"
    for frame, (time, observations) in enumerate(visit):
        sightings = decider.decide(observations, time)
        if frame < skip:
            continue
        events += presence.observe(sightings, time)
        names = [sighting.person.name for sighting in sightings if sighting.person]
        if named_at is None and person in names:
            named_at = frame + 1
        wrong = wrong or next(((frame, name) for name in names if name != person), None)
        ending = "no face"
        for sighting in sightings:
            if about := sighting.person or sighting.best:
                claims.append((sighting.confidence, about.name == person))
            unnamed = "stranger" if sighting.stranger else str(sighting.reason or "undecided")
            ending = "named" if sighting.person else unnamed
    kinds = [event.type for event in [*events, *presence.end()]]
    unknown, unknown_first = EventType.UNKNOWN in kinds, kinds[:1] == [EventType.UNKNOWN]
    rows = np.array(claims, np.float32).reshape(-1, 2)
    return VisitOutcome(clip, person, member, named_at, person in names, wrong, unknown, unknown_first, ending, rows)


def rate_of(outcomes: Sequence[VisitOutcome], field: str) -> Rate:
    """The share of the visits in which `field` is set."""
    return Rate.over_people([bool(getattr(o, field)) for o in outcomes], [o.person for o in outcomes])
