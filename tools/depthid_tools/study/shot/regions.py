"""Finds the regions of the face without labels, and gives each sample to one (sections 3.2 and 4.3)."""

import math
import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from minisom import MiniSom
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from depthid.kernels.arrays import F32x2
from depthid_tools.study.arrays import Indices
from depthid_tools.study.shot.features import Features
from depthid_tools.study.shot.neighbours import Metric, embed

Method = Literal["K-means", "SOM"]
Basis = Literal["position", "features", "both"]
Assignment = Literal["closest", "unique where possible", "unique partial"]

RESTARTS = 10
SOM_PHASES = ((3.0, 0.9), (0.5, 0.2))  # radius and learning rate: first the map's order, then each neuron alone
SOM_STEPS = 40  # per neuron and phase


@dataclass(frozen=True)
class Regions:
    """The cluster centres that divide a face's samples among the experts."""

    centres: F32x2
    basis: Basis
    metric: Metric

    @classmethod
    def learn(
        cls,
        features: Features,
        count: int,
        seed: int,
        method: Method = "K-means",
        basis: Basis = "both",
        metric: Metric = "Euclidean",
    ) -> "Regions":
        rows = _inputs(features, basis, metric)
        cluster = _k_means if method == "K-means" else _self_organising_map
        return cls(cluster(rows, min(count, len(rows)), seed), basis, metric)

    def assign(self, features: Features, assignment: Assignment = "closest") -> Indices:
        """The two unique assignments differ only on frames with more samples than there are regions."""
        distances = euclidean_distances(_inputs(features, self.basis, self.metric), self.centres, squared=True)
        regions: Indices = distances.argmin(axis=1)
        if assignment != "closest":
            for rows in np.split(np.arange(len(regions)), np.flatnonzero(np.diff(features.frames)) + 1):
                if assignment == "unique partial" or len(rows) <= len(self.centres):
                    regions[rows] = unique_hits(distances[rows])
        return regions


def unique_hits(distances: F32x2) -> Indices:
    """Greedily gives each row a column of its own. Rows left over when all are taken keep their closest."""
    regions: Indices = distances.argmin(axis=1)
    waiting, free = np.arange(len(distances)), np.arange(distances.shape[1])
    while len(waiting) and len(free):
        left = distances[np.ix_(waiting, free)]
        by_claim = np.argsort(left.min(axis=1), kind="stable")
        taken, first = np.unique(left.argmin(axis=1)[by_claim], return_index=True)
        regions[waiting[by_claim[first]]] = free[taken]
        waiting, free = np.delete(waiting, by_claim[first]), np.delete(free, taken)
    return regions


def _inputs(features: Features, basis: Basis, metric: Metric) -> F32x2:
    if basis == "both":
        return embed(np.hstack([normalize(features.positions), normalize(features.vectors)]), metric)
    return features.positions if basis == "position" else embed(features.vectors, metric)


def _k_means(rows: F32x2, count: int, seed: int) -> F32x2:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal rows: a region stays empty
        centres: F32x2 = KMeans(count, init="random", n_init=RESTARTS, random_state=seed).fit(rows).cluster_centers_
    return centres


def _self_organising_map(rows: F32x2, count: int, seed: int) -> F32x2:
    """Trained online, as section 3.2.2 sets out, on the squarest hexagonal grid of `count` neurons."""
    width = max(side for side in range(1, math.isqrt(count) + 1) if count % side == 0)
    weights = rows[np.random.default_rng(seed).choice(len(rows), count, replace=False)].reshape(width, -1, len(rows.T))
    for radius, rate in SOM_PHASES:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the first radius covers a small map
            som = MiniSom(*weights.shape, radius, rate, topology="hexagonal", random_seed=seed)
        som.get_weights()[:] = weights
        # MiniSom's own random order would draw only from the first rows when there are more rows than steps.
        som.train(rows[np.random.default_rng(seed).integers(len(rows), size=SOM_STEPS * count)], SOM_STEPS * count)
        weights = som.get_weights()
    return weights.reshape(count, -1).astype(np.float32)
