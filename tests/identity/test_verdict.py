"""Each rule of the state machine, on made-up scores for two members."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.identity.verdict import CLEARLY_UNLIKE_SCORE, UNLIKE_SCORE, Scores, TrackEvidence, TrackState, posterior

UNDECIDED, NAMED, LOOK_ALIKES, STRANGER = TrackState


def frame(single, fused=None, *, other=-20.0, continuity=25.0, unlike=UNLIKE_SCORE, flawed=False):
    return Scores(
        np.array([single, other], np.float32),
        None if flawed else np.array([single if fused is None else fused, other], np.float32),
        continuity,
        None if unlike is None else np.full(2, unlike, np.float32),
    )


def states(*frames, evidence=None):
    evidence = evidence or TrackEvidence()
    return [evidence.update(scores) or evidence.state for scores in frames]


def test_a_name_takes_two_frames_however_high_the_first_scores():
    assert states(frame(40), frame(40)) == [UNDECIDED, NAMED]


def test_the_threshold_is_higher_in_the_first_frames():
    assert states(*[frame(10.7)] * 6) == [UNDECIDED] * 4 + [NAMED] * 2


def test_noisy_frames_earn_a_name_through_their_fused_surface():
    assert states(frame(7), frame(7, 11), frame(7, 16))[-1] is NAMED


def test_a_frame_that_does_not_support_the_name_cannot_earn_it():
    assert set(states(*[frame(1.5, 20)] * 10)) == {UNDECIDED}


def test_a_name_stays_a_little_below_the_threshold_and_no_further():
    assert states(*[frame(20)] * 9, *[frame(8.7)] * 3, frame(7.5))[-4:] == [NAMED] * 3 + [UNDECIDED]


@pytest.mark.parametrize("flawed", [False, True])
def test_one_frame_of_another_face_ends_a_name(flawed):
    assert states(frame(20), frame(20), frame(8, 19, continuity=5, flawed=flawed))[1:] == [NAMED, UNDECIDED]


def test_a_members_frame_in_the_fused_surface_names_nobody_else():
    assert set(states(frame(22), frame(7, 17, continuity=6), *[frame(7, 14)] * 8)) == {UNDECIDED}


def test_what_fusion_gained_for_a_member_does_not_pass_to_the_next_face():
    after = states(*[frame(22, 33)] * 12, *[frame(6, 33, continuity=8)] * 3)[12:]
    assert set(after) == {UNDECIDED}


def test_two_members_who_score_alike_name_neither():
    assert states(*[frame(30, other=23.5)] * 4)[-1] is LOOK_ALIKES
    assert states(*[frame(30, other=20)] * 4)[-1] is NAMED


def test_the_threshold_rises_for_someone_who_lingers():
    assert states(*[frame(6)] * 600, *[frame(11.5)] * 9)[-1] is UNDECIDED
    assert states(*[frame(6)] * 20, *[frame(11.5)] * 9)[-1] is NAMED


def test_a_stranger_takes_five_frames_that_are_unlike_every_member():
    assert states(*[frame(1)] * 6) == [UNDECIDED] * 4 + [STRANGER] * 2


@pytest.mark.parametrize(
    "doubtful",
    [frame(4), frame(11), frame(-9, other=4), frame(-2, unlike=CLEARLY_UNLIKE_SCORE), frame(-9, unlike=None)],
)
def test_time_alone_never_makes_a_stranger(doubtful):
    assert STRANGER not in states(*[doubtful] * 900)


def test_one_frame_like_a_member_ends_the_verdict_of_stranger():
    assert states(*[frame(-5)] * 9, frame(15, -3, continuity=3))[-2:] == [STRANGER, UNDECIDED]


def test_only_a_named_track_that_plainly_goes_on_is_spared_and_not_for_ever():
    evidence = TrackEvidence()
    assert not evidence.may_skip(30)
    states(frame(20), frame(20), evidence=evidence)
    assert not evidence.may_skip(12)
    assert [evidence.may_skip(30) for _ in range(9)] == [True] * 7 + [False, True]


def test_the_same_score_counts_for_less_among_more_people():
    few, many = (posterior(np.array([12.0, *[-20.0] * (size - 1)], np.float32))[1] for size in (10, 1000))
    assert few - many == pytest.approx(math.log(100), abs=0.5)


scores = st.floats(-15, 30)


@given(st.lists(st.tuples(scores, scores, scores, st.floats(0, 30)), max_size=40))
def test_every_verdict_is_borne_out_by_its_own_frame(story):
    evidence = TrackEvidence()
    for single, fused, other, continuity in story:
        evidence.update(frame(single, fused, other=other, continuity=continuity))
        if evidence.state is NAMED:
            assert (single, other)[evidence.candidate] == pytest.approx(max(single, other), abs=1e-4)
            assert max(single, other) > 2
            assert evidence.confidence > 0.98
        if evidence.state is STRANGER:
            assert max(single, fused, other) < 5
            assert evidence.confidence < 0.5
