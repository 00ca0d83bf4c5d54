"""All-against-all RBF support vector machines, tuned on a grid and then by a particle swarm (section 4.8)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn import config_context
from sklearn.metrics import euclidean_distances
from sklearn.svm import SVC

from depthid_tools.study.arrays import Floats, Indices
from depthid_tools.study.shot.experts import winners
from depthid_tools.study.shot.features import Features

GRID = 10.0 ** np.arange(-4, 4)  # for both the box constraint and sigma
KKT_TOLERANCE = 0.05
START_SPREAD = 0.05  # the swarm starts this far either side of the grid's best
PARTICLES, ITERATIONS = 6, 5
INERTIA, ATTRACTION = 0.7298, 1.49618  # Clerc's constriction, with which a swarm settles


@dataclass(frozen=True)
class SvmParameters:
    """The box constraint and kernel width that tuning chose, with their accuracies."""

    box: float
    sigma: float
    grid_accuracy: float
    swarm_accuracy: float


class SvmCrossValidator:
    """Cross-validates SVMs on z-scores. Every sample is classified, and a frame takes the majority."""

    def __init__(self, features: Features, frames: Indices, folds: Indices) -> None:
        """`folds` has an entry for every frame number."""
        self._squares = euclidean_distances(features.standardised().vectors, squared=True)
        self._people, self._folds = features.people, folds[features.frames]
        self._frames, self._places = len(frames), np.searchsorted(frames, features.frames)

    def answers(self, box: float, sigma: float) -> Indices:
        # The floor keeps clear of denormal numbers, which are slow.
        gram = np.exp(np.maximum(self._squares / np.float32(-2 * sigma**2), -60))
        votes = np.zeros((self._frames, self._people.max() + 1))
        for fold in np.unique(self._folds):
            test, train = np.flatnonzero(self._folds == fold), np.flatnonzero(self._folds != fold)
            if len(np.unique(self._people[train])) > 1:
                with config_context(assume_finite=True):
                    svc = SVC(C=box, kernel="precomputed", tol=KKT_TOLERANCE)
                    svc.fit(gram[train][:, train], self._people[train])
                    np.add.at(votes, (self._places[test], svc.predict(gram[test][:, train])), 1)
        return winners(votes)

    def tune(self, truth: Indices, seed: int) -> SvmParameters:
        def accuracy(logarithms: Floats) -> float:
            return float(np.mean(self.answers(*np.exp(logarithms)) == truth))

        grid = np.log(list(product(GRID, GRID)))
        scores = [accuracy(point) for point in grid]
        best = swarm(accuracy, grid[np.argmax(scores)], START_SPREAD, seed)
        box, sigma = np.exp(best).tolist()
        return SvmParameters(box, sigma, max(scores), accuracy(best))


def swarm(
    score: Callable[[Floats], float], start: Floats, spread: float, seed: int, iterations: int = ITERATIONS
) -> Floats:
    """The best place that a particle swarm finds. One particle sets out from `start`, so it is never worse."""
    random = np.random.default_rng(seed)
    places, speeds = random.uniform(-spread, spread, (2, PARTICLES, len(start)))
    places[0] = 0
    places += start
    best, best_scores = places.copy(), np.full(PARTICLES, -np.inf)
    for _ in range(iterations):
        scores = np.array([score(place) for place in places])
        better = scores > best_scores
        best[better], best_scores[better] = places[better], scores[better]
        own, social = random.uniform(0, ATTRACTION, (2, *places.shape))
        speeds = INERTIA * speeds + own * (best - places) + social * (best[best_scores.argmax()] - places)
        places = places + speeds
    found: Floats = best[best_scores.argmax()]
    return found
