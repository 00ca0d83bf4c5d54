"""Finds entries of a gallery that are one face twice, or two faces in one. An older release let both happen."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from shlex import quote
from typing import TYPE_CHECKING, Literal

from depthid.errors import DepthidError
from depthid.identity.enrolment.screen import UNBROKEN_LINK, large_gallery_margin, nearest_entries, weakest_link
from depthid.identity.people import Person

if TYPE_CHECKING:
    from depthid.identity.models import Models

QUICK = 8  # full comparisons of each kind, which take a fraction of a second
_SUSPECT_COSINE = 0.7
_LEAST_MIXED_VIEWS = 4  # two of each face


@dataclass(frozen=True, slots=True)
class SuspectEntry:
    """One fault of a gallery, and what to do about it. As a string it is both."""

    kind: Literal["duplicate", "mixed"]
    names: tuple[str, ...]
    problem: str
    advice: str

    def __str__(self) -> str:
        return f"{self.problem} {self.advice}"


def audit(people: Sequence[Person], models: Models | None = None, *, limit: int | None = None) -> list[SuspectEntry]:
    """`limit` bounds the time: only that many of the likeliest pairs, and of the likeliest entries, are compared.

    The people's codes may be any models'. Without `models` the shipped ones are loaded, if there is a suspect.
    """
    named = [person for person in people if not person.member.never_name]  # the others are look-alikes on purpose
    cosines = {
        frozenset((person, other)): cosine
        for person, nearest in zip(named, nearest_entries(named, named), strict=True)
        for other, cosine in nearest
        if cosine > _SUSPECT_COSINE
    }
    pairs = sorted(cosines, key=cosines.__getitem__, reverse=True)[:limit]
    links = {person: weakest_link(person.views) for person in named if len(person.views) >= _LEAST_MIXED_VIEWS}
    suspects = sorted((person for person in links if links[person] < UNBROKEN_LINK), key=links.__getitem__)[:limit]
    if not pairs and not suspects:
        return []
    from depthid.identity.enrolment.same_face import FaceComparer
    from depthid.identity.models import Models

    comparer, findings = FaceComparer(models or Models.load()), []
    # A surface that cannot be read says nothing about whose face it is.
    for first, second in (sorted(pair, key=lambda person: person.member.name) for pair in pairs):
        with suppress(DepthidError):
            if comparer.margin(first.views, second.views) > large_gallery_margin(len(people) - 1):
                names = first.member.name, second.member.name
                problem = f'"{names[0]}" and "{names[1]}" seem to be one face, so neither is likely to be named.'
                advice = 'Unless they are two people, remove one of them with "depthid gallery remove".'
                findings.append(SuspectEntry("duplicate", names, problem, advice))
    for person in suspects:
        with suppress(DepthidError):
            if comparer.several_faces(person.views):
                name = person.member.name
                problem = f'"{name}" seems to hold more than one person\'s face, and each of them would get that name.'
                advice = f"Enrol them afresh: depthid enroll {quote(name)} --replace"
                findings.append(SuspectEntry("mixed", (name,), problem, advice))
    return findings
