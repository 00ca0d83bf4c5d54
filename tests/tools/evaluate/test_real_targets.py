"""The figures that a release must reach on real recordings."""

from depthid_tools.datasets.reference import Reference
from depthid_tools.evaluate.recorded import evaluate_folder
from depthid_tools.evaluate.scenes import check_scenes

DRAWS = 20  # a third of the command's, for time


def test_the_eleven_real_people_are_found_told_apart_and_never_wrongly_named(shared):
    results = evaluate_folder(shared / "data/faces", draws=DRAWS).results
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
    assert rates.pop("desk_named_again").count > 0
    assert {check: (rate.count, rate.total) for check, rate in rates.items()} == {
        "no_faces": (0, 51),
        "turn_away": (0, 50),
        "turn_away_followed": (0, 50),
        "turn_facing": (19, 19),
        "desk_clear": (49, 49),
        "desk_wrong": (0, 98),
        "turn_named": (0, 100),
    }
