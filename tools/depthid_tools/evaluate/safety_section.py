"""The report's section on mistakes at enrolment and during visits."""

from collections.abc import Sequence

from depthid_tools.datasets.labelled_folder import LabelledClip
from depthid_tools.datasets.plan import Plan
from depthid_tools.evaluate.enrolment_trials import POLLUTIONS, gather, name_trial, pollution_trial
from depthid_tools.evaluate.safety import MOST_PEOPLE, SMALL_ERRORS, safety_trials
from depthid_tools.harness.subjects import Subject
from depthid_tools.harness.variant import Variant
from depthid_tools.reporting.report import Cell, Flagged, Report, Table, all_expected, none_expected


def add_safety(
    report: Report, clips: Sequence[LabelledClip], subjects: Sequence[Subject], plan: Plan, variant: Variant
) -> None:
    people = gather(clips, plan, variant)
    names = name_trial(people, variant)
    polluted = {label: pollution_trial(people, frames, variant) for label, frames in POLLUTIONS.items()}
    visits = safety_trials(clips, subjects, plan, variant)
    tallies = [tally for by_place in visits.camera_errors.values() for tally in by_place.values()]
    wrong, played = sum(tally.wrong.count for tally in tallies), sum(tally.wrong.total for tally in tallies)
    with_wrong_name = f"{wrong:,} of {played:,}"
    never = {
        "Another's face under an existing name: accepted": names.anothers_face,
        **{f"A folder with an intruder ({k}): intruder given the name": t.intruder_named for k, t in polluted.items()},
        "A stranger takes a member's place: given the name": visits.swaps_named,
        "A member keeps still for 3 s: unknown": visits.held_still_unknown,
        "A member who was enrolled from one frame keeps still: unknown": visits.held_still_unknown_one_frame,
    }
    rows: list[Sequence[Cell]] = [
        *((trial, "none", none_expected(rate)) for trial, rate in never.items()),
        (
            "A wrong camera file: visits with a wrong name",
            "none",
            Flagged(with_wrong_name, wrong=True) if wrong else with_wrong_name,
        ),
        ("A person's own other frames: accepted", "all", all_expected(names.own_face)),
        ("A stranger stays for 3 s: unknown", "most", visits.strangers_unknown),
    ]
    for error in SMALL_ERRORS:
        tally = visits.camera_errors[str(error)]["visit"]
        for when, rate in (("the end", tally.named), ("any time", tally.ever_named)):
            rows.append((f"{error} at the visit only: members named at {when}", "most", rate))
    failures = sum(rate.count > 0 for rate in never.values()) + (wrong > 0)
    report.findings.failed.append(
        f"{failures or 'None'} of the {len(never) + 1} safety trials gave a wrong name, "
        "a wrong enrolment or a false alarm."
    )
    cameras = [
        (error, place, tally.named, tally.ever_named, none_expected(tally.wrong))
        for error, by_place in visits.camera_errors.items()
        for place, tally in by_place.items()
    ]
    columns = ["Error", "Used at", "Members named at the end", "Named at any time", "Wrong names"]
    report.add(
        "Safety",
        f"Each person is enrolled alone, and everyone else is a stranger. Visits are those of the first {MOST_PEOPLE} "
        "people at most. A person whose enrolment a wrong camera file prevents receives no visits.",
        Table("Safety", ["Trial", "Good is", "Result"], rows),
        Table("Wrong camera files", columns, cameras),
    )
    report.results["safety"] = {**vars(names), "polluted": polluted, **vars(visits)}
