"""Leads a person through a slow turn of the head, and gathers their views meanwhile."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import NO_FACE, TWO_FACES, ViewCollector
from depthid.identity.enrolment.directions import DIRECTIONS, direction_of
from depthid.identity.enrolment.errors import WrongSizeError
from depthid.identity.people import View
from depthid.identity.sighting import Sighting
from depthid.vision.face import Reason

ADVICE = {
    NO_FACE: "face the sensor, an arm's length away",
    TWO_FACES: "two faces in view: one person at a time",
    Reason.TOO_FAR: "closer",
    Reason.TOO_TURNED: "turn back a little",
    Reason.TOO_COVERED: "uncover your face",
    Reason.WRONG_SIZE: "the face has an impossible size: check the camera file",
}
FRAMES_EACH = 3  # that cover a direction
FAR_M = 1.1  # beyond it a face is usable but coarse, and worth a step forward
ARRIVAL_S = 30.0  # to walk from the laptop to the sensor
TURN_S = 12.0  # from the first usable frame; with the push, within 20 s


@dataclass(frozen=True, slots=True)
class Progress:
    """What to tell the person who is being enrolled."""

    hint: str
    covered: tuple[str, ...]  # of `DIRECTIONS`


@dataclass(slots=True)
class _GuidedTrack:
    """One track's frames. A new track may be another person, so it starts its own."""

    id: int
    collector: ViewCollector
    frames: Counter[str] = field(default_factory=Counter)


class Guide:
    """A guided enrolment, which takes frames until it is `over`. The track with the most usable frames is enrolled."""

    def __init__(self, begin: Callable[[], ViewCollector], now: float) -> None:
        self.progress = Progress(ADVICE[NO_FACE], ())
        self._begin = begin
        self._best = self._current = _GuidedTrack(-1, begin())
        self._deadline = now + ARRIVAL_S
        self._problems: Counter[str] = Counter()

    def see(self, sightings: Sequence[Sighting], now: float) -> None:
        if len(sightings) == 1 and sightings[0].track != self._current.id:
            self._current = _GuidedTrack(sightings[0].track, self._begin())
        track = self._current
        problem = track.collector.add([sighting.face for sighting in sightings])
        if problem:
            self._problems[problem] += 1
        else:
            if not self._best.frames:
                self._deadline = now + TURN_S
            track.frames[direction_of(*sightings[0].face.pose.angles()[:2])] += 1
            self._best = max(self._best, track, key=lambda one: (len(_covered(one)), one.frames.total()))
        covered = _covered(track)
        if problem:
            hint = ADVICE.get(problem, problem)
        elif sightings[0].face.pose.distance > FAR_M:
            hint = ADVICE[Reason.TOO_FAR]
        else:
            hint = next((ask for direction, ask in DIRECTIONS.items() if direction not in covered), "done")
        self.progress = Progress(hint, covered)

    def over(self, now: float) -> bool:
        return now >= self._deadline or len(_covered(self._best)) == len(DIRECTIONS)

    def views(self) -> tuple[View, ...]:
        if not _covered(self._best):
            cause = max(self._problems, key=self._problems.__getitem__, default="too few frames")
            if cause == Reason.WRONG_SIZE:
                raise WrongSizeError
            raise DepthidError(f"Nobody was enrolled: {cause}. Stand alone, 0.6 to 1 m from the sensor, and face it.")
        return self._best.collector.views()

    @property
    def covered(self) -> tuple[str, ...]:
        return _covered(self._best)


def shortfall(covered: Sequence[str]) -> str | None:
    """What to say after an enrolment that ran out of time."""
    missing = [direction for direction in DIRECTIONS if direction not in covered]
    return f"Not seen: {', '.join(missing)}. Enrol again to add those views." if missing else None


def _covered(track: _GuidedTrack) -> tuple[str, ...]:
    return tuple(direction for direction in DIRECTIONS if track.frames[direction] >= FRAMES_EACH)
