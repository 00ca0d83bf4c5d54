"""The only way into a gallery: `enrol_all` checks the views that `ViewCollector` chose, and adds them."""

import dataclasses
import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from shlex import quote

from depthid.errors import DepthidError
from depthid.identity.enrolment import errors
from depthid.identity.enrolment.same_face import FaceComparer
from depthid.identity.enrolment.screen import UNBROKEN_LINK, large_gallery_margin, nearest_entries, weakest_link
from depthid.identity.enrolment.select import ViewSelector
from depthid.identity.gallery.manifest import check_name
from depthid.identity.models import Models
from depthid.identity.people import MAX_VIEWS, Member, Person, View

_NEW_VIEWS = MAX_VIEWS // 2  # the room that enrolling again always makes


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
    models: Models, people: Sequence[Person], requests: Sequence[EnrolmentRequest], *,
    replace: bool = False, force: bool = False,
) -> list[Enrolled]:  # fmt: skip
    """The person of each request: a new one, or the one of that name in `people` with the views added.

    Requests are checked against `people` and one another. A lone request's refusal is raised as it is; those of
    several come together as a `RefusalsError`. `force` skips the checks of faces, and no others.
    """
    known = {person.member.name.casefold(): person for person in people}
    refusals: dict[int, DepthidError] = {}
    offered: dict[int, Person] = {}
    taken: set[str] = set()
    for place, request in enumerate(requests):
        try:
            offered[place] = _offer(request, known, taken)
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
        raise refusals[0] if len(requests) == 1 else errors.RefusalsError(dict(sorted(refusals.items())))
    return enrolled


def enrol(
    models: Models, people: Sequence[Person], name: str, views: Sequence[View], *,
    replace: bool = False, force: bool = False, never_name: bool = False,
) -> Person:  # fmt: skip
    """`enrol_all` for one person, where there is no user to read notices."""
    request = EnrolmentRequest(name, views, never_name)
    return enrol_all(models, people, [request], replace=replace, force=force)[0].person


def _offer(request: EnrolmentRequest, known: dict[str, Person], taken: set[str]) -> Person:
    name = check_name(request.name)
    if name.casefold() in taken:
        raise DepthidError(f'"{name}" is given twice: names that differ only in case are one name. Use one folder.')
    taken.add(name.casefold())
    earlier = known.get(name.casefold())
    member = earlier.member if earlier else Member(secrets.token_hex(8), name, request.never_name)
    if request.never_name and not member.never_name:
        raise errors.NamedMemberError(member.name)
    if not request.views:
        raise DepthidError(f'There is no usable view of "{member.name}". Face the sensor alone, at 0.6 to 1 m.')
    today = date.today().toordinal()
    return Person(member, tuple(dataclasses.replace(view, day=today) for view in request.views))


class _FaceChecks:
    """Checks offered views against the entry of their name, and against everyone else's entries and offers."""

    def __init__(self, models: Models, people: Sequence[Person], offers: Sequence[Person]) -> None:
        self._comparer, self._offers = FaceComparer(models), set(offers)
        everyone = [*people, *offers]
        self._nearest = dict(zip(offers, nearest_entries(offers, everyone), strict=True))
        self._least_margin = large_gallery_margin(len({person.member.id for person in everyone}) - 1)

    def check(self, offer: Person, earlier: Person | None) -> list[str]:
        """Raises a refusal, or returns notices."""
        name = offer.member.name
        # `ViewCollector` has seen to this, unless the views come from a board with an older release.
        if weakest_link(offer.views) < UNBROKEN_LINK and self._comparer.several_faces(offer.views):
            raise errors.MixedFacesError
        margins = {other: self._comparer.margin(offer.views, other.views) for other, _ in self._nearest[offer]}
        own = self._comparer.margin(offer.views, earlier.views) if earlier else -math.inf
        rivals = [other for other, margin in margins.items() if margin > max(self._least_margin, own)]
        stored = [other for other in rivals if other not in self._offers]
        # Someone already enrolled is checked against the gallery alone; a new name with their face is refused.
        rival = max(stored if stored or earlier else rivals, key=margins.__getitem__, default=None)
        if earlier and own <= 0:
            raise errors.WrongFaceError(name, rival.member.name if rival else None)
        if rival is None:
            return []
        if not offer.member.never_name:
            raise errors.KnownFaceError(name, rival.member.name, stored=bool(stored))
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
