"""The state machine that turns one track's scores into a name, "stranger", or neither.

    UNDECIDED   -> NAMED        the evidence passes the threshold, and two frames in a row support it by themselves
    UNDECIDED   -> LOOK_ALIKES  it passes the threshold for two members
    UNDECIDED   -> STRANGER     five well-seen frames score lower than any member's own face would
    any state   -> UNDECIDED    one frame does not bear the state out

The evidence is the score of the fused surface, or the worst of the last few frames. Scores of successive frames are
never added up, and time alone changes nothing: a still person's frames repeat one another, errors and all.
"""

import math
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

import numpy as np

from depthid.identity.track import PLAINLY_SAME, SURELY_SAME
from depthid.kernels.arrays import F32x1

NAMING_ODDS = 6.0  # log odds against every other explanation
# Scores are calibrated on simulated people. Real strangers of one age and origin score higher.
REAL_LIKENESS = 2.5
_LEAST_MEMBERS = 3  # added to the count: however few live here, most callers are somebody else
_EARLY_FRAME_PENALTY = 10.0  # over the frames squared, added to the threshold: the first few are the noisiest
_HYSTERESIS = 2.0  # a name once given stays until its odds fall this far below the threshold
_SUPPORT = 2.0  # the least that each single frame must score for its track's name
_STREAK = 2  # supporting frames in a row before a name is given
_RECENT_FRAMES = 3  # the worst of these counts too, since poor earlier frames hold the fused surface back
_MOST_UNCHECKED = 7  # frames in a row for which a named track that plainly goes on is spared the gallery
_MIXED_FRAMES = 30  # after someone may have taken another's place, the fused surface may hold both for this long
_PEAK_DECAY = 0.25  # per frame, since an earlier frame's share of the fused surface fades too
_FREE_TRIES = 30  # frames; then the threshold rises, or a lingering stranger would get ever more tries
_CLEAR_MARGIN = 0.25  # of the best score; scores this high are too noisy for a fixed margin to part look-alikes

# No real member's frame scores under the first when they are fully enrolled and fully seen, nor under the second
# when their enrolment is thin or a part of their face is hidden.
UNLIKE_SCORE, CLEARLY_UNLIKE_SCORE = 2.2, -2.5
_STRANGER_FRAMES = 5
_SINGLE_FRAME_ALLOWANCE = 2.0  # a single frame is noisier than the fused surface


class TrackState(Enum):
    """What is known of a track."""

    UNDECIDED = auto()
    NAMED = auto()
    LOOK_ALIKES = auto()
    STRANGER = auto()


@dataclass(frozen=True, slots=True)
class Scores:
    """One frame's evidence. Each array has a score for every member."""

    single: F32x1
    fused: F32x1 | None  # None if the face has a flaw, and so adds nothing
    continuity: float  # this frame against the track's earlier ones
    unlike: F32x1 | None  # under these the face is not that member's; None if it is seen too poorly to tell


class TrackEvidence:
    """The verdict on one track, which `update` moves on frame by frame."""

    def __init__(self, tries: int = 0) -> None:
        """`tries` are the frames that fell short of the threshold before the track started afresh."""
        self.state = TrackState.UNDECIDED
        self.candidate: int | None = None  # the likeliest member
        self.confidence = 0.0  # the probability that it is them
        self.tries = tries
        self._frames = self._streak = self._unchecked = self._unlike_frames = self._mixed_frames = 0
        self._recent: deque[F32x1] = deque(maxlen=_RECENT_FRAMES)
        self._peak: F32x1 | None = None  # each member's best single frame of late
        self._mixed_peak: F32x1 | None = None  # the same, when another person may have stepped in

    def may_skip(self, continuity: float) -> bool:
        """Whether this frame so plainly continues a named track that it need not be scored. Counts it if so."""
        skip = self.state is TrackState.NAMED and continuity > PLAINLY_SAME and not self._mixed_frames
        self._unchecked = self._unchecked + 1 if skip and self._unchecked < _MOST_UNCHECKED else 0
        return self._unchecked > 0

    def update(self, scores: Scores) -> None:
        lost_name = self.state is TrackState.NAMED and not self._confirms(scores)
        if lost_name:
            self.state, self._streak = TrackState.UNDECIDED, 0
        if lost_name or (self._peak is not None and scores.continuity < SURELY_SAME):
            self._mixed_frames, self._mixed_peak = _MIXED_FRAMES, self._peak
        if scores.fused is None:
            return
        evidence = self._evidence(scores.single, scores.fused)
        self._count_unlike(scores, scores.fused)
        self.state = self._next_state(scores.single, evidence)

    def _confirms(self, scores: Scores) -> bool:
        """Whether this very frame is surely still the named person: it matches them, or the track that matched them."""
        follows_on = scores.continuity > SURELY_SAME and not self._mixed_frames
        return _supports(scores.single, self.candidate) and (follows_on or scores.single.max() > SURELY_SAME)

    def _evidence(self, single: F32x1, fused: F32x1) -> F32x1:
        if self._mixed_frames and self._mixed_peak is not None:
            # Earlier frames may be another person's, so the fused score counts only as far as this frame equals them.
            share = np.clip(single / np.maximum(self._mixed_peak, _SUPPORT), 0, 1)
            fused = np.minimum(fused, np.maximum(single, share * fused))
            self._mixed_frames -= 1
        self._peak = single if self._peak is None else np.maximum(self._peak - _PEAK_DECAY, single)
        self._recent.append(single)
        return np.maximum(fused, reduce(np.minimum, self._recent)) if len(self._recent) == _RECENT_FRAMES else fused

    def _count_unlike(self, scores: Scores, fused: F32x1) -> None:
        limits = UNLIKE_SCORE if scores.unlike is None else scores.unlike
        if (fused < limits).all() and (scores.single < limits + _SINGLE_FRAME_ALLOWANCE).all():
            self._unlike_frames += scores.unlike is not None
        else:
            self._unlike_frames = 0

    def _next_state(self, single: F32x1, evidence: F32x1) -> TrackState:
        best, odds, against_stranger = posterior(evidence)
        kept = self.state is TrackState.NAMED and best == self.candidate
        self._streak = (self._streak if best == self.candidate else 0) + 1 if _supports(single, best) else 0
        self.candidate, self.confidence = best, 1 / (1 + math.exp(min(-odds, 50)))
        self.tries += against_stranger < NAMING_ODDS
        self._frames += 1
        threshold = NAMING_ODDS + _EARLY_FRAME_PENALTY / self._frames**2 + math.log(max(1, self.tries / _FREE_TRIES))
        threshold -= _HYSTERESIS * kept
        if against_stranger <= threshold:
            return TrackState.STRANGER if self._unlike_frames >= _STRANGER_FRAMES else TrackState.UNDECIDED
        if odds <= threshold or _runner_up(evidence) > (1 - _CLEAR_MARGIN) * evidence.max():
            return TrackState.LOOK_ALIKES
        return TrackState.NAMED if self._streak >= _STREAK else TrackState.UNDECIDED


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


def _supports(single: F32x1, member: int | None) -> bool:
    return member is not None and bool(single[member] > _SUPPORT and single.argmax() == member)


def _runner_up(scores: F32x1) -> float:
    return float(np.partition(scores, -2)[-2]) if len(scores) > 1 else -math.inf
