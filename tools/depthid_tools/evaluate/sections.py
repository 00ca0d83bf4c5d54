"""The parts of the report that real and simulated results share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from depthid_tools.evaluate.pairs import PairResults
from depthid_tools.harness.visits import Tally, VisitOutcome
from depthid_tools.reporting.chart import Chart, Series
from depthid_tools.reporting.metrics import Rate, binned, calibration, cmc, confusion, det, f1_scores
from depthid_tools.reporting.report import Cell, Figures, Matrix, Report, ReportBlock, Share, Table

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
    cells = [[rates.get((enrolled, tested)) for tested in conditions] for enrolled in conditions]
    figures: dict[str, Cell] = {"Mean of the pairs": Share(pairs.mean_of_pairs()), "All frames": pairs.rate()}
    figures |= {"Micro F1": Share(micro), "Macro F1": Share(macro)}
    results: dict[str, Any] = {"mean": pairs.mean_of_pairs(), "pooled": pairs.rate(), "pairs": len(rates)}
    results |= {"micro_f1": micro, "macro_f1": macro, "cmc": curve, "confusion": counts}
    blocks: list[ReportBlock] = [
        Matrix("Pair table", conditions, conditions, cells, "enrolled \N{RIGHTWARDS ARROW} tested"),
        Chart("CMC", "rank", "right person within that rank", {"": Series(np.arange(len(curve)) + 1, curve)}),
    ]
    own = np.arange(len(pairs.people)) == pairs.truth[:, None]
    genuine, impostor = (pairs.scores[chosen & ~np.isnan(pairs.scores)] for chosen in (own, ~own))
    if len(genuine) and len(impostor):
        errors = det(genuine, impostor)
        results["equal_error"] = figures["Equal error rate"] = Share(errors.equal_error)
        line = Series(errors.false_accept, errors.false_reject)
        blocks += [Chart("DET, of faces found", "other people accepted", "own person refused", {"": line}, "xy", "xy")]
    blocks += _against_pose(pairs)
    if len(pairs.people) <= LARGEST_MATRIX:
        blocks.append(Matrix.of_confusion("Confusion matrix", pairs.people, counts))
    text = (
        "Everyone is enrolled from one condition, and each frame of every other is searched and matched alone. "
        "A frame in which no face is found is an error."
    )
    report.add("Single frames", text, Figures(figures), *blocks)
    return results


def add_visits(report: Report, text: str, groups: Mapping[str, Sequence[VisitOutcome]]) -> dict[str, Any]:
    """Adds the section on visits, and returns the results of calibration over all the groups."""
    columns = ["Visits", "Members named at the end", "Named at any time", "Wrong names", "Strangers named"]
    rows, unknowns = [], []
    for label, outcomes in groups.items():
        tally = Tally.of(outcomes)
        unknowns.append((label, tally.members_unknown, tally.strangers_unknown))
        rows.append((label, tally.named, tally.ever_named, tally.wrong, tally.strangers_named, tally.median_frames))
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
        Table("Visits that gave an unknown event", ["Visits", "Members", "Strangers"], unknowns),
        Chart("Time to name", "frames", "members' visits named by then", waits),
        Chart("Calibration", "confidence", "was that person", lines, "xy"),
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
        charts.append(Chart(f"Accuracy against {title}, of faces found", label, "right person closest", {"": line}))
    return charts


def _time_to_name(outcomes: Sequence[VisitOutcome]) -> Series | None:
    waits = np.array([outcome.named_at or np.inf for outcome in outcomes if outcome.member])
    frames = np.arange(min(int(waits[np.isfinite(waits)].max(initial=1)), LONGEST_WAIT) + 1)
    return Series(frames, (waits <= frames[:, None]).mean(axis=1)) if len(waits) else None


def _endings(groups: Mapping[str, Sequence[VisitOutcome]]) -> Table:
    rows = []
    for label, outcomes in groups.items():
        members = [outcome for outcome in outcomes if outcome.member]
        endings = Counter(outcome.ending for outcome in members if not outcome.named_at_end)
        rows += [(label, ending, Rate.of(count, len(members))) for ending, count in endings.most_common()]
    return Table("How members' visits end without their name", ["Visits", "Last frame", "Share"], rows)
