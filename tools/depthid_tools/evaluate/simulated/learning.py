"""The simulated protocols of learning: does it keep up with a change, and does it ever learn somebody else?"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from depthid_tools.datasets.simulator.sensor import KINDS
from depthid_tools.evaluate.simulated.clip_spec import HOUSEHOLD
from depthid_tools.evaluate.simulated.dataset import SimulatedDataset
from depthid_tools.evaluate.simulated.repeat_visits import VISIT_FRAMES, RepeatVisit, enrolled_views, tracked
from depthid_tools.harness.learning import LearningHousehold, LearningOutcome, share
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.variant import models_of
from depthid_tools.reporting.report import Report, Table, mark_errors

# At full size.
CHANGERS, HOUSEHOLDS = 50, 200

ANOTHER_SENSOR = "another sensor"
CHANGES = ("new hair", "a beard", "glasses", ANOTHER_SENSOR)
ORDINARY_VISITS = 10
DAYS, DAYS_AWAY = 365, range(180, 201)  # for three weeks the member is away, and the relative comes alone
POOL = 4  # rendered visits of each person, which a year repeats
LIKENESSES = (0.5, 0.5, 0.75, 0.9)  # of households' relatives, in turn; 0.5 is a parent's or a sibling's

Outcomes = dict[tuple[str, bool], list[LearningOutcome]]  # by the kind of visit, and whether the household learns


def add_learned_changes(report: Report, dataset: SimulatedDataset, changes: Sequence[str] = CHANGES) -> None:
    homes = range(dataset.count(CHANGERS, HOUSEHOLD) // HOUSEHOLD)
    results = {}
    for change in changes:
        tasks = [(dataset, home, change) for home in homes]
        seen = _joined(run_parallel(f"Learning {change}", _changed_household, tasks))
        everything = [outcome for (_, learn), outcomes in seen.items() if learn for outcome in outcomes]
        results[change] = {
            "named_without_learning": share(seen["last", False], "ever_named"),
            "named_with_learning": share(seen["last", True], "ever_named"),
            "named_at_the_end_without_learning": share(seen["last", False], "named"),
            "named_at_the_end_with_learning": share(seen["last", True], "named"),
            "views_learned": sum(outcome.learned for outcome in everything),
            "wrong_names": share(everything, "wrong"),
        }
    text = (
        f"Everyone in a household of {HOUSEHOLD} changes, comes {ORDINARY_VISITS} times, and comes once more to be "
        f"counted. Five strangers follow. The counted visit has all 30 frames, and the others {VISIT_FRAMES} of them."
    )
    _add(report, "learning", "Learning after a change", text, results)


def add_year(report: Report, dataset: SimulatedDataset, days: int = DAYS) -> None:
    homes = range(dataset.count(HOUSEHOLDS))
    years = run_parallel("A year with a relative", _year, [(dataset, home, days) for home in homes])
    results = {}
    for likeness in dict.fromkeys(map(_likeness, homes)):
        own = [year for home, year in zip(homes, years, strict=True) if _likeness(home) == likeness]
        seen = _joined(own)
        results[f"likeness {likeness}"] = {
            "households": len(own),
            "views_from_the_member": sum(outcome.learned for outcome in seen["member", True]),
            "views_from_the_relative": sum(outcome.learned for outcome in seen["relative", True]),
            "wrong_names_without_learning": share(seen["relative", False], "wrong"),
            "wrong_names_with_learning": share(seen["relative", True], "wrong"),
            "named_without_learning": share(seen["member", False], "ever_named"),
            "named_with_learning": share(seen["member", True], "ever_named"),
        }
    text = (
        f"One person is enrolled in each household. They and a relative come daily for {days} days, in either order, "
        f"but for {len(DAYS_AWAY)} days the relative comes alone. The visits are drawn again and again from {POOL} "
        f"rendered ones of each person, with {VISIT_FRAMES} frames each."
    )
    _add(report, "year", "A year with a relative", text, results)


def _changed_household(dataset: SimulatedDataset, home: int, change: str) -> Outcomes:
    enrolled_on, seen_on = KINDS[0], KINDS[0]
    if change == ANOTHER_SENSOR:
        enrolled_on, seen_on = (pairs := list(permutations(KINDS, 2)))[home % len(pairs)]
    visit = RepeatVisit(dataset.head_model, dataset.seed, "changer", 0, change, kind=seen_on, device=home)
    visit = replace(visit, miscalibrated=change == ANOTHER_SENSOR)
    members, strangers = (range(HOUSEHOLD * first, HOUSEHOLD * (first + 1)) for first in (home, home + 1))
    views = {
        replace(visit, number=number).person: enrolled_views(dataset, "changer", number, kind=enrolled_on, device=home)
        for number in members
    }
    households = {learn: LearningHousehold(models_of(dataset.variant), views, learn=learn) for learn in (False, True)}
    callers = [("ordinary", number, day) for day in range(ORDINARY_VISITS) for number in members]
    callers += [("last", number, ORDINARY_VISITS) for number in members]
    callers += [("stranger", number, 0) for number in strangers]
    outcomes: Outcomes = {}
    for kind, number, day in callers:
        seen = tracked(dataset, replace(visit, number=number, day=day, every=1 if kind == "last" else visit.every))
        for learn, household in households.items():
            outcomes.setdefault((kind, learn), []).append(household.receive(seen, day))
    return outcomes


def _year(dataset: SimulatedDataset, home: int, days: int) -> Outcomes:
    member = RepeatVisit(dataset.head_model, dataset.seed, "host", home, "visit")
    people = {"member": member, "relative": replace(member, likeness=_likeness(home))}
    pools = {who: [tracked(dataset, replace(spec, day=day)) for day in range(POOL)] for who, spec in people.items()}
    views = {member.person: enrolled_views(dataset, member.group, home)}
    households = {learn: LearningHousehold(models_of(dataset.variant), views, learn=learn) for learn in (False, True)}
    rng = np.random.default_rng([dataset.seed, home])
    outcomes: Outcomes = {}
    for day in range(days):
        for who in ["relative"] if day in DAYS_AWAY else map(str, rng.permutation(list(pools))):
            seen = pools[who][rng.integers(POOL)]
            for learn, household in households.items():
                outcomes.setdefault((who, learn), []).append(household.receive(seen, day))
    return outcomes


def _likeness(home: int) -> float:
    return LIKENESSES[home % len(LIKENESSES)]


def _joined(parts: Sequence[Outcomes]) -> Outcomes:
    return {key: [outcome for part in parts for outcome in part[key]] for key in parts[0]}


def _add(report: Report, key: str, title: str, text: str, results: dict[str, dict[str, Any]]) -> None:
    rows = [
        (group, name.replace("_", " "), mark_errors(name, cell))
        for group, own in results.items()
        for name, cell in own.items()
    ]
    report.add(title, text, Table(title, ["Group", "Measure", "Result"], rows))
    report.results[key] = results
