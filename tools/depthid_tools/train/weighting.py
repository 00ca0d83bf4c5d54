"""Trains the weighting through the sum rule, so that a score is a log likelihood ratio."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from depthid.identity.encode import Probe
from depthid.identity.index import CodeIndex
from depthid.identity.people import REGIONS
from depthid.identity.weigh import FACTS, INPUTS, NORMALISED_SCORE, PLACES, equal_votes, network_inputs
from depthid.kernels.arrays import F32x2, F32x3
from depthid_tools.train.perceptron import Gradient, Perceptron

_HARDEST = 3  # impostors kept for each probe, beside one drawn to stand for all the others
_BATCH = 48
_PRIOR = -7.0  # log odds of a true match in the loss: it spends its effort where names are decided
_MARGIN = 1.0  # asked of true matches besides, as the threshold lies higher than simulated strangers need
_INPUT_NOISE = 0.25  # keeps the network from leaning on fine points of the simulated sensors


@dataclass(frozen=True, eq=False)
class WeightingTrials:
    """Each probe against its own person, first, and against impostors."""

    facts: np.ndarray  # probes x people x regions x facts
    shares: F32x2  # of all its impostors, how much each one stands for

    @classmethod
    def of(cls, probes: Sequence[Sequence[Probe]], code_index: CodeIndex, rng: Generator) -> "WeightingTrials":
        """`probes[i]` are those of person `i` in `code_index`."""
        facts, shares = [], []
        for owner, probe in ((owner, probe) for owner, own in enumerate(probes) for probe in own):
            distances = code_index.nearest(probe.codes)
            totals = np.empty(len(distances), np.float32)
            equal_votes(distances, probe.codes, probe.cohort, totals)
            impostors = [person for person in np.argsort(-totals) if person != owner]
            hardest, rest = impostors[:_HARDEST], impostors[_HARDEST:]
            people = np.resize([owner, *hardest, *rng.permutation(rest)[:1]], _HARDEST + 2).astype(np.int32)
            share = np.zeros(len(people), np.float32)
            share[1 : 1 + len(hardest)], share[-1] = 1, len(rest)
            facts.append(network_inputs(probe, code_index, distances, people)[..., :FACTS].astype(np.float16))
            shares.append(share / len(impostors))
        return cls(np.array(facts), np.array(shares))

    @classmethod
    def joined(cls, parts: Sequence["WeightingTrials"]) -> "WeightingTrials":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, chosen: np.ndarray | slice) -> "WeightingTrials":
        return WeightingTrials(self.facts[chosen], self.shares[chosen])

    def inputs(self) -> F32x2:
        inputs = np.empty((*self.facts.shape[:-1], INPUTS), np.float32)
        inputs[..., :FACTS], inputs[..., FACTS:] = self.facts, PLACES
        return inputs.reshape(-1, INPUTS)

    def scores(self, outputs: F32x2) -> F32x2:
        votes, offsets = self._terms(outputs)
        scores: F32x2 = (votes + offsets).sum(2)
        return scores

    def gradient(self, outputs: F32x2) -> F32x2:
        """Of the mean logistic loss, with true and false matches weighted to the prior."""
        scores = self.scores(outputs)
        errors = expit(scores + _PRIOR) * np.float32(np.exp(-_PRIOR)) * self.shares
        errors[:, 0] = -expit(_MARGIN - scores[:, 0] - _PRIOR)
        errors /= len(errors)
        by_weight = (errors[..., None] * self._terms(outputs)[0]).ravel()
        return np.column_stack([by_weight, np.repeat(errors.ravel(), REGIONS)])

    def _terms(self, outputs: F32x2) -> tuple[F32x3, F32x3]:
        by_region = outputs.reshape(*self.facts.shape[:-1], 2)
        return np.exp(by_region[..., 0]) * self.facts[..., NORMALISED_SCORE], by_region[..., 1]


def train_weighting(trials: WeightingTrials, rng: Generator, steps: int, *, equal_weights: bool = False) -> Perceptron:
    """`equal_weights` hides every input, which leaves equal weights with the best scale and bias."""
    perceptron = Perceptron.random([INPUTS, 24, 16, 2], rng)
    refine_weighting(perceptron, trials, rng, steps, rate=4e-3, decay=0.2, input_scale=0.0 if equal_weights else 1.0)
    perceptron.parameters[0] *= not equal_weights
    return perceptron


def refine_weighting(
    perceptron: Perceptron,
    trials: WeightingTrials,
    rng: Generator,
    steps: int,
    *,
    rate: float,
    decay: float = 0.0,
    input_scale: float = 1.0,
) -> None:
    def batch() -> tuple[F32x2, Gradient]:
        chosen = trials[rng.integers(len(trials), size=_BATCH)]
        inputs = chosen.inputs()
        # One error for a whole face, since errors of the regions one by one would average out.
        errors = _INPUT_NOISE * rng.standard_normal((_BATCH, 1, FACTS), np.float32)
        inputs.reshape(_BATCH, -1, INPUTS)[..., :FACTS] += errors
        return inputs * np.float32(input_scale), chosen.gradient

    perceptron.fit("Weighting", batch, steps, rate, decay)
