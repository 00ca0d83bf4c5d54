"""The ablation, on frames hard enough to tell the variants apart."""

from collections.abc import Sequence

import numpy as np

from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.datasets.plan import Plan
from depthid_tools.evaluate.ablation import add_ablation
from depthid_tools.evaluate.pairs import against
from depthid_tools.evaluate.precision import add_precision
from depthid_tools.evaluate.simulated.clip_spec import HOUSEHOLD
from depthid_tools.evaluate.simulated.dataset import ENROLMENT_FRAMES, SimulatedDataset
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.harness.subjects import Subject, matcher_of, observe
from depthid_tools.harness.variant import Variant
from depthid_tools.harness.visits import Tally, play
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Cell, Report

PEOPLE = 100
SCENES = {"enrolment": ENROLMENT_FRAMES, "visit": 30, "expression": 10, "occlusion": 10}  # frames of each
NEIGHBOURS = 4  # households that each person also visits, as a stranger
HARD = ("expression", "occlusion")
OTHERS_LET_IN = 1e-4


def ablation_in_simulation(report: Report, dataset: SimulatedDataset, variants: Sequence[Variant]) -> None:
    people = max(2 * HOUSEHOLD, dataset.count(PEOPLE, HOUSEHOLD))
    specs = [dataset.spec("sitter", n, scene, length=length) for n in range(people) for scene, length in SCENES.items()]
    plan = Plan(tuple(SCENES), ("enrolment",))
    clips = [LabelledClip(spec.person, spec.scene, spec) for spec in specs]
    observed = observe(clips, plan, variants)
    rows = run_parallel("Ablation", _measure, [(subjects, variant) for variant, subjects in observed.items()])
    text = (
        f"Errors are of single frames in which a face was found, with {people} enrolled. Frames of expression "
        f"and occlusion are refused at the threshold that lets in one in {1 / OTHERS_LET_IN:,.0f} of their matches "
        "with other people. The rest is of visits to households of five."
    )
    add_ablation(report, text, {variant.name: row for variant, row in zip(variants, rows, strict=True)})
    add_precision(report, [clip for clip in clips if clip.condition != "visit"], plan.enrol, variants[0], 0)


def _measure(subjects: Sequence[Subject], variant: Variant) -> dict[str, Cell]:
    trials = against(subjects, "enrolment", {s.name: s.household_views for s in subjects}, variant)
    found = np.array([still.probe is not None for still in trials.stills])
    cells: dict[str, Cell] = {}
    for scene in list(SCENES)[1:]:
        rows = found & (trials.tested == scene)
        cells[f"Errors: {scene}"] = Rate.over_people(~trials.right[rows], trials.truth[rows])
    hard = found & np.isin(trials.tested, HARD)
    scores, own = trials.scores[hard], np.arange(len(trials.people)) == trials.truth[hard, None]
    accepted = scores[own] > np.nanquantile(scores[~own], 1 - OTHERS_LET_IN)
    cells["Refused: both"] = Rate.over_people(~accepted, trials.truth[hard])

    homes = [subjects[start : start + HOUSEHOLD] for start in range(0, len(subjects), HOUSEHOLD)]
    outcomes = []
    for number, home in enumerate(homes):
        matcher = matcher_of({subject.name: subject.household_views for subject in home}, variant)
        for step in range(min(NEIGHBOURS + 1, len(homes))):
            for subject in homes[(number + step) % len(homes)]:
                clip, visit = subject.visits[0]
                outcomes.append(play(clip.source.name, subject.name, visit, matcher, member=step == 0))
    tally = Tally.of(outcomes)
    return cells | {"Members named": tally.named, "Wrong names": tally.wrong}
