"""What each learned part is worth: the same frames, with one part at a time taken out."""

from collections.abc import Mapping, Sequence
from itertools import chain

from depthid_tools.datasets.plan import Plan
from depthid_tools.evaluate.household import household_test
from depthid_tools.evaluate.pairs import PairResults, one_shot
from depthid_tools.harness.subjects import Subject
from depthid_tools.harness.variant import Variant
from depthid_tools.harness.visits import Tally
from depthid_tools.reporting.report import Cell, Report, Table


def ablation_of_folder(
    report: Report, observed: Mapping[Variant, Sequence[Subject]], pairs: Mapping[Variant, PairResults], plan: Plan,
    draws: int,
) -> None:  # fmt: skip
    results = {}
    for variant, subjects in observed.items():
        tally = Tally.of(chain(*household_test(subjects, plan, draws, variant).values()))
        results[variant.name] = {
            "Pairs": pairs[variant].rate(),
            "Frames accepted": pairs[variant].accepted(),
            "One shot": one_shot(subjects, plan, variant).rate(),
            "Members named": tally.named,
            "Wrong names": tally.wrong,
        }
    add_ablation(report, "Households of every size count together.", results)


def add_ablation(report: Report, text: str, results: Mapping[str, Mapping[str, Cell]]) -> None:
    report.results["ablation"] = results
    rows = [[variant, *cells.values()] for variant, cells in results.items()]
    table = Table("Ablation", ["Models", *next(iter(results.values()))], rows)
    report.add("Ablation", f"The same frames, with one part at a time taken out. {text}", table)
