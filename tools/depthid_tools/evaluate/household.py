"""Enrols a few people at a time, and lets everyone visit."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from joblib import effective_n_jobs

from depthid_tools.datasets.plan import Plan
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.subjects import Subject, Views, matcher_of
from depthid_tools.harness.variant import SHIPPED, Variant
from depthid_tools.harness.visits import Trace, VisitOutcome, play

SIZES = (1, 2, 5)

Households = dict[int, list[VisitOutcome]]  # by size
Draws = Mapping[int, Sequence[Sequence[str]]]  # the members of each household, by size
Visits = Sequence[tuple[str, str, Trace]]  # clip, person and tracked faces


def household_test(subjects: Sequence[Subject], plan: Plan, draws: int, variant: Variant = SHIPPED) -> Households:
    """Someone who lacks the conditions to enrol from is in no household, and visits only as a stranger."""
    views = {s.name: s.household_views for s in subjects if not s.views.keys().isdisjoint(plan.enrol)}
    sizes = sorted({min(size, len(views)) for size in SIZES} - {0})
    households = {size: draw_households(list(views), size, draws) for size in sizes}
    visits = [(clip.source.name, subject.name, trace) for subject in subjects for clip, trace in subject.visits]
    shares = min(4 * effective_n_jobs(None), len(visits))
    tasks = [(visits[share::shares], views, households, variant) for share in range(shares)]
    parts = run_parallel("Households", _play_visits, tasks)
    return {size: [outcome for part in parts for outcome in part[size]] for size in sizes}


def draw_households(people: Sequence[str], size: int, draws: int) -> list[tuple[str, ...]]:
    """All that there are, if that is few enough; else `draws` different ones, the same each time."""
    if math.comb(len(people), size) <= draws:
        return list(combinations(people, size))
    rng = np.random.default_rng(size)
    drawn: dict[tuple[str, ...], None] = {}
    while len(drawn) < draws:
        drawn[tuple(people[place] for place in sorted(rng.choice(len(people), size, replace=False)))] = None
    return list(drawn)


def _play_visits(visits: Visits, views: Mapping[str, Views], households: Draws, variant: Variant) -> Households:
    outcomes: Households = {size: [] for size in households}
    for size, drawn in households.items():
        for members in drawn:
            matcher = matcher_of({name: views[name] for name in members}, variant)
            outcomes[size] += [play(clip, who, visit, matcher, member=who in members) for clip, who, visit in visits]
    return outcomes
