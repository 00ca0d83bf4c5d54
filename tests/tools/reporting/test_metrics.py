import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import f1_score, top_k_accuracy_score

from depthid_tools.reporting.metrics import (
    NO_ANSWER,
    Rate,
    calibration,
    cmc,
    confusion,
    det,
    f1_scores,
    percent,
    ranks,
    threshold_at,
)


@given(st.integers(0, 500), st.integers(1, 500))
def test_a_rates_interval_is_wilsons(count, more):
    rate = Rate.of(count, count + more)
    expected = binomtest(count, count + more).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx((expected.low, expected.high), abs=1e-6)


def test_errors_of_one_person_widen_the_interval_and_spread_errors_do_not():
    people = np.repeat(np.arange(10), 100)
    spread = Rate.over_people(np.arange(1000) % 10 > 0, people)
    bunched = Rate.over_people(people > 0, people)
    assert spread.value == bunched.value == 0.9
    assert bunched.low < 0.6 < spread.low


@pytest.mark.parametrize(("count", "people"), [(0, 11), (1, 11), (20, 50), (0, 368)])
def test_with_one_trial_each_the_interval_is_clopper_and_pearsons(count, people):
    rate, exact = (
        Rate.over_people(np.arange(people) < count, np.arange(people)),
        binomtest(count, people).proportion_ci(),
    )
    assert (rate.low, rate.high) == pytest.approx(tuple(exact), rel=0.06, abs=1e-3)


def test_with_no_error_each_person_counts_once():
    rate = Rate.over_people(np.zeros(1000, bool), np.repeat(np.arange(10), 100))
    assert (rate.count, rate.low, rate.high) == (0, 0, pytest.approx(Rate.from_counts([0] * 10, [1] * 10).high))


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 60)), min_size=1, max_size=15), st.data())
def test_adding_an_error_never_lowers_a_bound(people, data):
    errors, right = np.array(people).T
    one = np.arange(len(people)) == data.draw(st.integers(0, len(people) - 1))
    before = Rate.from_counts(errors, errors + right)
    instead, besides = (Rate.from_counts(errors + one, errors + right + more) for more in (0, one))
    newcomer = Rate.from_counts([*errors, 1], [*(errors + right), 1])
    assert before.low <= before.value <= before.high
    assert instead.low >= before.low
    assert min(instead.high, besides.high, newcomer.high) >= before.high - 1e-12


def test_one_wrong_name_among_many_visits_raises_the_upper_bound():
    assert Rate.from_counts([1] + [0] * 10, [66] * 11).high > Rate.from_counts([0] * 11, [66] * 11).high


@pytest.mark.parametrize(("a", "b"), [(4, 1), (0.02, 0.98)])  # errors that everyone has, and that a few people have
def test_the_interval_over_people_covers_the_truth_at_least_95_times_in_100(a, b):
    random = np.random.default_rng(0)
    rates = [Rate.from_counts(random.binomial(50, random.beta(a, b, 30)), np.full(30, 50)) for _ in range(200)]
    assert np.mean([rate.low <= a / (a + b) <= rate.high for rate in rates]) >= 0.95
    assert np.mean([rate.high - rate.low for rate in rates]) < 0.2


@pytest.mark.parametrize(("scores", "above"), [(9_999, 0), (10_000, 1), (47_520, 4)])
def test_at_most_one_in_ten_thousand_lie_above_the_threshold(scores, above):
    impostor = np.random.default_rng(0).permutation(scores)
    assert (impostor > threshold_at(impostor, 10_000)).sum() == above


def test_no_trials_is_no_rate():
    assert str(Rate.over_people([], [])) == "n/a (no trials)"


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (1, "100%"), (0.5, "50.0%"), (0.9996, "99.960%"), (0.00003, "0.0030%")]
)
def test_a_near_miss_never_reads_as_perfect(share, text):
    assert percent(share) == text


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(NO_ANSWER, 4)), min_size=1))
def test_f1_agrees_with_scikit_learn(pairs):
    truth, answers = np.array(pairs).T
    labels = sorted({*truth, *answers} - {NO_ANSWER})
    expected = [f1_score(truth, answers, labels=labels, average=mean, zero_division=0) for mean in ("micro", "macro")]
    assert f1_scores(confusion(truth, answers, 5)) == pytest.approx(expected)


def test_cmc_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    scores, truth = random.random((200, 6)), random.integers(6, size=200)
    expected = [top_k_accuracy_score(truth, scores, k=k) for k in range(1, 6)]
    assert cmc(ranks(scores, truth), 5) == pytest.approx(expected)


def test_a_tie_and_a_missing_face_are_not_rank_one():
    assert ranks(np.array([[1.0, 1.0], [math.nan, math.nan], [0.0, 1.0]]), [0, 0, 1]).tolist() == [2, math.inf, 1]


def test_det_finds_the_equal_error_of_two_normal_distributions():
    random = np.random.default_rng(0)
    curve = det(random.normal(2, 1, 20_000), random.normal(0, 1, 20_000))
    assert curve.equal_error == pytest.approx(0.1587, abs=0.01)
    assert (curve.false_reject[0], curve.false_accept[-1]) == (0, 0)


def test_calibration_error_tells_honest_confidence_from_boastful():
    random = np.random.default_rng(0)
    chance, people = random.random(20_000), random.integers(50, size=20_000)
    hits = random.random(20_000) < chance
    assert calibration(chance, hits, people)[1] < 0.02
    assert calibration(np.ones(20_000), hits, people)[1] == pytest.approx(0.5, abs=0.02)
