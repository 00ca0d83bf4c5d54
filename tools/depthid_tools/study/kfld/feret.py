"""The FERET protocol: learn from some people, then find each probe among one image of each of the others."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import euclidean_distances

from depthid_tools.reporting.metrics import cmc, ranks
from depthid_tools.study.arrays import Floats, Indices
from depthid_tools.study.kfld.karklin import Karklin
from depthid_tools.study.kfld.subspaces import fisher, gaussian, linear, principal_components, squared_distances

METHODS = ("Eigenfaces", "Fisherfaces", "KFLD", "KFLD+v")
TRAINING_SHARE = 695 / 1195  # of the people, as in the thesis
FEWEST_PEOPLE = 4  # two to learn from and two to tell apart
RANKS = 15
COMPONENTS = (1, 2, 5, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 400, 500, 700)


@dataclass(frozen=True)
class Split:
    """Image numbers for training, gallery and probes; no person of `training` is in the other two."""

    training: Indices
    gallery: Indices
    probes: Indices

    @classmethod
    def draw(cls, people: Indices, random: np.random.Generator) -> "Split":
        everyone = random.permutation(np.unique(people))
        learnt = np.isin(people, everyone[: min(round(TRAINING_SHARE * len(everyone)), len(everyone) - 2)])
        tested = random.permutation(np.flatnonzero(~learnt))
        _, first = np.unique(people[tested], return_index=True)
        return cls(np.flatnonzero(learnt), tested[first], np.sort(np.delete(tested, first)))

    def match(self, embedded: Floats, people: Indices) -> Floats:
        """The cumulative match curve of the Euclidean nearest neighbour."""
        distances = euclidean_distances(embedded[self.probes], embedded[self.gallery])
        return cmc(ranks(-distances, np.searchsorted(people[self.gallery], people[self.probes])), RANKS)


def eye_causes(patches: list[Floats], training: Indices, seed: int) -> Floats:
    """v of both eyes of every image, from a model of each eye that has seen the training images alone."""
    return np.hstack([Karklin.learn(eye[training], seed).causes(eye) for eye in patches])


def curves(kernel: Floats, people: Indices, split: Split, counts: list[int], *, discriminant: bool = True) -> Floats:
    """Counts of components x ranks."""
    components = principal_components(kernel, split.training)
    kept = (components[:, :count] for count in counts)
    return np.array([split.match(fisher(one, split.training, people) if discriminant else one, people) for one in kept])


def compare(squares: Floats, causes: Floats, people: Indices, split: Split, counts: list[int], sigma: float) -> Floats:
    """`METHODS` x counts of components x ranks. Appending v to the pixels adds its squared distances to theirs."""
    kernels = linear(squares), gaussian(squares, sigma), gaussian(squares + squared_distances(causes), sigma)
    eigenfaces = curves(kernels[0], people, split, counts, discriminant=False)
    return np.array([eigenfaces, *(curves(kernel, people, split, counts) for kernel in kernels)])
