"""The only way into a gallery: `ViewCollector` chooses the views, and `enrol_all` checks them and adds them."""

import math
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from shlex import quote

import numpy as np

from depthid.errors import DepthidError
from depthid.identity.encode import Encoder
from depthid.identity.enrolment.errors import (
    KnownFaceError,
    MixedFacesError,
    NamedMemberError,
    RefusalsError,
    WrongFaceError,
    WrongSizeError,
)
from depthid.identity.enrolment.same_face import DOUBT, FaceComparer, FaceSample, group_by_face, without_strays
from depthid.identity.enrolment.screen import UNBROKEN_LINK, large_gallery_margin, nearest_entries, weakest_link
from depthid.identity.enrolment.select import ViewSelector
from depthid.identity.gallery.manifest import check_name
from depthid.identity.models import Models
from depthid.identity.people import MAX_VIEWS, Member, Person, View
from depthid.sensors.clip import Clip, read_ahead
from depthid.vision.face import Face, Reason
from depthid.vision.face_detector import FaceDetector

NO_FACE, TWO_FACES, UNLIKE_THE_REST = "no face", "two faces in view", "unlike the main face"
_POOL = 40  # candidates held while watching, however long that goes on
_MAJORITY = 0.7  # of the usable frames must be of one person, or it is unclear who is meant
_FEW_FRAMES = 6
_NEW_VIEWS = MAX_VIEWS // 2  # the room that enrolling again always makes
_MOST_WRONG_SIZE = 0.4  # of the faces; a wrong camera file flaws half or more, and a small child a few


@dataclass(frozen=True, slots=True)
class _Candidate:
    face: Face
    sample: FaceSample


class ViewCollector:
    """Collects one person's frames, and chooses a varied set of good views from them."""

    def __init__(self, models: Models) -> None:
        self.frames = 0
        self.left_out: Counter[str] = Counter()
        self._models, self._encoder = models, Encoder(models)
        self._pool: ViewSelector[_Candidate] = ViewSelector(_POOL)

    def watch(self, clips: Iterable[Clip], rotation: int = 0) -> None:
        for clip in clips:
            detector = FaceDetector(self._models.vision, rotation, thorough=True)
            for frame in read_ahead(clip):
                self.add(detector.find(frame))

    def add(self, faces: Sequence[Face]) -> str | None:
        """Takes one frame's faces. Returns why the frame is of no use, if it is not."""
        self.frames += 1
        why = NO_FACE if not faces else TWO_FACES if len(faces) > 1 else faces[0].flaw
        if why:
            self.left_out[str(why)] += 1
            return str(why)
        face, probe = faces[0], self._encoder.encode(faces[0])
        angles = face.pose.angles()
        sample = FaceSample(probe, *angles[:2], face.proportions.shared_likeness)
        self._pool.add(_Candidate(face, sample), probe.codes, angles, face.pixel_m)
        return None

    def views(self) -> tuple[View, ...]:
        """Of the person whom most frames show; none if no frame was usable."""
        candidates, counts = self._pool.items, np.array(self._pool.counts)
        if (wrong := self.left_out[Reason.WRONG_SIZE]) > _MOST_WRONG_SIZE * (wrong + counts.sum()):
            raise WrongSizeError
        if not candidates:
            return ()
        if all(one.face.proportions.distorted for one in candidates):
            raise WrongSizeError  # a face too far out of scale is fitted wrongly, and then seems of a possible size
        group = self._largest_group()
        if counts[group].sum() < _MAJORITY * counts.sum():
            # Poses far apart may fail to link up. Frames that are merely in doubt are left out, but are nobody else's.
            # Many frames give a surer median; of two, nothing says which to keep.
            allowance = DOUBT if counts.sum() <= _FEW_FRAMES else DOUBT / 2
            if counts.sum() == 2 or counts[self._largest_group(allowance)].sum() < _MAJORITY * counts.sum():
                raise MixedFacesError
        group = without_strays(self._models, [candidate.sample for candidate in candidates], group)
        if others := int(counts.sum() - counts[group].sum()):
            self.left_out[UNLIKE_THE_REST] = others
        chosen: ViewSelector[Face] = ViewSelector(_POOL)
        for one in (candidates[index] for index in group):
            chosen.add(one.face, one.sample.probe.codes, one.face.pose.angles(), one.face.pixel_m)
        return tuple(map(self._encoder.view, chosen.thinned(MAX_VIEWS)))

    def usable_views(self) -> tuple[View, ...]:
        """As `views`, but having none is an error that gives the cause."""
        if views := self.views():
            return views
        raise DepthidError(f"There is no usable face: {self.summary()}. Record again, at 0.6 to 1 m.")

    def summary(self) -> str:
        """How many frames were left out, and why."""
        reasons = ", ".join(f"{count} {why}" for why, count in self.left_out.most_common())
        return f"left out {self.left_out.total()} of {self.frames} frames" + (f" ({reasons})" if reasons else "")

    def _largest_group(self, allowance: float = 0.0) -> list[int]:
        groups = group_by_face(self._models, [candidate.sample for candidate in self._pool.items], allowance)
        return max(groups, key=lambda group: sum(self._pool.counts[place] for place in group))


@dataclass(frozen=True, slots=True)
class EnrolmentRequest:
    """Views that are to be enrolled under a name."""

    name: str
    views: Sequence[View]
    never_name: bool = False


@dataclass(frozen=True, slots=True)
class Enrolled:
    """A person as they are to be stored, and sentences that the user should read about them."""

    person: Person
    notices: tuple[str, ...]


def enrol_all(
    models: Models, people: Sequence[Person], applicants: Sequence[EnrolmentRequest], *,
    replace: bool = False, force: bool = False,
) -> list[Enrolled]:  # fmt: skip
    """Each applicant as a new person, or as the one of that name in `people` with the views added.

    Applicants are checked against `people` and one another. A lone applicant's refusal is raised as it is; those of
    several come together as a `RefusalsError`. `force` skips the checks of faces, and no others.
    """
    known = {person.member.name.casefold(): person for person in people}
    refusals: dict[int, DepthidError] = {}
    offered: dict[int, Person] = {}
    taken: set[str] = set()
    for place, applicant in enumerate(applicants):
        try:
            offered[place] = _offer(applicant, known, taken)
        except DepthidError as error:
            refusals[place] = error
    checks = None if force or not offered else _FaceChecks(models, people, list(offered.values()))
    enrolled = []
    for place, offer in offered.items():
        earlier = known.get(offer.member.name.casefold())
        try:
            notices = checks.check(offer, earlier) if checks else []
        except DepthidError as error:
            refusals[place] = error
            continue
        old = earlier.views if earlier and not replace else ()
        surfaces = {view.surface for view in old}  # the same frames again must not push other views out
        new = _varied([v for v in offer.views if v.surface not in surfaces], max(_NEW_VIEWS, MAX_VIEWS - len(old)))
        person = Person(offer.member, (*_varied(old, MAX_VIEWS - len(new)), *new))
        enrolled.append(Enrolled(person, (*notices, *_notices(person))))
    if refusals:
        raise refusals[0] if len(applicants) == 1 else RefusalsError(dict(sorted(refusals.items())))
    return enrolled


def enrol(
    models: Models, people: Sequence[Person], name: str, views: Sequence[View], *,
    replace: bool = False, force: bool = False, never_name: bool = False,
) -> Person:  # fmt: skip
    """`enrol_all` for one person, where there is no user to read notices."""
    return enrol_all(models, people, [EnrolmentRequest(name, views, never_name)], replace=replace, force=force)[
        0
    ].person


def _offer(applicant: EnrolmentRequest, known: dict[str, Person], taken: set[str]) -> Person:
    name = check_name(applicant.name)
    if name.casefold() in taken:
        raise DepthidError(f'"{name}" is given twice: names that differ only in case are one name. Join the two.')
    taken.add(name.casefold())
    earlier = known.get(name.casefold())
    member = earlier.member if earlier else Member(secrets.token_hex(8), name, applicant.never_name)
    if applicant.never_name and not member.never_name:
        raise NamedMemberError(member.name)
    if not applicant.views:
        raise DepthidError(f'There is no usable view of "{member.name}". Face the sensor alone, at 0.6 to 1 m.')
    return Person(member, tuple(applicant.views))


class _FaceChecks:
    """Checks offered views against the entry of their name, and against everyone else's entries and offers."""

    def __init__(self, models: Models, people: Sequence[Person], offers: Sequence[Person]) -> None:
        self._comparer, self._offers = FaceComparer(models), set(offers)
        everyone = [*people, *offers]
        self._nearest = dict(zip(offers, nearest_entries(offers, everyone), strict=True))
        self._bar = large_gallery_margin(len({person.member.id for person in everyone}) - 1)

    def check(self, offer: Person, earlier: Person | None) -> list[str]:
        """Raises a refusal, or returns notices."""
        name = offer.member.name
        # `ViewCollector` has seen to this, unless the views come from a board with an older release.
        if weakest_link(offer.views) < UNBROKEN_LINK and self._comparer.several_faces(offer.views):
            raise MixedFacesError
        margins = {other: self._comparer.margin(offer.views, other.views) for other, _ in self._nearest[offer]}
        own = self._comparer.margin(offer.views, earlier.views) if earlier else -math.inf
        rivals = [other for other, margin in margins.items() if margin > max(self._bar, own)]
        stored = [other for other in rivals if other not in self._offers]
        # An offer that has an entry answers to the gallery alone; a new one with the same face is the one refused.
        rival = max(stored if stored or earlier else rivals, key=margins.__getitem__, default=None)
        if earlier and own <= 0:
            raise WrongFaceError(name, rival.member.name if rival else None)
        if rival is None:
            return []
        if not offer.member.never_name:
            raise KnownFaceError(name, rival.member.name, stored=bool(stored))
        # Whoever is to be kept from a name is enrolled for the very reason that they resemble its owner.
        return [
            f'"{name}" is so like "{rival.member.name}" that "{rival.member.name}" may often go unnamed. '
            f'If they are one person, remove "{name}".'
        ]


def _notices(person: Person) -> list[str]:
    name, count, notices = person.member.name, len(person.views), []
    if person.thin:
        notices.append(
            f'The enrolment of "{name}" is thin: {count} view{"s" * (count > 1)}, too few or too alike. They will be '
            "named less often, and fewer strangers will be reported as unknown. Enrol them again with a slow turn of "
            "the head."
        )
    if person.member.never_name:
        notices.append(f'"{name}" is never named. To change that: depthid gallery never-name {quote(name)} off')
    return notices


def _varied(views: Sequence[View], count: int) -> list[View]:
    if len(views) <= count:
        return list(views)
    selector: ViewSelector[View] = ViewSelector(len(views))
    for view in views:
        selector.add(view, view.codes, (view.yaw, view.pitch, view.roll), view.pixel_m)
    return selector.thinned(count)
