"""The safety trials on the real people. `depthid evaluate` tries more camera errors than there is time for here."""

import pytest

from depthid_tools.datasets.labelled_folder import read_folder
from depthid_tools.datasets.plan import plan_for
from depthid_tools.evaluate.safety import CameraError, safety_trials
from depthid_tools.harness.subjects import observe
from depthid_tools.harness.variant import SHIPPED

# The errors that come closest to a wrong name: large, but not so large that the face is refused.
ERRORS = (CameraError(focal=0.8), CameraError(unit=0.75))


@pytest.fixture(scope="module")
def safety(shared):
    takes = read_folder(shared / "data/faces")
    plan = plan_for(takes)
    return safety_trials(takes, observe(takes, plan)[SHIPPED], plan, errors=ERRORS)


def test_no_mishap_gives_a_wrong_name_or_a_false_stranger_and_strangers_are_reported(safety):
    never = (safety.held_still_unknown, safety.held_still_unknown_one_frame, safety.swaps_named)
    assert [(rate.count, rate.total >= 197) for rate in never] == [(0, True)] * 3
    assert safety.strangers_unknown.total == 660
    assert safety.strangers_unknown.value >= 0.85
    tallies = [tally for by_place in safety.camera_errors.values() for tally in by_place.values()]
    assert [(tally.wrong.count, tally.wrong.total > 300) for tally in tallies] == [(0, True)] * 6
