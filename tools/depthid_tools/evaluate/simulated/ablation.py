"""The ablation, on frames hard enough to tell the variants apart."""

from collections.abc import Sequence

import numpy as np

from depthid_tools.evaluate.ablation import add_ablation
from depthid_tools.evaluate.folder import Take
from depthid_tools.evaluate.metrics import Rate
from depthid_tools.evaluate.pairs import against
from depthid_tools.evaluate.parallel import spread
from depthid_tools.evaluate.plan import Plan
from depthid_tools.evaluate.precision import add_precision
from depthid_tools.evaluate.report import Cell, Report
from depthid_tools.evaluate.simulated.scripts import HOUSEHOLD
from depthid_tools.evaluate.simulated.studio import ENROLMENT_FRAMES, Studio
from depthid_tools.evaluate.subjects import Subject, matcher_of, observe
from depthid_tools.evaluate.variant import Variant
from depthid_tools.evaluate.visits import Tally, play

PEOPLE = 100
SCENES = {"enrolment": ENROLMENT_FRAMES, "visit": 30, "expression": 10, "occlusion": 10}  # frames of each
NEIGHBOURS = 4  # households that each person also visits, as a stranger
STRANGERS_LET_IN = 0.01


def ablation_in_simulation(report: Report, studio: Studio, variants: Sequence[Variant]) -> None:
    people = max(2 * HOUSEHOLD, studio.count(PEOPLE, HOUSEHOLD))
    clips = [
        studio.script("sitter", n, scene, length=length) for n in range(people) for scene, length in SCENES.items()
    ]
    plan = Plan(tuple(SCENES), ("enrolment",))
    takes = [Take(clip.person, clip.scene, clip) for clip in clips]
    observed = observe(takes, plan, variants)
    rows = spread("Ablation", _measure, [(subjects, variant) for variant, subjects in observed.items()])
    text = (
        f"Errors are of single frames in which a face was found, with {people} enrolled. The rest is of visits to "
        "households of five. The threshold of the last column is set to let in 1% of strangers' frames."
    )
    add_ablation(report, text, {variant.name: row for variant, row in zip(variants, rows, strict=True)})
    add_precision(report, [take for take in takes if take.condition != "visit"], plan.enrol, variants[0], 0)


def _measure(subjects: Sequence[Subject], variant: Variant) -> dict[str, Cell]:
    trials = against(subjects, "enrolment", {s.name: s.household_views for s in subjects}, variant)
    found = np.array([still.probe is not None for still in trials.stills])
    cells: dict[str, Cell] = {}
    for scene in list(SCENES)[1:]:
        rows = found & (trials.tested == scene)
        cells[f"Errors: {scene}"] = Rate.over_people(~trials.right[rows], trials.truth[rows])

    homes = [subjects[start : start + HOUSEHOLD] for start in range(0, len(subjects), HOUSEHOLD)]
    outcomes, own, whose, others = [], [], [], []
    for number, home in enumerate(homes):
        matcher = matcher_of({subject.name: subject.household_views for subject in home}, variant)
        names = [member.name for member in matcher.members]
        for step in range(min(NEIGHBOURS + 1, len(homes))):
            for subject in homes[(number + step) % len(homes)]:
                take, visit = subject.visits[0]
                outcomes.append(play(take.clip.name, subject.name, visit, matcher, member=step == 0))
                probes = [still.probe for still in subject.stills if still.take.condition == "visit" and still.probe]
                for match in map(matcher.match, probes[::3]):
                    if subject.name in names:
                        own.append(match.scores.max() if match.best == names.index(subject.name) else -np.inf)
                        whose.append(subject.name)
                    else:
                        others.append(match.scores.max())
    tally = Tally.of(outcomes)
    accepted = Rate.over_people(np.array(own) > np.quantile(others, 1 - STRANGERS_LET_IN), whose)
    return cells | {"Members named": tally.named, "Wrong names": tally.wrong, "Members' frames accepted": accepted}
