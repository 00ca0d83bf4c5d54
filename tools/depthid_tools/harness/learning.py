"""Plays a series of visits to one household, which learns from them as the daemon would."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from depthid.identity.decide import IdentityDecider
from depthid.identity.learning.replay import ClipLearner
from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.people import Member, Person, Roster
from depthid.identity.sighting import Sighting
from depthid.identity.track import Tracker
from depthid.sensors.frame import Frame
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector
from depthid_tools.harness.subjects import Views
from depthid_tools.harness.visits import Trace
from depthid_tools.reporting.metrics import Rate

FoundFaces = list[tuple[float, list[Face]]]  # each frame's time and faces


@dataclass(frozen=True, eq=False)
class TrackedVisit:
    """One person's visit, with the surfaces that learning needs."""

    person: str
    trace: Trace

    @classmethod
    def of(cls, person: str, found: FoundFaces, models: Models) -> "TrackedVisit":
        tracker = Tracker(models)
        return cls(person, [(time, tracker.observe(faces, time)) for time, faces in found])


@dataclass(frozen=True, slots=True)
class LearningOutcome:
    """What came of one visit."""

    person: str
    named: bool  # rightly, in the last frame
    ever_named: bool
    wrong: bool  # in any frame
    unknown: bool  # called a stranger in any frame
    learned: int  # views


class LearningHousehold:
    """A household that receives visits, with or without learning."""

    def __init__(self, models: Models, views: Mapping[str, Views], *, learn: bool) -> None:
        """A member whom enrolment refused has no views, and is a member all the same."""
        self.members = set(views)
        people = {f"{n:x}": Person(Member(f"{n:x}", name), own) for n, (name, own) in enumerate(views.items()) if own}
        roster = Roster.of(list(people.values()))
        self._matcher = Matcher(models, roster)
        self._learner = ClipLearner(models, roster, lambda key: people[key].views) if learn else None
        self._decided: dict[TrackedVisit, list[list[Sighting]]] = {}  # holds until something is learned

    def receive(self, visit: TrackedVisit, day: int) -> LearningOutcome:
        frames, learned = self._decide(visit), 0
        if self._learner:
            self._learner.day = day
            for sightings, (time, _) in zip(frames, visit.trace, strict=True):
                learned += self._learner.observe(sightings, time)
            learned += self._learner.end_clip()
        if learned:
            self._decided.clear()
        names = [{sighting.person.name for sighting in frame if sighting.person} for frame in frames] or [set()]
        wrong, unknown = any(own - {visit.person} for own in names), any(s.stranger for f in frames for s in f)
        right = [visit.person in own for own in names]
        return LearningOutcome(visit.person, right[-1], any(right), wrong, unknown, learned)

    def forget_visits(self) -> None:
        """Frees the visits so far, for a caller that will not repeat them."""
        self._decided.clear()

    def _decide(self, visit: TrackedVisit) -> list[list[Sighting]]:
        if visit not in self._decided:
            decider = IdentityDecider(self._matcher, skip_best=True)
            self._decided[visit] = [decider.decide(observations, time) for time, observations in visit.trace]
        return self._decided[visit]


def find_faces(frames: Iterable[Frame], models: Models) -> FoundFaces:
    detector = FaceDetector(models.vision)
    return [(frame.time, detector.find(frame)) for frame in frames]


def share(outcomes: Sequence[LearningOutcome], field: str) -> Rate:
    """The share of the visits in which `field` is set."""
    return Rate.over_people([bool(getattr(o, field)) for o in outcomes], [o.person for o in outcomes])
