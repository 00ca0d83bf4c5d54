"""The prepared faces of a folder, and which of its sets stand in for the thesis's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import KFold

from depthid_tools.reporting.metrics import Rate, confusion, f1_scores
from depthid_tools.reporting.report import Share
from depthid_tools.study.arrays import Floats, Indices
from depthid_tools.study.jobs import Cache
from depthid_tools.study.shot.features import Features, Recipe, Samples, describe
from depthid_tools.study.shot.preparation import StudyCloud

SMALL_FRAMES = 152  # as in chapter 3
BATCH = 16  # frames to a job, and to an entry of the cache

ShippedAnswers = Callable[[Indices, Indices], Indices]  # enrols the first frames, and answers for the second


@dataclass(frozen=True)
class Labels:
    """The person, set and head turn of each frame, in order of person, set and time."""

    people: Sequence[str]
    sets: Sequence[str]
    person: Indices
    set: Indices
    turn: Floats  # degrees away from the camera

    def frames(self, *sets: int) -> Indices:
        return np.flatnonzero(np.isin(self.set, sets))

    def named(self, word: str) -> int | None:
        return next((index for index, name in enumerate(self.sets) if word in name.lower()), None)

    def frontal_first(self) -> list[int]:
        """The sets by how far their faces turn; but a set named for roll leads, as the thesis's easiest."""
        roll = self.named("roll")
        return sorted(range(len(self.sets)), key=lambda index: (index != roll, self.turn[self.set == index].mean()))

    def small(self) -> Indices:
        """The frames for chapter 3: from the most frontal sets, evenly from each person."""
        sequences = self.person * len(self.sets) + self.set
        place = np.arange(len(sequences)) - np.searchsorted(sequences, sequences)
        return np.sort(np.lexsort((place, np.argsort(self.frontal_first())[self.set]))[:SMALL_FRAMES])

    def folds(self, frames: Indices, count: int, seed: int) -> Indices:
        """A fold for every frame number, of which only those of `frames` mean anything."""
        folds = np.zeros_like(self.person)
        if len(frames) > 1:
            splits = KFold(min(count, len(frames)), shuffle=True, random_state=seed).split(frames)
            for fold, (_, test) in enumerate(splits):
                folds[frames[test]] = fold
        return folds

    def accuracy(self, frames: Indices, answers: Indices) -> Rate:
        return Rate.over_people(answers == self.person[frames], self.person[frames])

    def f1(self, frames: Indices, answers: Indices) -> tuple[Share, Share]:
        """Micro and macro."""
        micro, macro = f1_scores(confusion(self.person[frames], answers, len(self.people)))
        return Share(micro), Share(macro)


@dataclass(frozen=True)
class Corpus:
    """A folder's aligned faces and their labels."""

    labels: Labels
    clouds: Sequence[StudyCloud]
    daemon: ShippedAnswers

    def features(self, recipes: Sequence[Recipe], frames: Indices, cache: Cache) -> dict[Recipe, Features]:
        batches = [frames[start : start + BATCH] for start in range(0, len(frames), BATCH)]
        tasks = [([self.clouds[frame] for frame in batch], tuple(recipes)) for batch in batches]
        by_frame = [samples for batch in cache.spread("Descriptors", _describe_all, tasks) for samples in batch]
        return {
            recipe: Features.gather(samples, frames, self.labels.person[frames])
            for recipe, samples in zip(recipes, zip(*by_frame, strict=True), strict=True)
        }


def _describe_all(clouds: Sequence[StudyCloud], recipes: Sequence[Recipe]) -> list[list[Samples]]:
    # A cloud remembers its normals. Left on the caller's, they would change its key in the cache.
    fresh = (StudyCloud(cloud.points, cloud.viewpoint) for cloud in clouds)
    return [[describe(cloud, recipe) for recipe in recipes] for cloud in fresh]
