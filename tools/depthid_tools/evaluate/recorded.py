"""The evaluation of a folder of recordings."""

from collections.abc import Sequence
from pathlib import Path

from depthid.errors import DepthidError
from depthid_tools.datasets.labelled_folder import read_folder
from depthid_tools.datasets.plan import comparable, plan_for
from depthid_tools.evaluate.ablation import ablation_of_folder
from depthid_tools.evaluate.errors import pictures_of, worst_errors
from depthid_tools.evaluate.found import found_rate, read_noses
from depthid_tools.evaluate.household import household_test
from depthid_tools.evaluate.left_out import LEAST_PEOPLE, add_left_out
from depthid_tools.evaluate.pairs import one_shot, pair_test
from depthid_tools.evaluate.precision import add_precision
from depthid_tools.evaluate.safety_section import add_safety
from depthid_tools.evaluate.sections import add_pairs, add_visits
from depthid_tools.harness.subjects import observe
from depthid_tools.harness.variant import SHIPPED, Variant
from depthid_tools.harness.visits import Tally
from depthid_tools.reporting.report import Cell, Figures, Report, Share, all_expected, none_expected


def evaluate_folder(
    folder: Path,
    *,
    camera: str | None = None,
    rotation: int = 0,
    enrol: Sequence[str] = (),
    draws: int,
    safety: bool = False,
    variants: Sequence[Variant] = (SHIPPED,),
) -> Report:
    """Of the first variant; any others make an ablation."""
    variant = variants[0]
    clips, remark = comparable(read_folder(folder, camera))
    plan = plan_for(clips, enrol, rotation)
    noses = {} if rotation else read_noses(folder)
    observed = observe(clips, plan, variants)
    subjects = observed[variant]
    stills = [still for subject in subjects for still in subject.stills]
    if not any(subject.household_views and subject.visits for subject in subjects):
        raise DepthidError(
            f"Nobody in {folder} has both a usable face in {', '.join(plan.enrol)} and another condition. "
            "Check --enrol, --camera and --rotation."
        )
    found = found_rate(stills, noses)
    pairs_by_variant = {each: pair_test(seen, plan, each) for each, seen in observed.items()}
    pairs, shots = pairs_by_variant[variant], one_shot(subjects, plan, variant)
    households = household_test(subjects, plan, draws, variant)
    tallies = {size: Tally.of(outcomes) for size, outcomes in households.items()}

    text = f"{len(subjects)} people, {len(plan.conditions)} conditions, {len(stills):,} frames. {remark}"
    if unenrolled := [subject.name for subject in subjects if not subject.household_views]:
        text += f" Could not be enrolled, so never named: {', '.join(unenrolled)}."
    report = Report(f"Recognition on {folder.resolve().name}", text.strip())
    figures: dict[str, Cell] = {
        "Found": all_expected(found),
        f"Pairs, mean of {len(pairs.pair_rates())}": Share(pairs.mean_of_pairs()),
        "One shot": all_expected(shots.rate()),
    }
    figures |= {
        f"Household of {size}: members named at the end": all_expected(tally.named) for size, tally in tallies.items()
    }
    figures |= {f"Household of {size}: wrong names": none_expected(tally.wrong) for size, tally in tallies.items()}
    meaning = "the nose lies within 15 mm of its landmark" if noses else "a face is reported"
    one_frame = f"{plan.shot}/{plan.shot_frame}" if plan.shot_frame else f"the middle frame of {plan.shot}"
    report.add("Summary", f"Found: {meaning}. One shot: everyone is enrolled from {one_frame}.", Figures(figures))

    results = report.results
    results |= {"people": pairs.people, "plan": plan, "found": found, "one_shot": shots.rate(), "household": tallies}
    results["pairs"] = add_pairs(report, pairs, plan.conditions)
    results["calibration"] = add_visits(
        report,
        f"Up to {draws} households of each size are enrolled from {', '.join(plan.enrol)}; everyone else is a "
        "stranger. Each clip of another condition is a visit, at default settings.",
        {f"Household of {size}": outcomes for size, outcomes in households.items()},
    )
    if missed := found.total - found.count:
        report.findings.failed.append(f"The face was missed in {missed:,} of {found.total:,} frames.")
    if len(subjects) >= LEAST_PEOPLE:
        add_left_out(report, observed, pairs_by_variant)
    if safety:
        add_safety(report, clips, subjects, plan, variant)
    outcomes = [outcome for outcomes in households.values() for outcome in outcomes]
    if faults := worst_errors(stills, noses, pairs, outcomes):
        warning = "These pictures show real faces, so take care whom you send this page."
        report.add("Worst errors", warning, pictures_of(faults, rotation))
    if len(variants) > 1:
        ablation_of_folder(report, observed, pairs_by_variant, plan, draws)
        add_precision(report, clips, plan.conditions, variant, rotation)
    return report
