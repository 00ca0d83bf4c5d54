"""Stage 9, second half: turns a track's looks into a name, "stranger", or neither.

The evidence is the score of the fused surface, or the worst of the last few frames. Scores of successive frames
are never added up: a still person's frames repeat one another, errors and all.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from depthid.identity.encode import Probe
from depthid.identity.match import Matcher
from depthid.identity.people import Member
from depthid.identity.sighting import Sighting
from depthid.identity.track import FORGET_S, PLAINLY_SAME, SURELY_SAME, Look
from depthid.kernels.arrays import F32x1
from depthid.vision.face import Pose, Reason

NAMING_ODDS = 6.0  # log odds against every other explanation
# Scores are calibrated on simulated people. Real strangers of one age and origin score higher, above all when blurred.
REAL_LIKENESS = 4.0
_LEAST_MEMBERS = 3  # added to the count: however few live here, most callers are somebody else
_HASTE = 3.0  # over the number of frames, added to the bar: the first few are the noisiest
_SLACK = 2.0  # a name once given stays until its odds fall this far below the bar
_SUPPORT = 2.0  # the least that each single frame must score for its track's name
_STREAK = 2  # supporting frames in a row before a name is given
_RECENT_FRAMES = 3  # the worst of these counts too, since poor earlier frames hold the fused surface back
_MOST_UNCHECKED = 7  # frames in a row for which a named track that plainly goes on is spared the gallery
_WARY_FRAMES = 30  # after a name is lost, the fused surface may hold two people for this long
_FREE_LOOKS = 30  # after this many frames the bar rises, or a lingering stranger would get ever more tries
_CLEAR_LEAD = 0.25  # of the best score; scores this high are too noisy for a fixed margin to part look-alikes
# A stranger is declared after 5 frames at odds of -8 or worse, and after 60 at odds just short of a name.
_DOUBTS = ((-8.0, -3.0), (1 / 5, 1 / 60))
# Further off or more turned than this, a member can still be named, but may also look like nobody.
STRANGER_RANGE_M, _STRANGER_TURN = 1.25, 40.0


@dataclass(slots=True)
class _Case:
    time: float = 0.0
    frames: int = 0
    looks: int = 0  # frames that fell short of the bar, also before the track started afresh
    candidate: int | None = None
    streak: int = 0
    named: bool = False
    unchecked: int = 0
    wary: int = 0
    confidence: float = 0.0
    doubt: float = 0.0  # a stranger from 1 up
    torn: bool = False  # between two members
    recent: deque[F32x1] = field(default_factory=lambda: deque(maxlen=_RECENT_FRAMES))
    weighed: tuple[Probe, F32x1] | None = None  # the fused probe changes only now and again


class Judge:
    def __init__(self, matcher: Matcher, *, thrifty: bool = False) -> None:
        """`thrifty` leaves `Sighting.best` out where no decision needs it."""
        self._matcher, self._members, self._thrifty = matcher, matcher.members, thrifty
        self._cases: dict[int, _Case] = {}

    def decide(self, looks: Sequence[Look], time: float) -> list[Sighting]:
        self._cases = {track: case for track, case in self._cases.items() if 0 <= time - case.time <= FORGET_S}
        sightings = [self._sighting(look, time) for look in looks]
        bearers = [sighting.person for sighting in sightings if sighting.person]
        return [
            replace(sighting, person=None, reason=Reason.LOOK_ALIKES)
            if sighting.person and bearers.count(sighting.person) > 1
            else sighting
            for sighting in sightings
        ]

    def _sighting(self, look: Look, time: float) -> Sighting:
        case = self._cases.setdefault(look.track, _Case())
        if look.fresh:
            case = self._cases[look.track] = _Case(looks=case.looks)
        case.time = time
        if case.named and look.continuity > PLAINLY_SAME and not case.wary and case.unchecked < _MOST_UNCHECKED:
            case.unchecked += 1
            return self._verdict(look, case, None if self._thrifty else self._matcher.match(look.single).best)
        single, case.unchecked = self._matcher.match(look.single), 0
        if case.named and not _confirms(look, single.scores, case):
            case.named, case.streak, case.wary = False, 0, _WARY_FRAMES
        if look.fused:
            if not case.weighed or case.weighed[0] is not look.fused:
                fused = single if look.fused is look.single else self._matcher.match(look.fused)
                case.weighed = look.fused, fused.scores
            case.recent.append(single.scores)
            evidence = case.weighed[1]
            if len(case.recent) == _RECENT_FRAMES:
                evidence = np.maximum(evidence, reduce(np.minimum, case.recent))
            if case.wary and not case.named:
                evidence = np.minimum(evidence, single.scores)
            _weigh(case, single.scores, evidence, well_seen=not _hindrance(look.face.pose))
        return self._verdict(look, case, single.best)

    def _verdict(self, look: Look, case: _Case, best: int | None) -> Sighting:
        candidate = self._member(case.candidate)
        shunned = candidate is not None and candidate.never_name
        person = candidate if case.named and not shunned else None
        reason = None if person else look.face.flaw or (Reason.LOOK_ALIKES if case.torn else None)
        stranger = not person and not reason and (case.named or case.doubt >= 1)
        if not (person or reason or stranger):
            reason = _hindrance(look.face.pose)
        confidence = 0.0 if shunned else case.confidence
        return Sighting(look.track, look.face, self._member(best), person, stranger, confidence, reason)

    def _member(self, index: int | None) -> Member | None:
        return None if index is None else self._members[index]


def stranger_score(members: int) -> float:
    """The score at which a member and a stranger are equally likely. Each member added makes names harder to earn."""
    return REAL_LIKENESS + math.log(members + _LEAST_MEMBERS)


def posterior(scores: F32x1) -> tuple[int | None, float, float]:
    """The best member, and their log odds against all other explanations, then against a stranger alone."""
    if not len(scores):
        return None, -math.inf, -math.inf
    best, stranger, rivals = int(scores.argmax()), stranger_score(len(scores)), scores.astype(np.float64)
    score, rivals[best] = float(scores[best]), stranger
    top = rivals.max()
    return best, score - float(top + np.log(np.exp(rivals - top).sum())), score - stranger


def _weigh(case: _Case, single: F32x1, evidence: F32x1, *, well_seen: bool) -> None:
    best, odds, against_stranger = posterior(evidence)
    kept = case.named and best == case.candidate
    case.streak = (case.streak if best == case.candidate else 0) + 1 if _supports(single, best) else 0
    case.candidate, case.confidence = best, 1 / (1 + math.exp(min(-odds, 50)))
    case.looks, case.wary = case.looks + (against_stranger < NAMING_ODDS), max(case.wary - 1, 0)
    case.frames += 1
    bar = NAMING_ODDS + _HASTE / case.frames + math.log(max(1, case.looks / _FREE_LOOKS)) - _SLACK * kept
    case.torn = against_stranger > bar and (odds <= bar or _runner_up(evidence) > (1 - _CLEAR_LEAD) * evidence.max())
    case.named = odds > bar and not case.torn and case.streak >= _STREAK
    if against_stranger > bar:
        case.doubt = 0.0
    elif well_seen:
        case.doubt += float(np.interp(against_stranger, *_DOUBTS))


def _hindrance(pose: Pose) -> Reason | None:
    if pose.distance > STRANGER_RANGE_M:
        return Reason.TOO_FAR
    return Reason.TOO_TURNED if pose.turn > _STRANGER_TURN else None


def _confirms(look: Look, single: F32x1, case: _Case) -> bool:
    """Whether this very frame is surely still the named person: it matches them, or the track that matched them."""
    follows_on = look.continuity > SURELY_SAME and not case.wary
    return _supports(single, case.candidate) and (follows_on or single.max() > SURELY_SAME)


def _supports(single: F32x1, member: int | None) -> bool:
    return member is not None and bool(single[member] > _SUPPORT and single.argmax() == member)


def _runner_up(scores: F32x1) -> float:
    return float(np.partition(scores, -2)[-2]) if len(scores) > 1 else -math.inf
