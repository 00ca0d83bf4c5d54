"""The report's section on mistakes at enrolment and during visits."""

from collections.abc import Sequence

from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.datasets.plan import Plan
from depthid_tools.evaluate.enrolment_trials import POLLUTIONS, gather, name_trial, pollution_trial
from depthid_tools.evaluate.safety import MOST_PEOPLE, safety_trials
from depthid_tools.harness.subjects import Subject
from depthid_tools.harness.variant import Variant
from depthid_tools.reporting.report import Cell, Report, Table


def add_safety(
    report: Report, clips: Sequence[LabelledClip], subjects: Sequence[Subject], plan: Plan, variant: Variant
) -> None:
    people = gather(clips, plan, variant)
    names = name_trial(people, variant)
    polluted = {label: pollution_trial(people, frames, variant) for label, frames in POLLUTIONS.items()}
    visits = safety_trials(clips, subjects, plan, variant)
    tallies = [tally for by_place in visits.camera_errors.values() for tally in by_place.values()]
    wrong, played = sum(tally.wrong.count for tally in tallies), sum(tally.wrong.total for tally in tallies)
    rows: list[Sequence[Cell]] = [
        ("Another's face under an existing name: accepted", "none", names.anothers_face),
        ("A person's own other frames: accepted", "all", names.own_face),
        *((f"A folder with an intruder ({k}): intruder named", "none", t.intruder_named) for k, t in polluted.items()),
        ("A wrong camera file: visits with a wrong name", "none", f"{wrong:,} of {played:,}"),
        ("A stranger takes a member's place: named", "none", visits.swaps_named),
        ("A member keeps still for 3 s: unknown", "none", visits.held_still_unknown),
        ("The same, enrolled from one frame: unknown", "none", visits.held_still_unknown_one_frame),
        ("A stranger stays for 3 s: unknown", "most", visits.strangers_unknown),
    ]
    cameras = [
        (error, place, tally.ever_named, tally.wrong)
        for error, by_place in visits.camera_errors.items()
        for place, tally in by_place.items()
    ]
    report.add(
        "Safety",
        f"Each person is enrolled alone, and everyone else is a stranger. Visits are those of the first {MOST_PEOPLE} "
        "people at most. A person whose enrolment a wrong camera file prevents receives no visits.",
        Table("Safety", ["Trial", "Good is", "Result"], rows),
        Table("Wrong camera files", ["Error", "Used at", "Members named", "Wrong names"], cameras),
    )
    report.results["safety"] = {**vars(names), "polluted": polluted, **vars(visits)}
