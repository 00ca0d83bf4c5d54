"""Single frames against galleries: who is closest, with no fusion and no threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F32x1, F32x2
from depthid_tools.datasets.plan import Plan
from depthid_tools.harness.subjects import Still, Subject, Views, matcher_of
from depthid_tools.harness.variant import SHIPPED, Variant
from depthid_tools.reporting.metrics import NO_ANSWER, Rate, ranks, threshold_at

ONE_STRANGER_IN = 10_000


@dataclass(frozen=True, eq=False)
class PairResults:
    """Match scores for each frame and gallery; NaN where no face was found, or a person was not enrolled."""

    people: Sequence[str]
    stills: Sequence[Still]
    enrolled: NDArray[np.str_]  # the condition that the row's gallery came from
    scores: F32x2  # rows x people
    answers: NDArray[np.int64]  # the pipeline's `best`

    @classmethod
    def joined(cls, parts: Sequence["PairResults"]) -> "PairResults":
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("enrolled", "scores", "answers"))
        return cls(parts[0].people, [still for part in parts for still in part.stills], *arrays)

    @cached_property
    def truth(self) -> NDArray[np.int64]:
        places = {name: place for place, name in enumerate(self.people)}
        return np.array([places[still.clip.person] for still in self.stills], np.int64)

    @cached_property
    def tested(self) -> NDArray[np.str_]:
        return np.array([still.clip.condition for still in self.stills], np.str_)

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.answers == self.truth)

    @property
    def places(self) -> NDArray[np.float64]:
        return np.where(self.right, 1, np.maximum(ranks(self.scores, self.truth), 2))

    def rate(self, rows: NDArray[np.bool_] | slice = slice(None)) -> Rate:
        return Rate.over_people(self.right[rows], self.truth[rows])

    @property
    def own_scores(self) -> F32x1:
        return self.scores[np.arange(len(self.truth)), self.truth]

    def impostors(self, people: NDArray[np.int64] | None = None) -> tuple[NDArray[np.int64], F32x1]:
        """Whose frames, and their scores, where one of `people` (by default everyone) was scored against another."""
        people = np.arange(len(self.people)) if people is None else people
        among = np.isin(self.truth, people)[:, None] & (self.truth[:, None] != people)
        rows, columns = np.nonzero(among & ~np.isnan(self.scores[:, people]))
        return self.truth[rows], self.scores[rows, people[columns]]

    def threshold(self, people: NDArray[np.int64] | None = None) -> float:
        """The score that one in `ONE_STRANGER_IN` of those impostors' frames passes."""
        _, scores = self.impostors(people)
        return threshold_at(scores, ONE_STRANGER_IN) if len(scores) else np.inf

    def accepted(self, people: NDArray[np.int64] | None = None) -> Rate:
        """Their frames that pass it. NaN, a missed face, does not."""
        rows = slice(None) if people is None else np.isin(self.truth, people)
        return Rate.over_people(self.own_scores[rows] > self.threshold(people), self.truth[rows])

    def pair_rates(self) -> dict[tuple[str, str], Rate]:
        """By the condition enrolled and the condition tested."""
        pairs = dict.fromkeys(zip(self.enrolled.tolist(), self.tested.tolist(), strict=True))
        return {(a, b): self.rate((self.enrolled == a) & (self.tested == b)) for a, b in pairs}

    def mean_of_pairs(self) -> float:
        return float(np.mean([rate.value for rate in self.pair_rates().values()] or [np.nan]))


def pair_test(subjects: Sequence[Subject], plan: Plan, variant: Variant = SHIPPED) -> PairResults:
    """Enrols everyone from each condition in turn, and tries every frame of the others."""
    galleries = {name: {s.name: s.views[name] for s in subjects if name in s.views} for name in plan.conditions}
    return PairResults.joined([against(subjects, name, views, variant) for name, views in galleries.items()])


def one_shot(subjects: Sequence[Subject], plan: Plan, variant: Variant = SHIPPED) -> PairResults:
    return against(subjects, plan.shot, {s.name: s.shot_views for s in subjects if plan.shot in s.views}, variant)


def against(subjects: Sequence[Subject], condition: str, views: Mapping[str, Views], variant: Variant) -> PairResults:
    """Enrols `views`, which came from `condition`, and tries those people's frames of the other conditions."""
    people = [subject.name for subject in subjects]
    matcher = matcher_of(views, variant)
    columns = [people.index(member.name) for member in matcher.members]
    stills = [still for s in subjects if s.name in views for still in s.stills if still.clip.condition != condition]
    scores = np.full((len(stills), len(people)), np.nan, np.float32)
    answers = np.full(len(stills), NO_ANSWER)
    for row, still in enumerate(stills):
        if still.probe and (match := matcher.match(still.probe)).best is not None:
            scores[row, columns], answers[row] = match.scores, columns[match.best]
    return PairResults(people, stills, np.full(len(stills), condition), scores, answers)
