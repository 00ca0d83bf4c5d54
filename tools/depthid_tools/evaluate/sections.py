"""The parts of the report that real and simulated results share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from depthid_tools.evaluate.errors import WRONG_NAME, ending_of
from depthid_tools.evaluate.findings import describe_pairs, describe_visits
from depthid_tools.evaluate.pairs import ONE_STRANGER_IN, PairResults
from depthid_tools.harness.visits import Tally, VisitOutcome
from depthid_tools.reporting.chart import Chart, Series
from depthid_tools.reporting.metrics import Rate, binned, calibration, cmc, confusion, det, f1_scores
from depthid_tools.reporting.report import (
    Cell,
    Figures,
    Flagged,
    Matrix,
    Report,
    ReportBlock,
    Share,
    Table,
    all_expected,
    none_expected,
)

DEEPEST_RANK = 15
LARGEST_MATRIX = 40  # people; beyond that a confusion matrix is unreadable, and stands in the JSON alone
RANGE_EDGES_M = np.arange(0.4, 2.01, 0.1).tolist()
ANGLE_EDGES = list(range(0, 80, 10))
LONGEST_WAIT = 90  # frames


def add_pairs(report: Report, pairs: PairResults, conditions: Sequence[str]) -> dict[str, Any]:
    """Adds the sections on single frames, and returns their results."""
    rates = pairs.pair_rates()
    counts = confusion(pairs.truth, pairs.answers, len(pairs.people))
    micro, macro = f1_scores(counts)
    curve = cmc(pairs.places, min(len(pairs.people), DEEPEST_RANK))
    cells = [[all_expected(rates[a, b]) if (a, b) in rates else None for b in conditions] for a in conditions]
    figures: dict[str, Cell] = {
        "Mean of the pairs": Share(pairs.mean_of_pairs()),
        "All frames": all_expected(pairs.rate()),
    }
    figures |= {"Micro F1": Share(micro), "Macro F1": Share(macro)}
    results: dict[str, Any] = {"mean": pairs.mean_of_pairs(), "pooled": pairs.rate(), "pairs": len(rates)}
    results |= {"micro_f1": micro, "macro_f1": macro, "cmc": curve, "confusion": counts}
    blocks: list[ReportBlock] = [
        Matrix("Pair table", conditions, conditions, cells, "enrolled \N{RIGHTWARDS ARROW} tested"),
        Chart(
            "How often the right person is among the closest (CMC)",
            "rank",
            "right person within that rank",
            {"all frames": Series(np.arange(len(curve)) + 1, curve)},
            good="The line starts near 100%. What it never reaches are frames with no face, or people not enrolled.",
        ),
    ]
    by_person = {pairs.people[person]: pairs.rate(pairs.truth == person) for person in np.unique(pairs.truth)}
    if by_person:
        name, worst = min(by_person.items(), key=lambda item: item[1].value)
        results["worst_person"] = {"name": name, "value": worst.value, "count": worst.count, "total": worst.total}
        share = Share(worst.value)
        figures[f"Worst person: {name}"] = Flagged(share, wrong=False) if share < 1 else share
        describe_pairs(report.findings, pairs.rate(), name, worst)
    text = (
        "Everyone is enrolled from one condition, and each frame of every other is searched and matched alone. "
        "It is right if its own person is closest. A frame in which no face is found is an error."
    )
    genuine, (_, impostor) = pairs.own_scores[~np.isnan(pairs.own_scores)], pairs.impostors()
    if len(genuine) and len(impostor):
        errors = det(genuine, impostor)
        results["equal_error"] = figures["Equal error rate"] = Share(errors.equal_error)
        line = Series(errors.false_accept, errors.false_reject)
        title, axes = "Strangers accepted against members refused (DET)", ("strangers accepted", "members refused")
        good = "The line stays close to the bottom left corner, where both errors are rare."
        blocks.append(Chart(title, *axes, {"frames with a face": line}, "xy", "xy", good=good))
        threshold, accepted = pairs.threshold(), pairs.accepted()
        results["accepted_at_1_in_10000"] = {"rate": accepted, "threshold": threshold, "stranger_scores": len(impostor)}
        enough = len(impostor) >= ONE_STRANGER_IN
        bar = f"at 1 in {ONE_STRANGER_IN:,} strangers' frames" if enough else "above every stranger's frame"
        figures[f"Members' frames accepted {bar}"] = accepted
        text += (
            f" Against anyone else a frame is a stranger's, which gives {len(impostor):,} scores. A member's frame is "
            f"accepted if it scores above {threshold:.1f}, "
            + (f"as 1 in {ONE_STRANGER_IN:,} of those do." if enough else "the highest of those.")
        )
    blocks += _against_pose(pairs)
    if len(pairs.people) <= LARGEST_MATRIX:
        blocks.append(Matrix.of_confusion("Confusion matrix", pairs.people, counts))
    report.add("Single frames", text, Figures(figures), *blocks)
    return results


def add_visits(report: Report, text: str, groups: Mapping[str, Sequence[VisitOutcome]]) -> dict[str, Any]:
    """Adds the section on visits, and returns the results of calibration over all the groups."""
    columns = ["Visits", "Members named at the end", "Named at any time", "Wrong names", "Strangers given a name"]
    tallies = {label: Tally.of(outcomes) for label, outcomes in groups.items()}
    describe_visits(report.findings, tallies)
    rows, unknowns = [], []
    for label, tally in tallies.items():
        unknowns.append((label, none_expected(tally.members_unknown), tally.strangers_unknown))
        right, wrong = map(all_expected, (tally.named, tally.ever_named)), (tally.wrong, tally.strangers_named)
        rows.append((label, *right, *map(none_expected, wrong), tally.median_frames))
    everything = [outcome for outcomes in groups.values() for outcome in outcomes]
    claims = np.concatenate([outcome.claims for outcome in everything])
    _, owners = np.unique([outcome.person for outcome in everything], return_inverse=True)
    bins, error = calibration(claims[:, 0], claims[:, 1], np.repeat(owners, [len(o.claims) for o in everything]))
    lines = {"measured": Series.of_rates(bins), "ideal": Series([0, 1], [0, 1])}
    waits = {label: line for label, outcomes in groups.items() if (line := _time_to_name(outcomes))}
    report.add(
        "Visits",
        text,
        Table("Names", [*columns, "Median frames to a name"], rows),
        Table("Visits that gave an unknown event", ["Visits", "Members (false alarms)", "Strangers"], unknowns),
        Chart("Time to name", "frames", "members' visits named by then", waits, good="Lines rise early to 100%."),
        Chart(
            "Calibration",
            "confidence",
            "was that person",
            lines,
            "xy",
            good="The measured line follows the ideal one. Below it, depthid is too sure; above it, too cautious.",
        ),
        Table(
            f"Confidence in every frame of every visit (expected calibration error {error:.3f})",
            ["Mean confidence", "Was that person"],
            [(Share(said), rate) for said, rate in bins],
        ),
        _endings(groups),
    )
    return {"error": error, "bins": [{"confidence": said, "right": rate} for said, rate in bins]}


def _against_pose(pairs: PairResults) -> list[ReportBlock]:
    rows = [row for row, still in enumerate(pairs.stills) if still.pose]
    poses = [still.pose for still in pairs.stills if still.pose]
    charts: list[ReportBlock] = []
    for title, label, values, edges in (
        ("range", "metres to the nose", [pose.distance for pose in poses], RANGE_EDGES_M),
        ("angle", "degrees from facing the sensor", [pose.turn for pose in poses], ANGLE_EDGES),
    ):
        line = Series.of_rates(binned(values, pairs.right[rows], pairs.truth[rows], edges))
        lines, good = {"frames with a face": line}, "The line stays flat, near 100%."
        charts.append(Chart(f"Accuracy against {title}", label, "right person closest", lines, good=good))
    return charts


def _time_to_name(outcomes: Sequence[VisitOutcome]) -> Series | None:
    waits = np.array([outcome.named_at or np.inf for outcome in outcomes if outcome.member])
    frames = np.arange(min(int(waits[np.isfinite(waits)].max(initial=1)), LONGEST_WAIT) + 1)
    return Series(frames, (waits <= frames[:, None]).mean(axis=1)) if len(waits) else None


def _endings(groups: Mapping[str, Sequence[VisitOutcome]]) -> Table:
    rows = []
    for label, outcomes in groups.items():
        members = [outcome for outcome in outcomes if outcome.member]
        endings = Counter(ending_of(outcome) for outcome in members if not outcome.named_at_end)
        for ending, _ in endings.most_common():
            ended = [not outcome.named_at_end and ending_of(outcome) == ending for outcome in members]
            rate = Rate.over_people(ended, [outcome.person for outcome in members])
            rows.append((label, ending, Flagged(rate, wrong=ending == WRONG_NAME)))
    return Table("How members' visits end without their name", ["Visits", "Last frame", "Share"], rows)
