"""Trains the weighting through the sum rule, so that a score is a log likelihood ratio."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.random import Generator
from rich.progress import track
from scipy.special import expit

from depthid.identity.encode import CONDITIONS, Probe, Projection, codes_of, probe_of
from depthid.identity.track import Fusion
from depthid.identity.vote import NO_VOTE, UNSEEN, Ballot
from depthid.identity.weigh import BIAS, LEVELS, OUTPUTS, VIEW_COST, WEIGHTS
from depthid.kernels.arrays import F32x2
from depthid_tools.train.perceptron import Gradient, Perceptron
from depthid_tools.train.sittings import ENROLLED, GLIMPSES, VISIT

_BATCH = 128
_PRIOR = -2.5  # log odds of a true match in the loss: it spends its effort where names are decided


@dataclass(frozen=True, eq=False)
class Trials:
    """Each probe against its own person, first, and against others."""

    conditions: F32x2
    ratios: np.ndarray  # probes x people x regions: distance over the crowd's; 0 where a side did not see the region
    views: np.ndarray  # probes x people

    @classmethod
    def of(cls, probes: Sequence[Probe], ballot: Ballot, people: np.ndarray) -> "Trials":
        """`people[i]` are the ballot's people whom probe `i` meets."""
        distances = np.array([ballot.nearest(probe.codes)[met] for probe, met in zip(probes, people, strict=True)])
        seen = np.array([probe.codes[:, 0] != UNSEEN for probe in probes])[:, None] & (distances < NO_VOTE // 2)
        ratios = seen * distances / np.array([probe.crowd for probe in probes])[:, None]
        views = np.diff(ballot.starts)[people].astype(np.float32)
        return cls(np.array([probe.conditions for probe in probes]), ratios, views)

    @classmethod
    def joined(cls, parts: Sequence["Trials"]) -> "Trials":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, chosen: np.ndarray | slice) -> "Trials":
        return Trials(self.conditions[chosen], self.ratios[chosen], self.views[chosen])

    def scores(self, outputs: F32x2) -> tuple[F32x2, Gradient]:
        """The sum rule, and the function that carries a gradient back through it to `outputs`."""
        weights, levels = (np.exp(outputs[:, None, part]) for part in (WEIGHTS, LEVELS))
        leads = (levels - self.ratios) / (levels + self.ratios)
        weights = weights * (self.ratios > 0)
        costs = np.exp(outputs[:, VIEW_COST, None]) * np.log(self.views)

        def backward(errors: F32x2) -> F32x2:
            gradient = np.empty_like(outputs)
            gradient[:, WEIGHTS] = np.einsum("bp,bpr->br", errors, weights * leads)
            gradient[:, LEVELS] = np.einsum("bp,bpr->br", errors, weights * (1 - leads**2) / 2)
            gradient[:, BIAS], gradient[:, VIEW_COST] = errors.sum(1), -(errors * costs).sum(1)
            return gradient

        return (weights * leads).sum(2) + outputs[:, BIAS, None] - costs, backward

    def gradient(self, outputs: F32x2) -> F32x2:
        """Of the mean logistic loss, with true and false matches weighted to the prior."""
        scores, backward = self.scores(outputs)
        errors = expit(scores + _PRIOR) * np.float32(np.exp(-_PRIOR) / (scores.shape[1] - 1))
        errors[:, 0] = -expit(-scores[:, 0] - _PRIOR)
        return backward(errors / len(errors))


def train_weighting(
    trials: Trials, rng: Generator, steps: int, start: Perceptron | None = None, rate: float = 2e-3
) -> Perceptron:
    def batch() -> tuple[F32x2, Gradient]:
        chosen = trials[rng.integers(len(trials.views), size=_BATCH)]
        # Noise keeps the network from leaning on fine points of the simulated sensors.
        return chosen.conditions + 0.15 * rng.standard_normal(chosen.conditions.shape, np.float32), chosen.gradient

    return (start or Perceptron.random([CONDITIONS, 64, 64, OUTPUTS], rng)).fit("Weighting", batch, steps, rate, 0.3)


def simulated_trials(
    reliefs: np.ndarray, conditions: np.ndarray, projection: Projection, crowd: Ballot, rng: Generator
) -> Trials:
    """By house, person and frame. Everyone meets their own house and its mirror image, enrolled in several ways."""
    parts = []
    for house, seen in track(zip(reliefs, conditions, strict=True), "Trials", len(reliefs)):
        people = np.concatenate([house, house[..., ::-1]]).astype(np.float32)
        seen = np.concatenate([seen, seen * [-1, 1, 1]])
        size = len(house)
        codes = np.array([[codes_of(relief, projection) for relief in person[ENROLLED]] for person in people])
        probes = [_probes(*person, projection, crowd) for person in zip(people, seen.tolist(), strict=True)]
        owners = np.repeat(np.arange(2 * size), len(probes[0]))[:, None]
        met = (owners + np.arange(size)) % size + owners // size * size
        for least in (1, ENROLLED.stop):
            kept = [rng.permutation(views)[: rng.integers(least, ENROLLED.stop + 1)] for views in codes]
            ballot = Ballot(np.concatenate(kept), np.cumsum([0, *map(len, kept)], dtype=np.int32))
            parts.append(Trials.of([probe for person in probes for probe in person], ballot, met))
    return Trials.joined(parts)


def _probes(reliefs: np.ndarray, seen: list[list[float]], projection: Projection, crowd: Ballot) -> list[Probe]:
    probes = [
        probe_of(relief, projection, crowd, (yaw, pitch, pixel, 1))
        for relief, (yaw, pitch, pixel) in zip(reliefs[GLIMPSES], seen[GLIMPSES], strict=True)
    ]
    fusion = Fusion(memory_frames=12)
    for relief, conditions in zip(reliefs[VISIT], seen[VISIT], strict=True):
        fusion.add(relief, *conditions)
        probes.append(probe_of(fusion.relief, projection, crowd, fusion.conditions))
    return probes
