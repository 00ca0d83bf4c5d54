"""One KNN, or one for each region, and the rules that join their votes (sections 3.3.5 and 3.3.6)."""

from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x2
from depthid_tools.reporting.metrics import NO_ANSWER
from depthid_tools.study.arrays import Floats, Indices
from depthid_tools.study.shot.features import Features
from depthid_tools.study.shot.neighbours import Metric, Pool, nearest
from depthid_tools.study.shot.regions import Assignment, Regions

NEIGHBOURS = 3
CLOSEST = 1e-6  # distances are held above this, so that an exact match has a finite weight


@dataclass(frozen=True)
class Votes:
    """The neighbours of every probe sample. The rules answer for `frames`, a sorted list that may hold others too."""

    frames: Indices
    regions: Indices
    people: Indices  # samples x neighbours
    distances: F32x2
    shape: tuple[int, int]  # how many experts and people there are

    def posteriors(self, neighbours: int = NEIGHBOURS) -> Floats:
        """Equation 3.18: each person's share of a sample's neighbours, weighted by the inverse squared distance."""
        weights = np.maximum(self.distances[:, :neighbours], CLOSEST).astype(np.float64) ** -2
        shares = np.zeros((len(weights), self.shape[1]))
        np.add.at(shares, (np.arange(len(weights))[:, None], self.people[:, :neighbours]), weights)
        total = shares.sum(axis=1, keepdims=True)
        normalised: Floats = shares / np.where(total > 0, total, 1)
        return normalised

    def support(self, frames: Indices, neighbours: int = NEIGHBOURS) -> Floats:
        """Frames x experts x people. An expert that is hit twice in a frame adds up both."""
        return self._summed(frames, self.posteriors(neighbours))

    def sum_rule(self, frames: Indices, neighbours: int = NEIGHBOURS) -> Indices:
        return winners(self.support(frames, neighbours).sum(axis=1))

    def majority(self, frames: Indices, neighbours: int = NEIGHBOURS) -> Indices:
        choices = winners(self.posteriors(neighbours))[:, None] == np.arange(self.shape[1])
        return winners(self._summed(frames, choices.astype(np.float64)).sum(axis=1))

    def _summed(self, frames: Indices, shares: Floats) -> Floats:
        total, asked = np.zeros((len(frames), *self.shape)), np.isin(self.frames, frames)
        np.add.at(total, (np.searchsorted(frames, self.frames[asked]), self.regions[asked]), shares[asked])
        return total


@dataclass(frozen=True)
class Classifier:
    """KNN experts, or without `regions` one KNN for every sample."""

    gallery: Features
    people: int
    metric: Metric = "Euclidean"
    regions: Regions | None = None

    def vote(
        self,
        probes: Features,
        neighbours: int = NEIGHBOURS,
        *,
        folds: Indices | None = None,
        assignment: Assignment = "closest",
    ) -> Votes:
        """No sample sees its own frame or, if `folds` gives one for every frame number, its own fold.

        So with the gallery as the probes, this is a whole leave-one-out or k-fold cross-validation.
        """
        asking, known = self._pool(probes, folds, assignment), self._pool(self.gallery, folds, "closest")
        rows, distances = nearest(asking, known, neighbours, self.metric)
        people = self.gallery.people[rows] if len(self.gallery.people) else rows
        experts = len(self.regions.centres) if self.regions else 1
        return Votes(probes.frames, asking.regions, people, distances, (experts, self.people))

    def _pool(self, features: Features, folds: Indices | None, assignment: Assignment) -> Pool:
        frames = features.frames
        regions = self.regions.assign(features, assignment) if self.regions and len(frames) else np.zeros_like(frames)
        return Pool(features.vectors, frames if folds is None else folds[frames], regions)


def winners(support: Floats) -> Indices:
    """The best-supported person of each row, or no answer if nobody has any support."""
    return np.where(support.any(axis=-1), support.argmax(axis=-1), NO_ANSWER)
