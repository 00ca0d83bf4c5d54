"""Trains what tells people apart: the sharpener, the projection, the cohort and the weighting."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.random import Generator
from rich.progress import track

from depthid.identity.encode import Encoder, Projection
from depthid.identity.index import CodeIndex
from depthid.identity.models import Models
from depthid.identity.track import Fusion
from depthid.vision.describe import SHOT_LENGTH
from depthid.vision.face_detector import LEAST_SCORE, VisionModels
from depthid.vision.height_map import COVER
from depthid.vision.network import Network
from depthid.vision.sharpen import Sharpener
from depthid.vision.verify import LEAST_COVER, verifier_inputs
from depthid_tools.train.households import ENROLLED, HOUSEHOLD_SIZE, SNAPSHOTS, VISIT, draw_household
from depthid_tools.train.projection import Scatter, gather_cohort, with_nuisances
from depthid_tools.train.sharpener import train_sharpener
from depthid_tools.train.training_run import TrainingRun, stacked
from depthid_tools.train.weighting import WeightingTrials, train_weighting

_HOUSEHOLDS = 200
_COHORT_SHARE = 0.16  # of the households; the weighting never sees them, as they would match themselves in the cohort


@dataclass(frozen=True)
class _Coding:
    vision: VisionModels
    sharpener: Sharpener
    projection: Projection
    cohort: CodeIndex
    shipped_cohort: CodeIndex


class IdentityTrainer:
    """Trains all that follows registration, on simulated households."""

    def __init__(self, training: TrainingRun, vision: VisionModels) -> None:
        self._training, self._vision = training, vision
        households = training.batches("people", _HOUSEHOLDS, draw_household, vision.shape)
        self._height_maps, self._conditions, blurs = stacked(households)
        self._cohort_size = HOUSEHOLD_SIZE * max(1, round(_COHORT_SHARE * len(self._height_maps) / HOUSEHOLD_SIZE))
        self._usable = self._verified()
        self._height_maps[:, :, COVER] *= self._usable[..., None, None]
        pixels, rng, steps = self._conditions[..., -1], training.rng("blur"), self._steps(12000)
        self._sharpener = train_sharpener(self._height_maps, pixels, blurs, self._usable, vision.shape.mean, rng, steps)
        self._sharp = np.empty_like(self._height_maps)
        for at in np.ndindex(pixels.shape):
            self._sharp[at] = self._sharpener(self._height_maps[at].astype(np.float32), float(pixels[at]))
        self._scatter = Scatter.of(self._sharp)

    def models(self) -> Models:
        return self._weighed(self._whole)

    def ablations(self) -> Iterator[tuple[str, Models]]:
        """Each lacks one learned part, and has a weighting trained for what is left."""
        whole = self._whole
        yield "equal-weights", self._weighed(whole, equal_weights=True)
        nobody = CodeIndex(whole.cohort.codes[:0], whole.cohort.starts[:1])
        yield "no-crowd", self._weighed(replace(whole, cohort=nobody, shipped_cohort=nobody))
        yield "no-discriminant", self._weighed(self._coding(self._scatter.principal_axes()))
        yield "shot-alone", self._weighed(self._coding(self._scatter.discriminant(slice(SHOT_LENGTH))))
        yield "no-nuisances", self._weighed(self._coding(self._scatter.discriminant(), nuisances=False))

    @cached_property
    def _whole(self) -> _Coding:
        return self._coding(self._scatter.discriminant())

    def _steps(self, full: int) -> int:
        return max(300, round(full * self._training.scale))

    def _verified(self) -> np.ndarray:
        """Which frames the daemon would use. A small run's verifier rejects many, and must still leave half."""
        scores, covers = np.empty((2, *self._height_maps.shape[:2]))
        for person, height_maps in enumerate(self._height_maps):
            pairs = (verifier_inputs(height_map, self._vision.shape) for height_map in height_maps.astype(np.float32))
            inputs, cover = zip(*pairs, strict=True)
            scores[person], covers[person] = self._vision.verifier(np.array(inputs))[:, 0], cover
        return np.asarray((scores > min(LEAST_SCORE, np.median(scores))) & (covers >= LEAST_COVER))

    def _coding(self, projection: Projection, *, nuisances: bool = True) -> _Coding:
        if nuisances:
            projection = with_nuisances(projection, self._sharp)
        # Real people lie further from a simulated cohort than simulated people do. So the weighting is trained with
        # a cohort that lies further off too, of noisy snapshots, and then used with one of enrolled views.
        cohorts = (self._cohort(frames, projection) for frames in (SNAPSHOTS, ENROLLED))
        return _Coding(self._vision, self._sharpener, projection, *cohorts)

    def _cohort(self, frames: slice, projection: Projection) -> CodeIndex:
        people = np.arange(self._cohort_size)
        return gather_cohort(self._sharp[people, frames.start + self._usable[people, frames].argmax(1)], projection)

    def _weighed(self, coding: _Coding, *, equal_weights: bool = False) -> Models:
        rng = self._training.rng("weighting")
        firsts = track(range(self._cohort_size, len(self._height_maps), HOUSEHOLD_SIZE), "Trials")
        parts = (self._trials(slice(first, first + HOUSEHOLD_SIZE), coding, rng) for first in firsts)
        trials = WeightingTrials.joined(list(chain.from_iterable(parts)))
        weighting = train_weighting(trials, rng, self._steps(6000), equal_weights=equal_weights)
        network = Network(weighting.to_onnx())
        return Models(coding.vision, coding.sharpener, coding.projection, coding.shipped_cohort, network)

    def _trials(self, household: slice, coding: _Coding, rng: Generator) -> Iterator[WeightingTrials]:
        """Each household is enrolled three ways: from varied views, from a few of them, and from sitting still."""
        encoder, probes, views, later, stills = Encoder(coding), [], [], [], []
        people = self._height_maps[household].astype(np.float32), self._conditions[household], self._usable[household]
        for height_maps, conditions, usable in zip(*people, strict=True):
            if not usable[ENROLLED].any():
                continue
            rows = zip(height_maps, conditions.tolist(), usable, strict=True)
            frames = [(height_map, *seen) if good else None for height_map, seen, good in rows]
            own = [encoder.probe(*frame) for frame in frames[SNAPSHOTS] if frame]
            fusion = Fusion(Models.fusion_frames)
            for frame in filter(None, frames[VISIT]):
                fusion.add(*frame)
                own.append(encoder.probe(fusion.height_map, *fusion.conditions))
            probes.append(own)
            enrolment = [encoder.probe(*frame) for frame in frames[ENROLLED] if frame]
            views.append([probe.codes for probe in enrolment])
            if any(frames[VISIT]):
                stills.append([encoder.codes(frame[0], frame[-1]) for frame in frames[VISIT] if frame])
                later.append(enrolment)
        few = [list(rng.permutation(own)[: rng.integers(1, 5)]) for own in views]
        for seen, enrolled in ((probes, views), (probes, few), (later, stills)):
            yield WeightingTrials.of(seen, CodeIndex.of(enrolled), rng)
