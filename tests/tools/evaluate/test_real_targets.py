"""The figures that a release must reach on real recordings."""

import pytest

from depthid_tools.datasets.labelled_folder import read_folder
from depthid_tools.datasets.plan import plan_for
from depthid_tools.datasets.reference import Reference
from depthid_tools.evaluate import recorded
from depthid_tools.evaluate.safety import Miscalibration, safety_trials
from depthid_tools.evaluate.scenes import check_scenes
from depthid_tools.harness.subjects import observe
from depthid_tools.harness.variant import SHIPPED

DRAWS = 20  # a third of the command's, for time
# Of the command's errors, those closest to a wrong name: large, but not so large that the face is refused.
ERRORS = (Miscalibration(focal=0.8), Miscalibration(unit=0.9))


@pytest.fixture(scope="module")
def real(shared):
    """Finding the faces is slow, so it is done once."""
    clips = read_folder(shared / "data/faces")
    plan = plan_for(clips)
    return clips, observe(clips, plan)[SHIPPED], plan


def test_no_mistake_gives_a_wrong_name_or_a_false_stranger_and_strangers_are_reported(real):
    safety = safety_trials(*real, errors=ERRORS)
    never = (safety.held_still_unknown, safety.held_still_unknown_one_frame, safety.swaps_named)
    assert [(rate.count, rate.total >= 197) for rate in never] == [(0, True)] * 3
    assert safety.strangers_unknown.total == 660
    assert safety.strangers_unknown.value >= 0.85
    tallies = [tally for by_place in safety.camera_errors.values() for tally in by_place.values()]
    assert [(tally.wrong.count, tally.wrong.total > 300) for tally in tallies] == [(0, True)] * 6


def test_the_eleven_real_people_are_found_told_apart_and_never_wrongly_named(shared, real, monkeypatch):
    monkeypatch.setattr(recorded, "observe", lambda *_: {SHIPPED: real[1]})
    results = recorded.evaluate_folder(shared / "data/faces", draws=DRAWS).results
    households = results["household"]
    trials = (results["found"].total, results["pairs"]["pairs"], results["one_shot"].total)
    assert trials == (11 * 9 * 6, 72, 11 * 8 * 6)
    assert {size: tally.wrong.total for size, tally in households.items()} == {1: 11 * 66, 2: DRAWS * 66, 5: DRAWS * 66}
    reached = {
        "found": (results["found"].value, 0.99),
        "pose pairs": (results["pairs"]["mean"], 0.99),
        "one shot": (results["one_shot"].value, 0.98),
        **{f"named, household of {size}": (tally.named.value, 0.98) for size, tally in households.items()},
    }
    missed = {name: value for name, (value, target) in reached.items() if not value >= target}
    wrong = {size: tally.wrong.count for size, tally in households.items() if tally.wrong.count}
    assert (missed, wrong) == ({}, {})


def test_whole_scenes_show_faces_only_where_there_are_some_and_a_name_survives_a_hand(shared, models):
    rates = check_scenes(Reference.at(shared / "data"), models)
    assert rates.pop("desk_named_again").count >= 5  # of 13; in the first five the hand still hides a third
    assert {check: (rate.count, rate.total) for check, rate in rates.items()} == {
        "no_faces": (0, 51),
        "turn_away": (0, 50),
        "turn_away_followed": (0, 50),
        "turn_facing": (19, 19),
        "desk_clear": (49, 49),
        "desk_wrong": (0, 98),
        "turn_named": (0, 100),
    }
