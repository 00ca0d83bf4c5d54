"""Rates with their counts and intervals, and the standard measures of identification."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z_95 = 1.959964  # every interval is two-sided, at 95%
TAIL = 0.025  # the chance left on each side
BOOTSTRAP_DRAWS, MANY_PEOPLE = 20_000, 100  # for more people the bounds vary less, and a tenth of the draws will do
NO_ANSWER = -1  # the label given to a frame in which no face was found
CONFIDENCE_EDGES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999, 1.0)  # finer near 1, where names are given


@dataclass(frozen=True)
class Rate:
    """`count` of `total`, with a 95% interval. If `people` is set, the interval is over that many people."""

    count: int
    total: int
    low: float
    high: float
    people: int | None = None

    @classmethod
    def of(cls, count: int, total: int) -> "Rate":
        """For independent trials."""
        return cls(int(count), int(total), *_wilson(count / max(total, 1), total))

    @classmethod
    def over_people(cls, hits: ArrayLike, people: ArrayLike) -> "Rate":
        """For trials that are alike within a person: `people` says whose each of the boolean `hits` is."""
        _, owner = np.unique(np.asarray(people), return_inverse=True)
        return cls.from_counts(np.bincount(owner, np.asarray(hits, float)), np.bincount(owner))

    @classmethod
    def from_counts(cls, counts: ArrayLike, totals: ArrayLike) -> "Rate":
        """From each person's count and total.

        The interval is Gaffke's: a Bayesian bootstrap over the people and one more, all of whose trials count for the
        upper bound and none for the lower. So a further hit never lowers a bound, as it can where the width is
        estimated from the people's variance. With one trial each, it is Clopper and Pearson's interval.
        """
        hits, trials = np.asarray(counts, float), np.asarray(totals, float)
        hits, trials = hits[trials > 0], trials[trials > 0]
        if not len(trials):
            return cls(0, 0, 0.0, 1.0, 0)
        draws = BOOTSTRAP_DRAWS // (10 if len(trials) > MANY_PEOPLE else 1)
        weights = np.random.default_rng(0).standard_exponential((len(trials), draws))
        # The added person's weight decides the bound when errors are rare, so it takes even quantiles, not draws.
        added = -np.log((np.arange(draws) + 0.5) / draws) * trials.max()
        whole = trials @ weights + added
        low, misses = (float(np.quantile(part @ weights / whole, TAIL)) for part in (hits, trials - hits))
        return cls(round(hits.sum()), round(trials.sum()), low, 1 - misses, len(trials))

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else math.nan

    @property
    def detail(self) -> str:
        interval = f"{percent(self.low)} to {percent(self.high)}"
        over = f" over {self.people:,} {'person' if self.people == 1 else 'people'}" if self.people else ""
        return f"{self.count:,} of {self.total:,}; {interval}{over}" if self.total else "no trials"

    def __str__(self) -> str:
        return f"{percent(self.value)} ({self.detail})"


@dataclass(frozen=True)
class Det:
    """A detection error trade-off curve: the two errors of accepting every score at or above each threshold."""

    thresholds: NDArray[np.float64]
    false_accept: NDArray[np.float64]
    false_reject: NDArray[np.float64]

    @property
    def equal_error(self) -> float:
        return float(np.maximum(self.false_accept, self.false_reject).min())


def percent(share: float) -> str:
    """With enough digits that a near miss never reads as 0% or 100%."""
    if math.isnan(share):
        return "n/a"
    gap = 100 * min(share, 1 - share)
    return f"{100 * share:.{max(1, 1 - math.floor(math.log10(gap))) if gap > 1e-7 else 0}f}%"


def confusion(truth: ArrayLike, answers: ArrayLike, people: int) -> NDArray[np.int64]:
    """Counts by true label (rows) and answer (columns), with one last column for `NO_ANSWER`."""
    counts = np.zeros((people, people + 1), np.int64)
    np.add.at(counts, (np.asarray(truth, int), np.asarray(answers, int)), 1)
    return counts


def f1_scores(counts: NDArray[np.int64]) -> tuple[float, float]:
    """Micro and macro F1 of a `confusion` matrix. A frame with no answer costs recall alone."""
    right = np.diag(counts)
    either = counts.sum(axis=1) + counts[:, : len(counts)].sum(axis=0)
    if not either.any():
        return math.nan, math.nan
    return float(2 * right.sum() / either.sum()), float(np.mean(2 * right[either > 0] / either[either > 0]))


def ranks(scores: NDArray[np.floating[Any]], truth: ArrayLike) -> NDArray[np.float64]:
    """The true label's place in each row, from 1. Higher scores win, ties count against, and NaN is never ranked."""
    own = scores[np.arange(len(scores)), np.asarray(truth, int)]
    return np.where(np.isnan(own), np.inf, (scores >= own[:, None]).sum(axis=1))


def cmc(places: ArrayLike, depth: int) -> NDArray[np.float64]:
    """The share of `ranks` within the first 1, 2, ... `depth`."""
    return np.array([np.mean(np.asarray(places) <= rank) for rank in range(1, depth + 1)])


def det(genuine: ArrayLike, impostor: ArrayLike, points: int = 200) -> Det:
    """Both lists need a score. The thresholds are densest in the two tails, which a logarithmic plot spreads out."""
    own, others = np.sort(np.ravel(genuine)), np.sort(np.ravel(impostor))
    lowest = own[np.geomspace(1, len(own), points // 2).round().astype(int) - 1]
    highest = others[-np.geomspace(1, len(others), points // 2).round().astype(int)]
    thresholds = np.unique(np.concatenate([lowest, highest, [np.inf]]))
    accepted = len(others) - np.searchsorted(others, thresholds)
    return Det(thresholds, accepted / len(others), np.searchsorted(own, thresholds) / len(own))


def threshold_at(impostor: ArrayLike, one_in: int) -> float:
    """The lowest score that at most one in `one_in` of these lie above. With fewer, that is the highest of them."""
    scores = np.sort(np.ravel(impostor))
    return float(scores[-1 - len(scores) // one_in])


def binned(values: ArrayLike, hits: ArrayLike, people: ArrayLike, edges: Sequence[float]) -> list[tuple[float, Rate]]:
    """For each bin that holds any `values`: their mean and the rate of `hits`. The outer bins are open-ended."""
    amounts, right, owners = np.asarray(values, float), np.asarray(hits), np.asarray(people)
    bins = np.digitize(amounts, edges[1:-1])
    members = (bins == index for index in np.unique(bins))
    return [(float(amounts[rows].mean()), Rate.over_people(right[rows], owners[rows])) for rows in members]


def calibration(confidence: ArrayLike, hits: ArrayLike, people: ArrayLike) -> tuple[list[tuple[float, Rate]], float]:
    """How often each level of confidence was right, and the expected calibration error."""
    bins = binned(confidence, hits, people, CONFIDENCE_EDGES)
    total = sum(rate.total for _, rate in bins)
    return bins, sum(abs(said - rate.value) * rate.total for said, rate in bins) / total if total else math.nan


def _wilson(share: float, trials: float) -> tuple[float, float]:
    if not trials:
        return 0.0, 1.0
    pull = Z_95**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return (0.0 if share == 0 else centre - half), (1.0 if share == 1 else centre + half)
