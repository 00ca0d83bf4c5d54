"""Stage 9, second half: turns a track's looks into a name, "stranger", or neither.

The evidence is the score of the fused surface. Scores of successive frames are never added up: a still person's
frames repeat one another, errors and all.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from depthid.identity.match import Matcher
from depthid.identity.people import Member
from depthid.identity.sighting import Sighting
from depthid.identity.track import FORGET_S, Look
from depthid.kernels.arrays import F32x1
from depthid.vision.face import Reason

NAMING_ODDS = 6.0  # log odds against every other explanation
_SUPPORT = 1.5  # the least that each single frame must score for its track's name to be shown
_STREAK = 2  # supporting frames in a row before a name is given
_FREE_LOOKS = 15  # after this many frames the bar rises, or a lingering stranger would get ever more tries
_CLEAR_LEAD = 0.3  # of the best score; scores this high are too noisy for a fixed margin to part look-alikes
_DOUBT = 5.0  # frames' worth of clear evidence that makes a stranger
_CLEAR_STRANGER = -6.0  # log odds that count as a whole frame of doubt
STRANGER_RANGE_M = 1.25  # further off, a member who is walking up may still look like nobody


@dataclass(slots=True)
class _Case:
    time: float = 0.0
    looks: int = 0
    candidate: int | None = None
    streak: int = 0
    named: bool = False
    confidence: float = 0.0
    doubt: float = 0.0
    torn: bool = False  # between two members


class Judge:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher, self._members = matcher, matcher.members
        self._cases: dict[int, _Case] = {}

    def decide(self, looks: Sequence[Look], time: float) -> list[Sighting]:
        self._cases = {track: case for track, case in self._cases.items() if 0 <= time - case.time <= FORGET_S}
        sightings = [self._sighting(look, time) for look in looks]
        bearers = Counter(sighting.person for sighting in sightings if sighting.person)
        return [
            replace(sighting, person=None, reason=Reason.LOOK_ALIKES) if bearers[sighting.person] > 1 else sighting
            for sighting in sightings
        ]

    def _sighting(self, look: Look, time: float) -> Sighting:
        case = self._cases.setdefault(look.track, _Case())
        if look.fresh:
            case = self._cases[look.track] = _Case(looks=case.looks)
        case.time = time
        single = self._matcher.match(look.single)
        if case.candidate is not None and not _supports(single.scores, case.candidate):
            case.named, case.streak = False, 0
        if look.fused and not case.named:
            fused = single if look.fused is look.single else self._matcher.match(look.fused)
            self._weigh(case, single.scores, fused.scores, look.face.pose.distance)
        candidate = self._member(case.candidate)
        shunned = candidate is not None and candidate.never_name
        person = candidate if case.named and not shunned else None
        reason = None if person else look.face.flaw or (Reason.LOOK_ALIKES if case.torn else None)
        stranger = not person and not reason and (case.named or case.doubt >= _DOUBT)
        if not (person or reason or stranger) and look.face.pose.distance > STRANGER_RANGE_M:
            reason = Reason.TOO_FAR
        confidence = 0.0 if shunned else case.confidence
        return Sighting(look.track, look.face, self._member(single.best), person, stranger, confidence, reason)

    def _weigh(self, case: _Case, single: F32x1, fused: F32x1, distance: float) -> None:
        case.looks += 1
        best, odds, against_stranger = posterior(fused)
        case.confidence = 1 / (1 + math.exp(min(-odds, 50)))
        supported = best is not None and _supports(single, best)
        case.streak = (case.streak if best == case.candidate else 0) + 1 if supported else 0
        case.candidate = best
        bar = NAMING_ODDS + math.log(max(1, case.looks / _FREE_LOOKS))
        case.torn = against_stranger > bar and (odds <= bar or _runner_up(fused) > (1 - _CLEAR_LEAD) * fused.max())
        case.named = odds > bar and not case.torn and case.streak >= _STREAK
        if against_stranger > 0:
            case.doubt = max(0.0, case.doubt - 1)
        elif distance <= STRANGER_RANGE_M:
            case.doubt = min(2 * _DOUBT, case.doubt + min(1.0, (against_stranger / _CLEAR_STRANGER) ** 2))

    def _member(self, index: int | None) -> Member | None:
        return None if index is None else self._members[index]


def posterior(scores: F32x1) -> tuple[int | None, float, float]:
    """The best member, and their log odds against all other explanations, then against a stranger alone.

    A stranger is as likely beforehand as all members together, so each member added makes every name harder to earn.
    """
    if not len(scores):
        return None, -math.inf, -math.inf
    best = int(scores.argmax())
    rivals = scores.astype(np.float64)
    rivals[best] = math.log(len(scores))
    top = rivals.max()
    score = float(scores[best])
    return best, score - float(top + np.log(np.exp(rivals - top).sum())), score - math.log(len(scores))


def _supports(single: F32x1, member: int) -> bool:
    return bool(single[member] > _SUPPORT and single.argmax() == member)


def _runner_up(scores: F32x1) -> float:
    return float(np.partition(scores, -2)[-2]) if len(scores) > 1 else -math.inf
