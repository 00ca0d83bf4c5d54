"""Recorded faces that grow by 1% from visit to visit, with strangers in between, with and without learning."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from depthid.sensors.frame import Frame
from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.datasets.plan import Plan, by_person
from depthid_tools.evaluate.safety import MOST_PEOPLE, Miscalibration
from depthid_tools.harness.learning import LearningHousehold, LearningOutcome, TrackedVisit, find_faces, share
from depthid_tools.harness.subjects import Views, enrolled
from depthid_tools.harness.variant import SHIPPED, Variant, models_of
from depthid_tools.reporting.metrics import Rate
from depthid_tools.reporting.report import Report, Table, mark_errors

PERCENTS = range(16)
SIZES = (1, 5)
_MOST_CLIPS, _VISIT_FRAMES = 6, 12

Clips = Mapping[str, Sequence[Sequence[Frame]]]  # each person's visits


@dataclass(frozen=True)
class Growth:
    """The results of the growth trial, either with learning or without."""

    named_at_the_end: Rate  # members' last visits
    named_on_the_way: Rate  # all members' visits
    wrong: Rate  # all visits
    strangers_named: Rate
    strangers_unknown: Rate
    views_from_strangers: int


@dataclass
class _Outcomes:
    members: list[LearningOutcome] = field(default_factory=list)
    last: list[LearningOutcome] = field(default_factory=list)
    strangers: list[LearningOutcome] = field(default_factory=list)

    def growth(self) -> Growth:
        named = share(self.last, "named"), share(self.members, "named")
        strangers = share(self.strangers, "wrong"), share(self.strangers, "unknown")
        wrong = share(self.members + self.strangers, "wrong")
        return Growth(*named, wrong, *strangers, sum(outcome.learned for outcome in self.strangers))


def growth_trial(views: Mapping[str, Views], clips: Clips, variant: Variant = SHIPPED) -> dict[bool, Growth]:
    """By whether the households learn. Each person begins a household of each size, and each begins at another clip."""
    models, people = models_of(variant), list(views)
    sizes = sorted({max(1, min(size, len(people) - 1)) for size in SIZES})
    groups = [(2 * people)[first : first + size] for size in sizes for first in range(len(people))]
    galleries = [{name: views[name] for name in group} for group in groups]
    homes = {learn: [LearningHousehold(models, own, learn=learn) for own in galleries] for learn in (False, True)}
    outcomes = {learn: _Outcomes() for learn in homes}

    def tracked(percent: int) -> dict[str, list[TrackedVisit]]:
        grown = Miscalibration(unit=1 + percent / 100).applied
        return {who: [TrackedVisit.of(who, find_faces(grown(c), models), models) for c in clips[who]] for who in people}

    unchanged = tracked(0)
    for percent in PERCENTS:
        grown = tracked(percent) if percent else unchanged
        for learn, own in outcomes.items():
            for number, home in enumerate(homes[learn]):
                for who in people:
                    clip = (number + percent) % len(clips[who])
                    if who in home.members:
                        own.members.append(home.receive(grown[who][clip], percent))
                        own.last += own.members[-1:] * (percent == PERCENTS[-1])
                    else:
                        own.strangers += [
                            home.receive(grown[who][clip], percent),
                            home.receive(unchanged[who][clip], percent),
                        ]
                home.forget_visits()
    return {learn: own.growth() for learn, own in outcomes.items()}


def add_growth(report: Report, clips: Sequence[LabelledClip], plan: Plan, variant: Variant = SHIPPED) -> None:
    def frames(clip: LabelledClip) -> Iterator[Frame]:
        return (frame.turned(plan.rotation) for frame in clip.source.frames())

    views: dict[str, Views] = {}
    visits = {}
    for person, own in by_person(clips).items():
        others = [clip for clip in own if clip.condition not in plan.enrol][:_MOST_CLIPS]
        if len(views) < MOST_PEOPLE and 0 < len(others) < len(own):
            views[person] = enrolled((frames(clip) for clip in own if clip.condition in plan.enrol), models_of(variant))
            visits[person] = [list(islice(frames(clip), _VISIT_FRAMES)) for clip in others]
    without, learning = (results := growth_trial(views, visits, variant))[False], results[True]
    labels = {"wrong": "wrong_names", "strangers_named": "strangers_wrongly_named"}
    rows = []
    for name in vars(learning):
        label = labels.get(name, name).replace("_", " ")
        rows.append((label.capitalize(), *(mark_errors(label, vars(run)[name]) for run in (without, learning))))
    report.add(
        "Growth",
        f"Members' faces are scaled 1% more at each visit, up to {PERCENTS[-1]}%. Between two visits, everyone else "
        "comes twice: at their own size, and grown as much as the members.",
        Table("Growth", ["Measure", "Without learning", "With learning"], rows),
    )
    report.results["growth"] = {"without_learning": without, "with_learning": learning}
