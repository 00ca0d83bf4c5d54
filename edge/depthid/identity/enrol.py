"""Chooses a varied set of good views of one person, and guards the gallery against mixing people up."""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from depthid.errors import DepthidError
from depthid.identity.encode import Encoder, Probe
from depthid.identity.gallery_index import check_name
from depthid.identity.judge import NAMING_ODDS, posterior
from depthid.identity.match import Matcher
from depthid.identity.models import Models
from depthid.identity.people import MAX_VIEWS, Member, Person, Roster, View
from depthid.identity.track import PLAINLY_SAME
from depthid.identity.variety import Variety
from depthid.identity.vote import Ballot
from depthid.identity.weigh import score
from depthid.sensors.clip import Clip, read_ahead
from depthid.vision.face import Face
from depthid.vision.finder import Finder

NO_FACE, TWO_FACES, ANOTHER_FACE = "no face", "two faces in view", "another person's face"
_POOL = 40  # candidates held while watching, however long that goes on
# Two groups of frames are one person if their best pairs score this much, which real look-alikes do not,
# or, with a noisy sensor, this share of what the larger group scores within itself.
_SAME_PERSON, _SAME_SHARE = 5.5, 0.5
_MAJORITY = 0.7  # of the usable frames must be of one person, or it is unclear who is meant
_CLEARLY_DIFFERENT = -3.0
_NEW_VIEWS = MAX_VIEWS // 2  # the room that enrolling again always makes


@dataclass(frozen=True, slots=True)
class _Candidate:
    face: Face
    probe: Probe


class Enrolment:
    def __init__(self, models: Models) -> None:
        self.frames = 0
        self.left_out: Counter[str] = Counter()
        self._models, self._encoder = models, Encoder(models)
        self._pool: Variety[_Candidate] = Variety(_POOL)

    def watch(self, clips: Iterable[Clip], rotation: int = 0) -> None:
        for clip in clips:
            finder = Finder(self._models.vision, rotation, thorough=True)
            for frame in read_ahead(clip):
                self.add(finder.find(frame))

    def add(self, faces: Sequence[Face]) -> str | None:
        """Takes one frame's faces. Returns why the frame is of no use, if it is not."""
        self.frames += 1
        why = NO_FACE if not faces else TWO_FACES if len(faces) > 1 else faces[0].flaw
        if why:
            self.left_out[str(why)] += 1
            return str(why)
        face, probe = faces[0], self._encoder.encode(faces[0])
        self._pool.add(_Candidate(face, probe), probe.codes, face.pose.angles(), face.pixel_m)
        return None

    def views(self) -> tuple[View, ...]:
        """Of the person whom most frames show; none if no frame was usable."""
        candidates, counts = self._pool.items, np.array(self._pool.counts)
        if not candidates:
            return ()
        group = max(self._people(), key=lambda group: counts[group].sum())
        if counts[group].sum() < _MAJORITY * counts.sum():
            raise DepthidError(
                "These frames seem to show more than one person. Enrol one person alone, with no hair over their brows."
            )
        if others := int(counts.sum() - counts[group].sum()):
            self.left_out[ANOTHER_FACE] = others
        chosen: Variety[Face] = Variety(_POOL)
        for candidate in (candidates[index] for index in group):
            chosen.add(candidate.face, candidate.probe.codes, candidate.face.pose.angles(), candidate.face.pixel_m)
        return tuple(map(self._encoder.view, chosen.thinned(MAX_VIEWS)))

    def summary(self) -> str:
        """How many frames were left out, and why."""
        reasons = ", ".join(f"{count} {why}" for why, count in self.left_out.most_common())
        return f"left out {self.left_out.total()} of {self.frames} frames" + (f" ({reasons})" if reasons else "")

    def _people(self) -> list[list[int]]:
        """The pool's candidates, grouped by average linkage."""
        probes = [candidate.probe for candidate in self._pool.items]
        ballot = Ballot.of([[probe.codes] for probe in probes])
        scores = np.array([score(self._models.weighting, probe, ballot, len(probes)) for probe in probes])
        scores = (scores + scores.T) / 2
        groups, totals = [[index] for index in range(len(probes))], scores.copy()
        np.fill_diagonal(totals, 0)
        while len(groups) > 1:
            sizes = np.array([len(group) for group in groups])
            means = np.where(np.tri(len(groups), dtype=bool), -np.inf, totals / np.outer(sizes, sizes))
            first, second = map(int, np.unravel_index(means.argmax(), means.shape))
            smaller, larger = sorted((first, second), key=sizes.__getitem__)
            within = totals[larger, larger] / max(sizes[larger] * (sizes[larger] - 1), 1)
            pairs = scores[np.ix_(groups[smaller], groups[larger])].max(1)
            if np.median(pairs) < np.clip(_SAME_SHARE * within, 0, _SAME_PERSON) and pairs.max() < PLAINLY_SAME:
                break
            groups[first] += groups.pop(second)
            totals[first] += totals[second]
            totals[:, first] += totals[:, second]
            totals = np.delete(np.delete(totals, second, 0), second, 1)
        return groups


def enrol(
    models: Models, people: Sequence[Person], name: str, views: Sequence[View], *,
    replace: bool = False, force: bool = False, never_name: bool = False,
) -> Person:  # fmt: skip
    """The person of that name with these views added, or a new one."""
    member = member_named(name, people, never_name=never_name)
    if not views:
        raise DepthidError(f'There is no usable view of "{member.name}". Face the sensor alone, at 0.6 to 1 m.')
    if people and not force:
        _refuse_clash(models, people, member, views)
    old = next((person.views for person in people if person.member.id == member.id and not replace), ())
    new = _varied(views, max(_NEW_VIEWS, MAX_VIEWS - len(old)))
    return Person(member, (*_varied(old, MAX_VIEWS - len(new)), *new))


def member_named(name: str, people: Iterable[Person], *, never_name: bool = False) -> Member:
    """Someone once marked never to be named stays so."""
    name = check_name(name)
    for person in people:
        if person.member.name.casefold() == name.casefold():
            return replace(person.member, never_name=never_name or person.member.never_name)
    return Member(secrets.token_hex(8), name, never_name)


def _refuse_clash(models: Models, people: Sequence[Person], member: Member, views: Sequence[View]) -> None:
    encoder, matcher = Encoder(models), Matcher(models, Roster.of(people))
    scores = np.median([matcher.match(encoder.probe_of_view(view)).scores for view in views], axis=0)
    own = next((index for index, known in enumerate(matcher.members) if known.id == member.id), None)
    if own is not None and scores[own] < _CLEARLY_DIFFERENT:
        raise DepthidError(f'This is not the face enrolled as "{member.name}". Check the name, or add --force.')
    best, odds, against_stranger = posterior(scores)
    # Whoever is to be kept from a name is enrolled for the very reason that they resemble its owner.
    if (
        best is not None
        and best != own
        and not member.never_name
        and (against_stranger if own is None else odds) > NAMING_ODDS
    ):
        raise DepthidError(
            f'This face is already enrolled as "{matcher.members[best].name}". If it is someone else, add --force.'
        )


def _varied(views: Sequence[View], count: int) -> list[View]:
    variety: Variety[View] = Variety(max(len(views), count))
    for view in views:
        variety.add(view, view.codes, (view.yaw, view.pitch, view.roll), view.pixel_m)
    return variety.thinned(count)
