"""Stage 9, first half: follows faces from frame to frame and fuses each one's surfaces, knowing no names."""

import itertools
import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from depthid.identity.encode import Encoder, Probe
from depthid.identity.index import CodeIndex
from depthid.identity.models import Models
from depthid.identity.rescale import FARTHEST_RESCALED_M, RescaledProbes
from depthid.identity.weigh import score
from depthid.kernels.arrays import F32x2, F32x3, f32
from depthid.kernels.kernel import Kernel
from depthid.vision.face import Face, Reason, Surface
from depthid.vision.grid import COARSE_COLUMNS, COARSE_ROWS
from depthid.vision.height_map import COVER, FITTED, HEIGHT, height_map_of, mean_gap, shows_the_same
from depthid.vision.proportions import Proportions

FORGET_S = 1.0  # a face unseen for longer comes back as a new track
_REACH_M, _SPEED = 0.2, 1.5  # how far a nose can be from where it was last seen: at once, and per second
_MOST_MISSED = 2  # frames; after a longer gap anybody could be standing there
_MAYBE_SAME = 0.0  # a frame that scores less against its track's fused surface starts the track afresh
_LIKELY_SAME = 5.0  # one that scores less than this starts a new surface, as a mix of two faces can earn a name
SURELY_SAME = 8.0  # hardly any one frame of a real look-alike scores this much
PLAINLY_SAME = 1.5 * SURELY_SAME
_EAGER_FRAMES, _REFRESH_FRAMES, _SETTLED_FRAMES = 8, 4, 32
_UNCHANGED_M = 0.0004  # a settled surface that has moved less than this, half of one frame's noise, keeps its probe
_PROPORTIONS_FRAMES = 12
_NO_SURFACE = Surface(np.empty((0, 0), np.float32), np.empty((0, 0), np.float32))


@dataclass(frozen=True, slots=True)
class Observation:
    """One face in one frame."""

    track: int
    face: Face
    single: Probe
    fused: Probe | None  # None if the face has a flaw
    continuity: float  # this frame's score against the track's earlier ones
    repeats: bool = False  # it shows the track's settled surface again, as at most three frames in a row can
    rescaled: Iterable[Probe] = ()  # this frame at other sizes

    @property
    def fresh(self) -> bool:
        """Nothing known about this track so far may count any longer."""
        return self.continuity < _MAYBE_SAME

    def light(self) -> "Observation":
        """Without the surfaces, which no decision needs."""
        return replace(self, face=replace(self.face, surface=_NO_SURFACE, fitted=_NO_SURFACE.height))


class Fusion:
    """A running mean of height maps, in which near frames and measured cells count most."""

    def __init__(self, memory_frames: int) -> None:
        self.frames = 0
        self.height_map = np.zeros((3, COARSE_ROWS, COARSE_COLUMNS), np.float32)
        self._weights = np.zeros((COARSE_ROWS, COARSE_COLUMNS), np.float32)
        self._conditions = 0.0, 0.0, 0.0, 0.0
        self._keep = 1 - 1 / memory_frames

    def add(self, height_map: F32x3, yaw: float, pitch: float, pixel_m: float) -> None:
        weight = (0.002 / pixel_m) ** 3  # noise grows between linearly and quadratically with range
        keep, (yaws, pitches, pixels, total) = self._keep, self._conditions
        total = keep * total + weight
        self._conditions = (
            keep * yaws + weight * yaw,
            keep * pitches + weight * pitch,
            keep * pixels + weight * pixel_m,
            total,
        )
        blend(height_map, weight, keep, total, self.height_map, self._weights)
        self.frames += 1

    @property
    def conditions(self) -> tuple[float, float, float]:
        """Mean yaw, pitch and pixel width."""
        yaw, pitch, pixel_m, total = self._conditions
        return yaw / total, pitch / total, pixel_m / total


@dataclass(eq=False)
class _Track:
    id: int
    fusion: Fusion
    nose: Sequence[float] = (0.0, 0.0, 0.0)
    time: float = 0.0
    missed: int = 0
    fused: tuple[Probe, CodeIndex] | None = None
    fused_from: F32x3 | None = None  # the fused surface as it was then
    encoded: tuple[Probe, float] | None = None  # the latest frame that was, and its continuity
    proportions: Proportions = field(default_factory=Proportions)
    measured: int = 0  # frames that went into the proportions


class Tracker:
    """Assigns each face to a track, and keeps each track's fused surface."""

    def __init__(self, models: Models) -> None:
        self._models, self._encoder = models, Encoder(models)
        self._ids = itertools.count(1)
        self._tracks: list[_Track] = []

    def reset(self) -> None:
        self._tracks = []

    def forget_surfaces(self) -> None:
        """Every track goes on, but as if this were its first frame."""
        for track in self._tracks:
            self._restart(track)

    def observe(self, faces: Sequence[Face], time: float, resting: Container[int] = ()) -> list[Observation]:
        """On a `resting` track, a frame that repeats is only fused. It gets the last one's probe and continuity."""
        self._tracks = [track for track in self._tracks if 0 <= time - track.time <= FORGET_S]
        assigned = zip(self._assign(faces, time), faces, strict=True)
        observations = [self._observation(track, face, time, track.id in resting) for track, face in assigned]
        for track in self._tracks:
            track.missed += 1
        return observations

    def _assign(self, faces: Sequence[Face], time: float) -> list[_Track]:
        """Closest pairs first."""
        pairs = [
            (math.dist(track.nose, face.pose.nose.tolist()), i, track)
            for track in self._tracks
            for i, face in enumerate(faces)
        ]
        chosen: dict[int, _Track] = {}
        for gap, index, track in sorted(pairs, key=lambda pair: pair[0]):
            if gap < _REACH_M + _SPEED * (time - track.time) and index not in chosen and track not in chosen.values():
                chosen[index] = track
        for index in range(len(faces)):
            if index not in chosen:
                chosen[index] = _Track(next(self._ids), Fusion(self._models.fusion_frames))
                self._tracks.append(chosen[index])
        return [chosen[index] for index in range(len(faces))]

    def _observation(self, track: _Track, face: Face, time: float, resting: bool) -> Observation:
        height_map, (yaw, pitch, _) = height_map_of(face.surface, face.fitted), face.pose.angles()
        repeats = not face.flaw and self._repeats(track, height_map)
        if not (resting and repeats and track.encoded):
            probe, likeness = self._encoder.probe(height_map, yaw, pitch, face.pixel_m), -math.inf
            if track.fused and track.missed <= _MOST_MISSED:
                likeness = float(score(self._models.weighting, probe, track.fused[1])[0])
            track.encoded = probe, likeness
        single, continuity = track.encoded
        if track.fused and continuity < _LIKELY_SAME:
            self._restart(track)
        track.nose, track.time = face.pose.nose.tolist(), time
        if face.flaw in (None, Reason.WRONG_SIZE):
            face = self._with_mean_proportions(track, face)
        if not face.flaw or continuity > SURELY_SAME:
            track.missed = -1  # `observe` counts this frame for every track
        if face.flaw:
            return Observation(track.id, face, single, None, continuity)
        fusion = track.fusion
        fusion.add(height_map, yaw, pitch, face.pixel_m)
        if track.fused is None or self._refresh_is_due(track):
            fused = self._fused_probe(fusion, face) if track.fused else single
            track.fused, track.fused_from = (fused, CodeIndex.of([[fused.codes]])), fusion.height_map.copy()
        rescaled = self._rescaled(face, height_map, (yaw, pitch, face.pixel_m))
        return Observation(track.id, face, single, track.fused[0], continuity, repeats and fusion.frames > 1, rescaled)

    def _repeats(self, track: _Track, height_map: F32x3) -> bool:
        fusion = track.fusion
        if track.missed or fusion.frames < _SETTLED_FRAMES or (fusion.frames + 1) % _REFRESH_FRAMES == 0:
            return False
        return shows_the_same(height_map, fusion.height_map, self._models.vision.shape.trust)

    def _refresh_is_due(self, track: _Track) -> bool:
        """A fused surface is encoded on each of its first frames, and then less often as it settles."""
        frames, now = track.fusion.frames, track.fusion.height_map
        if frames <= _SETTLED_FRAMES or track.fused_from is None:
            return frames <= _EAGER_FRAMES or frames % _REFRESH_FRAMES == 0
        trust = self._models.vision.shape.trust
        return frames % _EAGER_FRAMES == 0 and not mean_gap(now, track.fused_from, trust) < _UNCHANGED_M

    def _fused_probe(self, fusion: Fusion, face: Face) -> Probe:
        rescaled = self._rescaled(face, fusion.height_map.copy(), fusion.conditions)
        return self._encoder.probe(fusion.height_map, *fusion.conditions, rescaled=rescaled)

    def _rescaled(self, face: Face, height_map: F32x3, conditions: tuple[float, float, float]) -> Iterable[Probe]:
        return RescaledProbes(self._encoder, height_map, conditions) if face.pose.distance < FARTHEST_RESCALED_M else ()

    def _restart(self, track: _Track) -> None:
        track.fusion, track.fused, track.measured = Fusion(self._models.fusion_frames), None, 0

    def _with_mean_proportions(self, track: _Track, face: Face) -> Face:
        """One frame's proportions are rough: a child's would at times be refused, and a wrong camera's let in."""
        track.measured += 1
        share = 1 / min(track.measured, _PROPORTIONS_FRAMES)
        mean = track.proportions = track.proportions.towards(face.proportions, share)
        return replace(face, proportions=mean, flaw=None if mean.plausible else Reason.WRONG_SIZE)


@Kernel
def blend(height_map: F32x3, weight: float, keep: float, total: float, mean: F32x3, weights: F32x2) -> None:
    """A cell is covered once it has been measured in half of what the mean remembers."""
    for i in range(COARSE_ROWS):
        for j in range(COARSE_COLUMNS):
            added = f32(weight) * (height_map[COVER, i, j] + f32(1e-3))
            weights[i, j] = f32(keep) * weights[i, j] + added
            share = added / weights[i, j]
            mean[HEIGHT, i, j] += share * (height_map[HEIGHT, i, j] - mean[HEIGHT, i, j])
            mean[FITTED, i, j] += share * (height_map[FITTED, i, j] - mean[FITTED, i, j])
            mean[COVER, i, j] = min(f32(1), weights[i, j] * f32(2 / total))
