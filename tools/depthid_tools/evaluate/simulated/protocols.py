"""Each simulated protocol: who is enrolled, who comes by, and what is counted."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any

from depthid.sensors.frame import FRAME_INTERVAL
from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.datasets.plan import Plan
from depthid_tools.datasets.simulator.clips import SETS
from depthid_tools.datasets.simulator.sensor import KINDS
from depthid_tools.evaluate.errors import ending_of
from depthid_tools.evaluate.pairs import pair_test
from depthid_tools.evaluate.sections import add_pairs, add_visits
from depthid_tools.evaluate.simulated.ablation import ablation_in_simulation
from depthid_tools.evaluate.simulated.clip_spec import CHANGES, DEVICES, HOUSEHOLD, MOUNT_HEIGHT_M, MOUNT_TILT
from depthid_tools.evaluate.simulated.dataset import Household, SimulatedDataset, Trial
from depthid_tools.harness.subjects import Views, observe
from depthid_tools.harness.variant import Variant
from depthid_tools.harness.visits import Tally, VisitOutcome
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Cell, Flagged, Report, Share, Table, mark_errors

# At full size.
SET_PEOPLE = 16
MEMBERS, VISITING_MEMBERS, STRANGERS = 1000, 300, 2000
HOUSEHOLDS_PER_STRANGER = 10
WALKERS, CHANGERS, MOVERS = 100, 50, 30
LINGERERS, LINGER_S, HOUSEHOLDS_PER_LINGERER = 20, 120, 2
DECOYS, DECOYS_OF_EACH = ("flat board", "curved board", "ball", "hand"), 25
EVERYONE = "everyone"
LISTED_ERRORS = 100


def evaluate_simulated(
    dataset: SimulatedDataset, protocols: Collection[str], variants: Sequence[Variant] = ()
) -> Report:
    size = "full size" if dataset.size == 1 else f"{dataset.size:g} of full size"
    text = f"All figures are simulated, on people that training never saw, at {size} and seed {dataset.seed}."
    report = Report("Recognition in simulation", text, {"size": dataset.size, "seed": dataset.seed})
    run = _Run(dataset, report, protocols)
    if protocols:
        report.add("Summary", "The sensor is a Kinect v1 unless said otherwise.", run.summary)
    for protocol in dict.fromkeys(protocols):
        report.results[protocol] = getattr(run, protocol)()
    if run.groups:
        text = "A visit is one second at 0.6 to 1.2 m, on another day than the enrolment, unless said otherwise."
        report.results["calibration"] = add_visits(report, text, run.groups)
        report.add("Errors", f"At most {LISTED_ERRORS} of each kind.", *_errors(run.groups))
    if len(variants) > 1:
        ablation_in_simulation(report, dataset, variants)
    return report


class _Run:
    """Each public method is a protocol. It adds its lines to the summary, and returns its results."""

    def __init__(self, dataset: SimulatedDataset, report: Report, protocols: Collection[str]) -> None:
        self._dataset, self._report, self._with_everyone = dataset, report, "thousand" in protocols
        self._lines: list[Sequence[Cell]] = []
        self.summary = Table("Summary", ["Protocol", "Measure", "Result"], self._lines)
        self.groups: dict[str, list[VisitOutcome]] = {}

    def sets(self) -> dict[str, Any]:
        people = max(2, self._dataset.count(SET_PEOPLE))
        specs = [self._dataset.spec("sitter", number, name, device=0) for number in range(people) for name in SETS]
        plan = Plan(SETS, SETS)
        clips, variant = [LabelledClip(spec.person, spec.scene, spec) for spec in specs], self._dataset.variant
        pairs = pair_test(observe(clips, plan, [variant])[variant], plan, variant)
        self._summarise(f"The thesis's six sets, {people} people", mean_of_30_pairs=Share(pairs.mean_of_pairs()))
        return add_pairs(self._report, pairs, SETS)

    def household(self) -> dict[str, Any]:
        visits = [outcome for trial in self._visits for key, outcome in trial.items() if key != EVERYONE]
        return self._with_strangers(f"{HOUSEHOLD} enrolled", visits)

    def thousand(self) -> dict[str, Any]:
        return self._with_strangers(f"All {len(self._members):,} enrolled", [trial[EVERYONE] for trial in self._visits])

    def walk(self) -> Tally:
        views = self._dataset.enrol("walker", self._dataset.count(WALKERS, HOUSEHOLD))
        homes = _households(views)
        walks = [self._dataset.spec("walker", number, "walk", length=68) for number in range(len(views))]
        trials = [(walk, _own_and_next(walk.number, homes)) for walk in walks if walk.enters_view()]
        label = f"Walking past a sensor {MOUNT_HEIGHT_M} m high, tilted up {MOUNT_TILT:g}\N{DEGREE SIGN}"
        tally = self._play(label, trials, homes)
        self._summarise(label, named=tally.ever_named, wrong_names=tally.wrong, unknown_first=tally.unknown_first)
        return tally

    def changes(self) -> dict[str, Tally]:
        views = self._dataset.enrol("changer", self._dataset.count(CHANGERS, HOUSEHOLD))
        homes, tallies = _households(views), {}
        for change in CHANGES:
            trials = [(self._dataset.spec("changer", n, change), _own_and_next(n, homes)) for n in range(len(views))]
            tallies[change] = tally = self._play(label := f"With {change}", trials, homes)
            self._summarise(label, named=tally.ever_named, named_at_the_end=tally.named, wrong_names=tally.wrong)
        return tallies

    def sensors(self) -> dict[str, Tally]:
        people = self._dataset.count(MOVERS, HOUSEHOLD)
        by_kind = {kind: _households(self._dataset.enrol("mover", people, kind=kind)) for kind in KINDS}
        homes = {f"{kind} {key}": home for kind, own in by_kind.items() for key, home in own.items()}
        outcomes: dict[tuple[str, str], list[VisitOutcome]] = {pair: [] for pair in permutations(KINDS, 2)}
        for seen_on in KINDS:
            visits = [self._dataset.spec("mover", n, "visit", kind=seen_on, miscalibrated=True) for n in range(people)]
            others = [kind for kind in KINDS if kind != seen_on]
            trials = [(v, [f"{k} {n}" for k in others for n in _own_and_next(v.number, by_kind[k])]) for v in visits]
            for trial in self._dataset.play(f"Seen on {seen_on}", trials, homes):
                for key, outcome in trial.items():
                    outcomes[key.split()[0], seen_on].append(outcome)
        label = "Enrolled on another kind of sensor, 2% calibration error"
        tally = self._tally(label, [outcome for group in outcomes.values() for outcome in group])
        self._summarise(label, named=tally.ever_named, named_at_the_end=tally.named, wrong_names=tally.wrong)
        pairs = {f"{first} to {second}": Tally.of(group) for (first, second), group in outcomes.items()}
        rows = [(pair, own.ever_named, own.named, mark_errors("wrong", own.wrong)) for pair, own in pairs.items()]
        columns = ["Enrolled and seen on", "Named", "Named at the end", "Wrong names"]
        self._report.add("Sensors", label, Table("By sensor", columns, rows))
        return {"all": tally, **pairs}

    def linger(self) -> Rate:
        scale = math.sqrt(self._dataset.size)  # of both the people and their time
        people, seconds = max(1, round(LINGERERS * scale)), max(1, round(LINGER_S * scale))
        length = round(seconds / FRAME_INTERVAL)
        stays = [self._dataset.spec("stranger", STRANGERS + n, "linger", length=length) for n in range(people)]
        trials = [(stay, self._homes_for(stay.number, HOUSEHOLDS_PER_LINGERER)) for stay in stays]
        label = f"Strangers who linger {seconds} s"
        named = self._play(label, trials, self._homes).wrong
        self._summarise(label, wrong_names=named)
        return named

    def decoys(self) -> Rate:
        count = self._dataset.count(DECOYS_OF_EACH)
        decoys = [self._dataset.spec(kind, number, kind) for kind in DECOYS for number in range(count)]
        trials = [(decoy, self._homes_for(decoy.number, HOUSEHOLDS_PER_STRANGER)) for decoy in decoys]
        label = "Boards, balls and hands"
        named = self._play(label, trials, self._homes).wrong
        self._summarise(label, wrong_names=named)
        return named

    @cached_property
    def _members(self) -> dict[str, Views]:
        return self._dataset.enrol("member", self._dataset.count(MEMBERS, HOUSEHOLD))

    @cached_property
    def _homes(self) -> dict[str, Household]:
        return _households(self._members) | {EVERYONE: Household.of(self._members)}

    @cached_property
    def _visits(self) -> list[dict[str, VisitOutcome]]:
        """Rendered once, for both the households and the gallery of everyone."""
        dataset, everyone = self._dataset, [EVERYONE] * self._with_everyone
        members = [dataset.spec("member", n, "visit") for n in range(dataset.count(VISITING_MEMBERS, HOUSEHOLD))]
        strangers = [dataset.spec("stranger", n, "visit") for n in range(dataset.count(STRANGERS))]
        trials = [(visit, [str(visit.number // HOUSEHOLD), *everyone]) for visit in members]
        trials += [(visit, [*self._homes_for(visit.number, HOUSEHOLDS_PER_STRANGER), *everyone]) for visit in strangers]
        return dataset.play("Visits", trials, self._homes)

    def _homes_for(self, visitor: int, count: int) -> list[str]:
        """Households enrolled on the visitor's own device come first, as a shared device makes faces more alike."""
        homes = len(self._members) // HOUSEHOLD
        first = visitor // HOUSEHOLD
        order = sorted(range(homes), key=lambda home: ((home - first) % DEVICES, (home - first) % homes))
        return [str(home) for home in order[:count]]

    def _play(self, label: str, trials: Sequence[Trial], homes: Mapping[str, Household]) -> Tally:
        by_home = self._dataset.play(label, trials, homes)
        return self._tally(label, [outcome for outcomes in by_home for outcome in outcomes.values()])

    def _with_strangers(self, label: str, outcomes: list[VisitOutcome]) -> dict[str, Any]:
        tally = self._tally(label, outcomes)
        members = Tally.of([outcome for outcome in outcomes if outcome.member])
        strangers = (self._dataset.spec("stranger", n, "") for n in range(self._dataset.count(STRANGERS)))
        unusual = {stranger.person for stranger in strangers if stranger.unusual}
        unseen = Tally.of([outcome for outcome in outcomes if outcome.person in unusual]).strangers_named
        self._summarise(
            label,
            members_named=tally.ever_named,
            members_named_at_the_end=tally.named,
            median_frames_to_a_name=tally.median_frames,
            members_wrongly_named=members.wrong,
            strangers_wrongly_named=tally.strangers_named,
            unusual_strangers_wrongly_named=unseen,
        )
        return {**vars(tally), "members_wrong": members.wrong, "unusual_strangers_named": unseen}

    def _tally(self, label: str, outcomes: list[VisitOutcome]) -> Tally:
        self.groups[label] = outcomes
        return Tally.of(outcomes)

    def _summarise(self, label: str, **measures: Cell) -> None:
        self._lines.extend((label, name.replace("_", " "), mark_errors(name, cell)) for name, cell in measures.items())


def _errors(groups: Mapping[str, Sequence[VisitOutcome]]) -> list[Table]:
    visits = [(label, outcome) for label, group in groups.items() for outcome in group]
    wrong = [(label, v.clip, v.wrong[0], Flagged(v.wrong[1], wrong=True)) for label, v in visits if v.wrong]
    unnamed = [(label, visit.clip, ending_of(visit)) for label, visit in visits if visit.member and not visit.named_at]
    return [
        Table("Wrong names", ["Visits", "Who", "Frame", "Wrong name"], wrong[:LISTED_ERRORS]),
        Table("Members never named", ["Visits", "Who", "Last frame"], unnamed[:LISTED_ERRORS]),
    ]


def _households(views: Mapping[str, Views]) -> dict[str, Household]:
    """By their number, as text."""
    people = list(views.items())
    starts = range(0, len(people), HOUSEHOLD)
    return {str(home): Household.of(dict(people[start : start + HOUSEHOLD])) for home, start in enumerate(starts)}


def _own_and_next(person: int, households: Collection[str]) -> list[str]:
    """In the next household they are a stranger, which gives a wrong name another chance."""
    return list(dict.fromkeys(str((person // HOUSEHOLD + step) % len(households)) for step in (0, 1)))
