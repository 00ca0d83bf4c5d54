"""Multiple hypothesis tracking: keeps the likely accounts of which head is whose, so later looks can settle a doubt."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from depthid.identity.floor_slope import FloorSlope
from depthid.identity.head_motion import at_exit
from depthid.identity.head_track import FIRM_SCORE, Detection, HeadTrack
from depthid.vision.look import Look

_MOST_HYPOTHESES, _MOST_TRACKS = 6, 16  # bound the time that any scene can take
_LEAST_LOG_ODDS = -8.0  # against the best
_LEAST_KEPT_S, _MOST_KEPT_S = 2.5, 10.0  # for which an unseen person's track is kept
_GLIMPSE_S = 0.3  # and that of something that has never looked like a head
_SURELY_GONE, _SURELY_FALSE = 0.99, 0.95
_SAME_PLACE_M, _HAND_M = 0.12, 0.33  # from a known head: the same one, or a hand before it
_MISSED = -1  # in place of the index of a detection

_Choices = list[tuple[float, int]]  # a track's possible detections, the best first: the gain in log odds, and the index


class Hypothesis(NamedTuple):
    """One account of everyone in view."""

    log_odds: float  # against the best
    tracks: tuple[HeadTrack, ...]  # the oldest first


class Hypotheses:
    """The accounts that are still likely, the best first."""

    def __init__(self) -> None:
        self.slope = FloorSlope()
        self._all = [Hypothesis(0.0, ())]

    @property
    def best(self) -> tuple[HeadTrack, ...]:
        return self._all[0].tracks

    def probability(self, holds: Callable[[HeadTrack], bool]) -> float:
        """That there is a track of which this holds."""
        held = total = 0.0
        for log_odds, tracks in self._all:
            total += (odds := math.exp(log_odds))
            held += odds * any(map(holds, tracks))
        return held / total

    def settle(self, holds: Callable[[HeadTrack], bool]) -> None:
        """Drops the accounts that differ from the best in whether there is a track of which this holds."""
        held = any(map(holds, self.best))
        self._all[1:] = [each for each in self._all[1:] if any(map(holds, each.tracks)) == held]

    def forget(self, track_id: int) -> None:
        self._all = [Hypothesis(odds, tuple(t for t in tracks if t.id != track_id)) for odds, tracks in self._all]

    def update(self, look: Look, detections: Sequence[Detection]) -> None:
        started = [HeadTrack.started(found, look) for found in detections]
        known = [track.position for track in self.best if track.confirmed and track.found]
        gaps = [min((math.dist(at, found.head.position) for at in known), default=math.inf) for found in detections]
        # Else a new track, which fits better as it knows no other posture, would in time displace a seated person's.
        new = [
            density + _LEAST_LOG_ODDS * (gap < _SAME_PLACE_M) for (density, _), gap in zip(started, gaps, strict=True)
        ]
        choices, missed = self._choices(look, detections, new)
        births = [
            (track, index)
            for index, (_, track) in enumerate(started)
            if gaps[index] > _HAND_M or track.last.head.score >= FIRM_SCORE or at_exit(track.origin)
        ]
        successors = {(track, _MISSED): successor for track, successor in missed.items()}
        # Accounts that put the same people on the same heads will fare much alike from now on, so they are merged.
        merged: dict[frozenset[tuple[int, int]], Hypothesis] = {}
        ranked = sorted(self._assignments(choices), key=lambda each: -each[0])
        for log_odds, tracks, indices in ranked:
            if log_odds < ranked[0][0] + _LEAST_LOG_ODDS or len(merged) == _MOST_HYPOTHESES:
                break
            later = []
            for track, index in zip(tracks, indices, strict=True):
                if (track, index) not in successors:
                    successors[track, index] = track.seen(detections[index], look, self.slope)
                later.append((successors[track, index], index))
            later += [birth for birth in births if birth[1] not in indices]
            later = [(t, index) for n, (t, index) in enumerate(later) if _kept(t) and (n < _MOST_TRACKS or t.confirmed)]
            key = frozenset(
                (track.id, index) for track, index in later if track.confirmed or track.promise >= FIRM_SCORE
            )
            if same := merged.get(key):
                merged[key] = Hypothesis(same.log_odds + math.log1p(math.exp(log_odds - same.log_odds)), same.tracks)
            else:
                merged[key] = Hypothesis(log_odds, tuple(track for track, _ in later))
        kept = sorted(merged.values(), key=lambda each: -each.log_odds)
        self._all = [Hypothesis(log_odds - kept[0].log_odds, tracks) for log_odds, tracks in kept]

    def _choices(
        self, look: Look, detections: Sequence[Detection], new: Sequence[float]
    ) -> tuple[dict[HeadTrack, _Choices], dict[HeadTrack, HeadTrack]]:
        """Each track's choices, and what it becomes if it is missed. `new` has the log densities of unknown heads."""
        unknown = list(zip(detections, new, strict=True))
        gains = {
            track: [track.fit(found, look.time, self.slope) - density for found, density in unknown]
            for track in dict.fromkeys(track for _, tracks in self._all for track in tracks)
        }
        choices, missed = {}, {}
        for track, own in gains.items():
            ranked = sorted(zip(own, range(len(own)), strict=True), reverse=True)
            floor, first = ranked[0] if ranked else (0.0, _MISSED)
            rivals = (other[first] for rival, other in gains.items() if rival.id != track.id)
            # A miss is costly to weigh, and need not be for a head that fits well and that nobody else claims.
            if floor + _LEAST_LOG_ODDS <= 0 or floor + _LEAST_LOG_ODDS <= max(rivals, default=0.0):
                floor, missed[track] = track.missed(look)
                ranked = sorted([*ranked, (floor, _MISSED)], reverse=True)
            choices[track] = [choice for choice in ranked if choice[0] > floor + _LEAST_LOG_ODDS]
        return choices, missed

    def _assignments(
        self, choices: Mapping[HeadTrack, _Choices]
    ) -> Iterator[tuple[float, tuple[HeadTrack, ...], tuple[int, ...]]]:
        """The likely ways to give each account's tracks a detection or none, by a beam search."""
        best = -math.inf
        for log_odds, tracks in self._all:
            # Each partial assignment is ranked as if every track still to come got its first choice.
            partial: list[tuple[float, tuple[int, ...]]] = [(log_odds + sum(choices[t][0][0] for t in tracks), ())]
            # A track that cannot be missed keeps its head, so that some assignment is always left.
            owners = {choices[t][0][1]: t for t in tracks if all(index != _MISSED for _, index in choices[t])}
            for track in tracks:
                first, own = choices[track][0][0], [c for c in choices[track] if owners.get(c[1], track) is track]
                partial = [
                    (bound, (*taken, index))
                    for before, taken in partial
                    for gain, index in own
                    if (bound := before + gain - first) > best + _LEAST_LOG_ODDS and (index < 0 or index not in taken)
                ]
                partial = sorted(partial, reverse=True)[: 2 * _MOST_HYPOTHESES]
            best = max(best, partial[0][0]) if partial else best
            yield from ((odds, tracks, taken) for odds, taken in partial)


def _kept(track: HeadTrack) -> bool:
    if not track.confirmed:
        kept_s = _LEAST_KEPT_S if track.promise >= FIRM_SCORE else _GLIMPSE_S
        return track.motion.gone < _SURELY_FALSE and track.unseen_s < kept_s
    return track.unseen_s < (_MOST_KEPT_S if track.motion.gone < _SURELY_GONE else _LEAST_KEPT_S)
