"""Trains what tells people apart: the projection, the cohort and the weighting."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.random import Generator
from rich.progress import track

from depthid.identity.encode import Encoder, Projection, codes_of
from depthid.identity.index import CodeIndex
from depthid.identity.models import Models
from depthid.identity.track import Fusion
from depthid.vision.describe import SHOT_LENGTH
from depthid.vision.face_detector import LEAST_SCORE, VisionModels
from depthid.vision.height_map import COVER
from depthid.vision.network import Network
from depthid.vision.verify import LEAST_COVER, verifier_inputs
from depthid_tools.train.households import ENROLLED, HOUSEHOLD_SIZE, SNAPSHOTS, VISIT, draw_household
from depthid_tools.train.projection import Scatter, gather_cohort
from depthid_tools.train.training_run import TrainingRun, stacked
from depthid_tools.train.weighting import WeightingTrials, train_weighting

_HOUSEHOLDS = 160
_COHORT_SHARE = 0.2  # of the households; the weighting never sees them, as they would match themselves in the cohort


@dataclass(frozen=True)
class _Coding:
    vision: VisionModels
    projection: Projection
    cohort: CodeIndex


class IdentityTrainer:
    """Trains the projection, the cohort and the weighting on simulated households."""

    def __init__(self, training: TrainingRun, vision: VisionModels) -> None:
        self._training, self._vision = training, vision
        self._height_maps, self._conditions = stacked(
            training.batches("people", _HOUSEHOLDS, draw_household, vision.shape)
        )
        self._cohort_size = HOUSEHOLD_SIZE * max(1, round(_COHORT_SHARE * len(self._height_maps) / HOUSEHOLD_SIZE))
        self._usable = self._verified()
        self._height_maps[:, :, COVER] *= self._usable[..., None, None]
        self._scatter = Scatter.of(self._height_maps)

    def models(self) -> Models:
        return self._weighed(self._coding(self._scatter.discriminant()))

    def ablations(self) -> Iterator[tuple[str, Models]]:
        """Each lacks one learned part, and has a weighting trained for what is left."""
        whole = self._coding(self._scatter.discriminant())
        yield "equal-weights", self._weighed(whole, equal_weights=True)
        nobody = CodeIndex(whole.cohort.codes[:0], whole.cohort.starts[:1])
        yield "no-crowd", self._weighed(replace(whole, cohort=nobody))
        yield "no-discriminant", self._weighed(self._coding(self._scatter.principal_axes()))
        yield "shot-alone", self._weighed(self._coding(self._scatter.discriminant(slice(SHOT_LENGTH))))

    def _verified(self) -> np.ndarray:
        """Which frames the daemon would use. A small run's verifier rejects many, and must still leave half."""
        scores, covers = np.empty((2, *self._height_maps.shape[:2]))
        for person, height_maps in enumerate(self._height_maps):
            pairs = (verifier_inputs(height_map, self._vision.shape) for height_map in height_maps.astype(np.float32))
            inputs, cover = zip(*pairs, strict=True)
            scores[person], covers[person] = self._vision.verifier(np.array(inputs))[:, 0], cover
        return np.asarray((scores > min(LEAST_SCORE, np.median(scores))) & (covers >= LEAST_COVER))

    def _coding(self, projection: Projection) -> _Coding:
        # The cohort has expressions too: otherwise two people who merely share an expression would seem alike.
        people = np.arange(self._cohort_size)
        frames = SNAPSHOTS.start + self._usable[people, SNAPSHOTS].argmax(1)
        return _Coding(self._vision, projection, gather_cohort(self._height_maps[people, frames], projection))

    def _weighed(self, coding: _Coding, *, equal_weights: bool = False) -> Models:
        rng = self._training.rng("weighting")
        firsts = track(range(self._cohort_size, len(self._height_maps), HOUSEHOLD_SIZE), "Trials")
        parts = (self._trials(slice(first, first + HOUSEHOLD_SIZE), coding, rng) for first in firsts)
        trials = WeightingTrials.joined(list(chain.from_iterable(parts)))
        steps = max(300, round(6000 * self._training.scale))
        weighting = train_weighting(trials, rng, steps, equal_weights=equal_weights)
        return Models(coding.vision, coding.projection, coding.cohort, Network(weighting.to_onnx()))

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
            views.append([codes_of(frame[0], coding.projection) for frame in frames[ENROLLED] if frame])
            if any(frames[VISIT]):
                stills.append([codes_of(frame[0], coding.projection) for frame in frames[VISIT] if frame])
                later.append([encoder.probe(*frame) for frame in frames[ENROLLED] if frame])
        few = [list(rng.permutation(own)[: rng.integers(1, 5)]) for own in views]
        for seen, enrolled in ((probes, views), (probes, few), (later, stills)):
            yield WeightingTrials.of(seen, CodeIndex.of(enrolled), rng)
