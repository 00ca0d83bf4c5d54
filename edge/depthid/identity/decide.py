"""Stage 9, second half: scores each track against the gallery, and gives no name to two people at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from depthid.identity.encode import Probe
from depthid.identity.match import Matcher
from depthid.identity.people import Member
from depthid.identity.sighting import Sighting
from depthid.identity.track import FORGET_S, Observation
from depthid.identity.verdict import CLEARLY_UNLIKE_SCORE, UNLIKE_SCORE, Scores, TrackEvidence, TrackState
from depthid.kernels.arrays import F32x1
from depthid.vision.face import Face, Reason
from depthid.vision.face_detector import SURE_SCORE

# Further off or more turned than this, a member can still be named, but may also look like nobody.
STRANGER_RANGE_M, _STRANGER_TURN = 1.25, 40.0
_FULL_COVER = 0.92  # bare real faces are measured to 0.95 or more, and under a cap to 0.9 or less
# A track that has kept its verdict, far from any name, for longer than `unknown` waits: its repeats are not scored.
_RESTING_FRAMES, _RESTING_CONFIDENCE = 30, 0.05
_LIKELY_CONFIDENCE = 0.95  # from here single frames are tried at other sizes too, as the fused surface always is


@dataclass(slots=True)
class _TrackRecord:
    evidence: TrackEvidence = field(default_factory=TrackEvidence)
    time: float = 0.0
    fused: tuple[Probe, F32x1] | None = None  # with its scores; the fused probe changes only now and again
    quiet_frames: int = 0  # in a row, with one verdict and far from any name
    companions: set[int] = field(default_factory=set)  # tracks once in the same frame, and so other people
    contested: set[int] = field(default_factory=set)  # members whom a companion matched too

    @property
    def claim(self) -> int | None:
        return self.evidence.candidate if self.evidence.state is TrackState.NAMED else None


class IdentityDecider:
    """Says of each followed face who it is, that it is a stranger's, or why neither can be said."""

    def __init__(self, matcher: Matcher, *, skip_best: bool = False) -> None:
        """`skip_best` leaves `Sighting.best` out where no decision needs it."""
        self._matcher, self._members, self._skip_best = matcher, matcher.members, skip_best
        self._tracks: dict[int, _TrackRecord] = {}
        # Someone never to be named is reported as a stranger anyway, so resembling them raises no doubt.
        exempt = np.array([np.inf if member.never_name else 0 for member in self._members], np.float32)
        thin = np.array([member.id in matcher.thin for member in self._members], bool)
        self._clearly_unlike = exempt + np.float32(CLEARLY_UNLIKE_SCORE)
        self._unlike = np.where(thin, self._clearly_unlike, exempt + np.float32(UNLIKE_SCORE))

    def decide(self, observations: Sequence[Observation], time: float) -> list[Sighting]:
        self._tracks = {key: track for key, track in self._tracks.items() if 0 <= time - track.time <= FORGET_S}
        closest = [self._update(observation, time) for observation in observations]
        if len(observations) > 1:
            self._note_companions({observation.track: self._tracks[observation.track] for observation in observations})
        return [self._sighting(observation, best) for observation, best in zip(observations, closest, strict=True)]

    @property
    def resting(self) -> list[int]:
        """The tracks whose next frame needs no probe, if it repeats."""
        return [key for key, track in self._tracks.items() if self._skip_best and track.quiet_frames >= _RESTING_FRAMES]

    def _update(self, observation: Observation, time: float) -> int | None:
        """Returns the member closest to this frame alone."""
        track = self._tracks.get(observation.track) or self._tracks.setdefault(observation.track, _TrackRecord())
        if observation.fresh:
            track.evidence, track.quiet_frames = TrackEvidence(track.evidence.tries), 0
        track.time, before = time, track.evidence.state
        face = observation.face
        discount = face.proportions.shared_likeness
        continuity = observation.continuity - discount
        if (observation.repeats and track.quiet_frames >= _RESTING_FRAMES) or track.evidence.may_skip(continuity):
            return None if self._skip_best else self._matcher.match(observation.single).best
        probe, likely = observation.single, track.evidence.confidence > _LIKELY_CONFIDENCE
        single = self._matcher.match(replace(probe, rescaled=observation.rescaled) if likely else probe)
        if observation.fused and not (track.fused and track.fused[0] is observation.fused):
            match = single if observation.fused is observation.single else self._matcher.match(observation.fused)
            track.fused = observation.fused, match.scores
        fused = track.fused[1] - discount if observation.fused and track.fused else None
        limits = self._unlike_limits(face)
        # The discount guards against wrong names. It is no evidence of a stranger, so the limits move with it.
        unlike = None if limits is None else limits - discount
        track.evidence.update(Scores(single.scores - discount, fused, continuity, unlike))
        quiet = track.evidence.state is before and track.evidence.confidence < _RESTING_CONFIDENCE
        track.quiet_frames = (
            track.quiet_frames + 1 if quiet and before in (TrackState.UNDECIDED, TrackState.STRANGER) else 0
        )
        return single.best

    def _unlike_limits(self, face: Face) -> F32x1 | None:
        if _out_of_reach(face) or face.score < SURE_SCORE or face.proportions.distorted:
            return None
        return self._unlike if face.cover >= _FULL_COVER else self._clearly_unlike

    def _note_companions(self, visible: dict[int, _TrackRecord]) -> None:
        claims = [track.claim for track in visible.values()]
        for key, track in visible.items():
            track.companions = (track.companions | visible.keys()) & self._tracks.keys() - {key}
            if track.claim is not None and claims.count(track.claim) > 1:
                track.contested.add(track.claim)

    def _disputed(self, track: _TrackRecord) -> bool:
        """Whether another person matches this track's member too, even if they are hidden for the moment."""
        others = (self._tracks[key] for key in track.companions if key in self._tracks)
        return track.claim in track.contested or any(track.claim in (o.claim, *o.contested) for o in others)

    def _sighting(self, observation: Observation, best: int | None) -> Sighting:
        track, face = self._tracks[observation.track], observation.face
        state, candidate = track.evidence.state, self._member(track.evidence.candidate)
        never_name = candidate is not None and candidate.never_name
        if state is TrackState.NAMED:
            state = TrackState.STRANGER if never_name else TrackState.LOOK_ALIKES if self._disputed(track) else state
        person = candidate if state is TrackState.NAMED and face.flaw is not Reason.WRONG_SIZE else None
        reason = None if person else face.flaw or (Reason.LOOK_ALIKES if state is TrackState.LOOK_ALIKES else None)
        stranger = state is TrackState.STRANGER and not reason
        if not (person or reason or stranger):
            reason = _out_of_reach(face) or (Reason.TOO_COVERED if face.cover < _FULL_COVER else None)
        confidence = 0.0 if never_name else track.evidence.confidence
        return Sighting(observation.track, face, self._member(best), person, stranger, confidence, reason)

    def _member(self, index: int | None) -> Member | None:
        return None if index is None else self._members[index]


def _out_of_reach(face: Face) -> Reason | None:
    if face.pose.distance > STRANGER_RANGE_M:
        return Reason.TOO_FAR
    return Reason.TOO_TURNED if face.pose.turn > _STRANGER_TURN else None
