"""Tries to get one person's face enrolled under another's name, on any labelled folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import UNLIKE_THE_REST, ViewCollector
from depthid.identity.enrolment.enrol import enrol
from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.people import Person, Roster
from depthid.identity.track import Tracker
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.datasets.plan import Plan, by_person
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.subjects import Views, views_from
from depthid_tools.harness.variant import SHIPPED, Variant, models_of
from depthid_tools.harness.visits import Trace, observations_in, play
from depthid_tools.reporting.metrics import Rate

T = TypeVar("T")

PARTNERS = 10  # others tried against each person: every pair of eleven people, and linear time beyond
ENROLMENT_FRAMES = 18
# Another person's frames for each 18 of the owner's.
POLLUTIONS = {"3 of 21": 3, "6 of 24": 6, "half": 18}
_FRAMES_OF_A_CLIP, _MOST_VISITS = 60, 6


@dataclass(frozen=True)
class PersonFrames:
    """One person's usable faces: to enrol from, and from their other conditions, also as visits."""

    name: str
    enrolment: list[Face]
    later: list[Face]
    visits: list[Trace]


@dataclass(frozen=True)
class NameTrial:
    """How often frames that are offered under an existing name are accepted."""

    anothers_face: Rate
    own_face: Rate


@dataclass(frozen=True)
class PollutionTrial:
    """What becomes of folders that hold some frames of an intruder."""

    refused: Rate
    intruder_stored: Rate  # a view of the intruder is in the entry
    intruder_named: Rate  # on any of their visits
    undercounted: Rate  # fewer frames are reported as left out than the intruder has


def gather(clips: Sequence[LabelledClip], plan: Plan, variant: Variant = SHIPPED) -> list[PersonFrames]:
    """Of everyone with a usable face both in the conditions to enrol from and in another."""
    people = run_parallel("Faces to enrol", _frames_of, [(own, plan, variant) for own in by_person(clips).values()])
    return [person for person in people if person.enrolment and person.later]


def name_trial(
    people: Sequence[PersonFrames], variant: Variant = SHIPPED, *,
    thin_entry: bool = False, thin_offer: bool = False, partners: int = PARTNERS,
) -> NameTrial:  # fmt: skip
    """Each person is enrolled alone; their own later frames, and others', are then offered under that name.

    A thin entry or offer is made of one frame.
    """
    models = models_of(variant)
    offers = {person.name: _views(person.later, models, thin=thin_offer) for person in people}
    own, others = [], []
    for person, strangers in _pairings(people, partners):
        views = _views(person.enrolment, models, thin=thin_entry)
        entry = [enrol(models, [], "member", views)] if views else []
        own.append((person.name, bool(entry) and _accepted(models, entry, offers[person.name])))
        others += [(person.name, _accepted(models, entry, offers[other.name])) for other in strangers if entry]
    return NameTrial(_rate(others), _rate(own))


def pollution_trial(
    people: Sequence[PersonFrames], intruding: int, variant: Variant = SHIPPED, *, partners: int = PARTNERS
) -> PollutionTrial:
    """Each person is enrolled from their frames followed by another's, `intruding` for each 18 of their own."""
    tasks = [(owner, others, intruding, variant) for owner, others in _pairings(people, partners)]
    rows = [row for own in run_parallel("Polluted folders", _polluted, tasks) for row in own]
    return PollutionTrial(*(_rate([(name, flags[column]) for name, flags in rows]) for column in range(4)))


def _frames_of(clips: Sequence[LabelledClip], plan: Plan, variant: Variant) -> PersonFrames:
    models, visits = models_of(variant), []
    enrolment: list[Face] = []
    later: list[Face] = []
    to_enrol = [clip for clip in clips if clip.condition in plan.enrol]
    to_visit = [clip for clip in clips if clip.condition not in plan.enrol]
    for clip in (*_evenly(to_enrol, ENROLMENT_FRAMES), *_evenly(to_visit, _MOST_VISITS)):
        detector, tracker = FaceDetector(models.vision, plan.rotation, thorough=True), Tracker(models)
        found = [(detector.find(frame), frame.time) for frame in islice(clip.source.frames(), _FRAMES_OF_A_CLIP)]
        usable = [faces[0] for faces, _ in found if len(faces) == 1 and not faces[0].flaw]
        (enrolment if clip.condition in plan.enrol else later).extend(usable)
        if clip.condition not in plan.enrol:
            visits.append([observations_in(faces, time, tracker) for faces, time in found])
    enrolment, later = _evenly(enrolment, ENROLMENT_FRAMES), _evenly(later, 2 * ENROLMENT_FRAMES)
    return PersonFrames(clips[0].person, enrolment, later, visits)


def _polluted(
    owner: PersonFrames, intruders: Sequence[PersonFrames], intruding: int, variant: Variant
) -> list[tuple[str, tuple[bool, bool, bool, bool]]]:
    models, rows = models_of(variant), []
    count = max(1, round(intruding * len(owner.enrolment) / ENROLMENT_FRAMES))
    for intruder in intruders:
        start = max(0, len(intruder.enrolment) - count) // 2
        foreign, enrolment = intruder.enrolment[start : start + count], ViewCollector(models)
        for face in (*owner.enrolment, *foreign):
            enrolment.add([face])
        try:
            entry = enrol(models, [], "member", enrolment.usable_views())
        except DepthidError:
            rows.append((owner.name, (True, False, False, False)))
            continue
        poses, matcher = {face.pose.angles() for face in foreign}, Matcher(models, Roster.of([entry]))
        stored = any((view.yaw, view.pitch, view.roll) in poses for view in entry.views)
        named = any(play("", "intruder", visit, matcher, member=False).wrong for visit in intruder.visits)
        rows.append((owner.name, (False, stored, named, enrolment.left_out[UNLIKE_THE_REST] < len(foreign))))
    return rows


def _pairings(people: Sequence[PersonFrames], partners: int) -> list[tuple[PersonFrames, list[PersonFrames]]]:
    steps = range(1, min(partners + 1, len(people)))
    return [(one, [people[(place + step) % len(people)] for step in steps]) for place, one in enumerate(people)]


def _views(faces: Sequence[Face], models: Models, *, thin: bool) -> Views:
    return views_from(([face] for face in ([faces[(len(faces) - 1) // 2]] if thin else faces)), models)


def _accepted(models: Models, entry: Sequence[Person], views: Views) -> bool:
    try:
        enrol(models, entry, "member", views)
    except DepthidError:
        return False
    return True


def _evenly(items: Sequence[T], count: int) -> list[T]:
    return [items[place] for place in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def _rate(rows: Sequence[tuple[str, bool]]) -> Rate:
    return Rate.over_people([flag for _, flag in rows], [name for name, _ in rows])
