"""Runs each person's frames through the stages that no gallery changes, once, and keeps what the protocols need."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from depthid.errors import DepthidError
from depthid.identity.encode import Encoder, Probe
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.enrol import EnrolmentRequest, enrol_all
from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.people import Member, Roster, View
from depthid.identity.track import Tracker
from depthid.sensors.frame import Frame, Intrinsics
from depthid.vision.face import Face, Pose
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.datasets.plan import Plan, by_person
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.variant import SHIPPED, Variant, models_of
from depthid_tools.harness.visits import Trace, observations_in

Views = tuple[View, ...]


@dataclass(frozen=True)
class Still:
    """One frame, searched alone. Without a face, the last two are None."""

    clip: LabelledClip
    number: int  # in its clip
    name: str
    camera: Intrinsics
    pose: Pose | None
    probe: Probe | None


@dataclass(frozen=True)
class Subject:
    """One person's enrolled views, single frames and tracked visits."""

    name: str
    views: dict[str, Views] = field(default_factory=dict)  # enrolled from each condition alone
    household_views: Views = ()
    shot_views: Views = ()
    stills: list[Still] = field(default_factory=list)
    visits: list[tuple[LabelledClip, Trace]] = field(default_factory=list)


def observe(
    clips: Sequence[LabelledClip], plan: Plan, variants: Sequence[Variant] = (SHIPPED,)
) -> dict[Variant, list[Subject]]:
    """Everyone, as each variant of the models sees them. The first variant finds the faces for all."""
    tasks = [(own, plan, variants) for own in by_person(clips).values()]
    people = run_parallel("Finding faces", _observe_person, tasks)
    return {variant: [person[variant] for person in people] for variant in variants}


def matcher_of(views: Mapping[str, Views], variant: Variant = SHIPPED) -> Matcher:
    """Whoever has no view is left out, as enrolling would refuse them."""
    return Matcher(models_of(variant), roster_of(views))


def roster_of(views: Mapping[str, Views]) -> Roster:
    """Forced, as a user would force look-alikes in: the protocols are there to count their confusions."""
    requests = [EnrolmentRequest(label, own) for label, own in views.items() if own]
    numbered = [replace(request, name=str(number)) for number, request in enumerate(requests)]
    entries = enrol_all(models_of(SHIPPED), (), numbered, force=True)
    # Results are keyed by the folders' labels, which need not be valid names.
    members = (Member(f"{number:x}", request.name) for number, request in enumerate(requests))
    return Roster.of([replace(entry.person, member=member) for entry, member in zip(entries, members, strict=True)])


def views_from(frames_faces: Iterable[Sequence[Face]], models: Models) -> Views:
    enrolment = ViewCollector(models)
    for faces in frames_faces:
        enrolment.add(faces)
    return _views_of(enrolment)


def enrolled(clips: Iterable[Iterable[Frame]], models: Models) -> Views:
    """As `depthid enroll` would."""
    detectors = ((FaceDetector(models.vision, thorough=True), clip) for clip in clips)
    return views_from((detector.find(frame) for detector, clip in detectors for frame in clip), models)


def nearest_face(frame: Frame, detector: FaceDetector) -> Face | None:
    return min(detector.search(frame), key=lambda face: face.pose.distance, default=None)


def _views_of(enrolment: ViewCollector) -> Views:
    """A refusal is a result like any other: that person's trials all fail."""
    try:
        return enrolment.views()
    except DepthidError:
        return ()


def _observe_person(clips: Sequence[LabelledClip], plan: Plan, variants: Sequence[Variant]) -> dict[Variant, Subject]:
    observers = {variant: _Observer(clips[0].person, plan, models_of(variant)) for variant in variants}
    vision = models_of(variants[0]).vision
    for clip in clips:
        detector, enrolling = FaceDetector(vision), FaceDetector(vision, thorough=True)
        for observer in observers.values():
            observer.begin(clip)
        for number, recorded in enumerate(clip.source.frames()):
            frame = recorded.turned(plan.rotation)
            alone, to_enrol = nearest_face(frame, detector), enrolling.find(frame)
            followed = None if clip.condition in plan.enrol else detector.find(frame)
            still = Still(clip, number, frame.name, frame.camera, alone.pose if alone else None, None)
            for observer in observers.values():
                observer.see(still, frame.time, alone, to_enrol, followed)
    shot = _one_shot_faces(clips, plan, FaceDetector(vision, plan.rotation))
    return {variant: observer.finish(shot) for variant, observer in observers.items()}


def _one_shot_faces(clips: Sequence[LabelledClip], plan: Plan, detector: FaceDetector) -> list[Face]:
    clip = next((clip for clip in clips if clip.condition == plan.shot), None)
    names = [Path(frame.name).name for frame in clip.source.frames()] if clip else []
    if not (clip and names):
        return []
    number = names.index(plan.shot_frame) if plan.shot_frame in names else (len(names) - 1) // 2
    return detector.find(next(islice(clip.source.frames(), number, None)))


class _Observer:
    """Builds a `Subject` frame by frame, so that no surface is held for longer than enrolment holds it."""

    def __init__(self, name: str, plan: Plan, models: Models) -> None:
        self._subject, self._plan, self._models = Subject(name), plan, models
        self._encoder, self._tracker = Encoder(models), Tracker(models)
        self._by_conditions = defaultdict[tuple[str, ...], ViewCollector](lambda: ViewCollector(models))

    def begin(self, clip: LabelledClip) -> None:
        self._tracker.reset()
        if clip.condition not in self._plan.enrol:
            self._subject.visits.append((clip, []))

    def see(self, still: Still, time: float, alone: Face | None, usable: list[Face], visit: list[Face] | None) -> None:
        """The frame's faces as found by itself, by enrolment, and by the daemon if this clip is a visit."""
        self._subject.stills.append(replace(still, probe=self._encoder.encode(alone) if alone else None))
        for conditions in {(still.clip.condition,), self._plan.enrol}:
            if still.clip.condition in conditions:
                self._by_conditions[conditions].add(usable)
        if visit is not None:
            self._subject.visits[-1][1].append(observations_in(visit, time, self._tracker))

    def finish(self, shot: list[Face]) -> Subject:
        views = {conditions: _views_of(enrolment) for conditions, enrolment in self._by_conditions.items()}
        single = {conditions[0]: own for conditions, own in views.items() if len(conditions) == 1}
        household, one_shot = views.get(self._plan.enrol, ()), views_from([shot], self._models)
        return replace(self._subject, views=single, household_views=household, shot_views=one_shot)
