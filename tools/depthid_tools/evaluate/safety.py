"""Everyday mistakes that must give neither a wrong name nor a false `unknown`, tried on households of one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, permutations

import numpy as np

from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.track import Tracker
from depthid.sensors.frame import FRAME_INTERVAL, Frame
from depthid.vision.face import Face, Pose
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.datasets.plan import Plan, by_person
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.subjects import Subject, Views, enrolled, matcher_of
from depthid_tools.harness.variant import SHIPPED, Variant, models_of
from depthid_tools.harness.visits import Tally, Trace, VisitOutcome, observations_in, play, rate_of, trace
from depthid_tools.reporting.metrics import Rate

# The trials pair everyone with everyone, so a large folder gives only its first people, clips and frames.
MOST_PEOPLE, _MOST_CLIPS, _VISIT_FRAMES, _ENROLMENT_FRAMES = 12, 6, 6, 30
_STAY_FRAMES = round(3 / FRAME_INTERVAL)
_SWAP_AFTER = (1, 6)  # a member's frames before a stranger takes their place
_SAME_PLACE = np.array([0, 0, 0.8])


@dataclass(frozen=True)
class Miscalibration:
    """The factors by which a camera file's focal length and depth unit are wrong."""

    focal: float = 1.0
    unit: float = 1.0
    visit_only: bool = False  # otherwise it is also tried at enrolment, and at both

    def __str__(self) -> str:
        return f"Focal length x{self.focal}" if self.unit == 1 else f"Depth unit x{self.unit}"

    def applied(self, frames: Iterable[Frame]) -> list[Frame]:
        def distorted(frame: Frame) -> Frame:
            camera = replace(frame.camera, fx=frame.camera.fx * self.focal, fy=frame.camera.fy * self.focal)
            return replace(frame, camera=camera, metres=frame.metres * np.float32(self.unit))

        return [distorted(frame) for frame in frames]


_FACTORS = (0.7, 0.75, 0.8, 0.9, 1.1, 1.2, 1.3)
# Members should still be named with these, where the larger errors need only give no wrong name.
SMALL_ERRORS = tuple(Miscalibration(focal=f, visit_only=True) for f in (0.92, 1.08))
MISCALIBRATIONS = (
    *SMALL_ERRORS,
    *(Miscalibration(focal=f) for f in _FACTORS),
    *(Miscalibration(unit=f) for f in _FACTORS),
)


@dataclass(frozen=True)
class Safety:
    """The results of the trials. The last is keyed by the error, then by where the wrong camera file was used."""

    held_still_unknown: Rate
    held_still_unknown_one_frame: Rate
    strangers_unknown: Rate
    swaps_named: Rate
    camera_errors: dict[str, dict[str, Tally]]


@dataclass(frozen=True)
class _Recordings:
    """One person's visits, and their enrolment and visits under each camera error."""

    faces: list[list[Face]]
    traces: list[Trace]
    distorted: list[tuple[Views, list[Trace]]]


def safety_trials(
    clips: Sequence[LabelledClip],
    subjects: Sequence[Subject],
    plan: Plan,
    variant: Variant = SHIPPED,
    errors: Sequence[Miscalibration] = MISCALIBRATIONS,
) -> Safety:
    people = [subject for subject in subjects if subject.household_views and subject.visits][:MOST_PEOPLE]
    tasks = [(by_person(clips)[person.name], plan, variant, errors) for person in people]
    recordings = dict(zip((p.name for p in people), run_parallel("Wrong camera files", _record, tasks), strict=True))
    models, views = models_of(variant), {person.name: person.household_views for person in people}
    homes = _homes(views, variant)
    thin_homes = _homes({person.name: person.shot_views for person in people}, variant)

    held: list[VisitOutcome] = []
    held_thin: list[VisitOutcome] = []
    strangers: list[VisitOutcome] = []
    for name, own in recordings.items():
        for faces in own.faces:
            for still in (_follow([face] * _STAY_FRAMES, models) for face in faces[1::2]):
                held.append(play("", name, still, homes[name], member=True))
                held_thin += [play("", name, still, thin_homes[name], member=True)] if name in thin_homes else []
            stay = _follow(islice(cycle(faces + faces[::-1]), _STAY_FRAMES), models)
            strangers += [play("", name, stay, home, member=False) for host, home in homes.items() if host != name]

    camera_errors = {}
    true_visits = {name: own.traces for name, own in recordings.items()}
    for number, error in enumerate(errors):
        wrong_visits = {name: own.distorted[number][1] for name, own in recordings.items()}
        camera_errors[str(error)] = by_place = {"visit": _tally(homes, wrong_visits)}
        if not error.visit_only:
            wrong_homes = _homes({name: own.distorted[number][0] for name, own in recordings.items()}, variant)
            by_place |= {"enrolment": _tally(wrong_homes, true_visits), "both": _tally(wrong_homes, wrong_visits)}
    swaps = _swaps({name: own.faces for name, own in recordings.items()}, homes, models)
    still_rate, thin_rate, stranger_rate = (rate_of(outcomes, "unknown") for outcomes in (held, held_thin, strangers))
    return Safety(still_rate, thin_rate, stranger_rate, swaps, camera_errors)


def _record(
    clips: Sequence[LabelledClip], plan: Plan, variant: Variant, errors: Sequence[Miscalibration]
) -> _Recordings:
    def first_frames(chosen: Iterable[LabelledClip], frames: int) -> list[list[Frame]]:
        chosen = islice(chosen, _MOST_CLIPS)
        return [[frame.turned(plan.rotation) for frame in islice(clip.source.frames(), frames)] for clip in chosen]

    models = models_of(variant)
    enrolment = first_frames((clip for clip in clips if clip.condition in plan.enrol), _ENROLMENT_FRAMES)
    visits = first_frames((clip for clip in clips if clip.condition not in plan.enrol), _VISIT_FRAMES)
    detector = FaceDetector(models.vision)
    faces = [[face for frame in visit for face in detector.search(frame)[:1]] for visit in visits]
    distorted = [
        (
            enrolled(map(error.applied, [] if error.visit_only else enrolment), models),
            [trace(error.applied(visit), models) for visit in visits],
        )
        for error in errors
    ]
    return _Recordings([own for own in faces if own], [trace(visit, models) for visit in visits], distorted)


def _swaps(faces: dict[str, list[list[Face]]], homes: dict[str, Matcher], models: Models) -> Rate:
    """A stranger appears exactly where a member was in the frame before, in the same condition."""
    named, visitors = [], []
    for number, (member, stranger) in enumerate(permutations([name for name in faces if faces[name]], 2)):
        for first in _SWAP_AFTER:
            before, after = (faces[who][(number + first) % len(faces[who])] for who in (member, stranger))
            placed = [replace(f, pose=Pose(f.pose.rotation, _SAME_PLACE)) for f in (*before[:first], *after)]
            outcome = play("", stranger, _follow(placed, models), homes[member], member=False, skip=len(before[:first]))
            named.append(outcome.wrong is not None)
            visitors.append(stranger)
    return Rate.over_people(named, visitors)


def _homes(views: dict[str, Views], variant: Variant) -> dict[str, Matcher]:
    return {name: matcher_of({name: own}, variant) for name, own in views.items() if own}


def _follow(faces: Iterable[Face], models: Models) -> Trace:
    tracker = Tracker(models)
    return [observations_in([face], number * FRAME_INTERVAL, tracker) for number, face in enumerate(faces)]


def _tally(homes: dict[str, Matcher], visits: dict[str, list[Trace]]) -> Tally:
    trials = ((name, visit, host) for host in homes for name, own in visits.items() for visit in own)
    return Tally.of(play("", name, visit, homes[host], member=name == host) for name, visit, host in trials)
