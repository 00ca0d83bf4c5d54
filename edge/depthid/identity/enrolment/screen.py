"""A quick screen, by the cosine between stored codes, for the entries that are worth a full comparison.

It needs no models and decides nothing. On real people one face's entries reach 0.77 or more, and two faces' seldom 0.7.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from depthid.identity.index import UNSEEN
from depthid.identity.people import Person, View
from depthid.kernels.arrays import F32x2

_NEAREST = 3  # entries compared in full with each person, however large the gallery
_MAYBE_ONE_FACE = 0.5
UNBROKEN_LINK = 0.72  # views whose `weakest_link` reaches this are of one face
_ROWS_AT_ONCE = 256  # bounds the table of cosines in a large gallery


def nearest_entries(people: Sequence[Person], everyone: Sequence[Person]) -> Iterator[list[tuple[Person, float]]]:
    """For each of `people`, the few entries of other members that could be their face, with the cosine."""
    centres = {person: _normalised(_codes(person.views).mean(0, keepdims=True))[0] for person in {*people, *everyone}}
    table = np.array([centres[person] for person in everyone])
    for start in range(0, len(people), _ROWS_AT_ONCE):
        some = people[start : start + _ROWS_AT_ONCE]
        for person, cosines in zip(some, np.array([centres[person] for person in some]) @ table.T, strict=True):
            # Two of the nearest can be the person's own entry and offer.
            nearest = [(everyone[place], float(cosines[place])) for place in np.argsort(-cosines)[: _NEAREST + 2]]
            others = [pair for pair in nearest if pair[0].member.id != person.member.id and pair[1] > _MAYBE_ONE_FACE]
            yield others[:_NEAREST]


def weakest_link(views: Sequence[View]) -> float:
    """The highest cosine at which all the views are still joined by chains of pairs."""
    codes = _normalised(_codes(views))
    links = codes @ codes.T
    for via in range(len(links)):
        np.maximum(links, np.minimum(links[:, via, None], links[via]), out=links)
    return float(links.min())


def large_gallery_margin(others: int) -> float:
    """What a match must have to spare when it is the best of so many, since more people hold closer look-alikes."""
    return math.log(max(others, 1))


def _codes(views: Sequence[View]) -> F32x2:
    codes = np.array([view.codes for view in views])
    codes[codes[:, :, 0] == UNSEEN] = 0
    return codes.reshape(len(views), -1).astype(np.float32)


def _normalised(rows: F32x2) -> F32x2:
    unit: F32x2 = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
    return unit
