import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from depthid_tools.reporting.metrics import NO_ANSWER
from depthid_tools.study.shot.experts import Classifier, Votes
from depthid_tools.study.shot.features import Features
from depthid_tools.study.shot.networks import PRODUCT, STACKED, WEIGHTING, OnlineNetwork, online, transferred
from depthid_tools.study.shot.regions import Regions, unique_hits
from depthid_tools.study.shot.svm import SvmCrossValidator, swarm

PEOPLE, FRAMES, PARTS = 3, np.arange(18), 4
TRUTH = FRAMES % PEOPLE


def faces(noise=0.3, length=12):
    """Every frame shows the same few parts, each a little different from person to person."""
    random = np.random.default_rng(0)
    frames, part = FRAMES.repeat(PARTS), np.tile(np.arange(PARTS), len(FRAMES))
    looks = 6 * random.normal(size=(PARTS, length)) + random.normal(size=(PEOPLE, PARTS, length))
    vectors = looks[TRUTH[frames], part] + noise * random.normal(size=(len(frames), length))
    positions = np.vstack([np.eye(3), np.ones(3)])[part] + 0.01 * random.normal(size=(len(frames), 3))
    return Features(positions.astype(np.float32), vectors.astype(np.float32), frames, TRUTH[frames]), part


@pytest.mark.parametrize("metric", ["Euclidean", "correlation", "Hamming"])
@pytest.mark.parametrize("folds", [None, FRAMES // 4])
def test_one_search_equals_scikit_learns_cross_validation(metric, folds):
    features, _ = faces(noise=5, length=4000 if metric == "Hamming" else 12)
    if metric == "Hamming":
        features = Features(features.positions, np.float32(features.vectors > 0), features.frames, features.people)
    knn = KNeighborsClassifier(3, weights=lambda distances: distances**-2, metric=metric.lower(), algorithm="brute")
    groups = features.frames if folds is None else folds[features.frames]
    expected = cross_val_predict(
        knn, features.vectors, features.people, groups=groups, cv=LeaveOneGroupOut(), method="predict_proba"
    )
    found = Classifier(features, PEOPLE, metric).vote(features, folds=folds).posteriors()
    assert np.isclose(found, expected, atol=1e-3).all(axis=1).mean() > (0.85 if metric == "Hamming" else 0.99)  # ties


@pytest.mark.parametrize("method", ["K-means", "SOM"])
@pytest.mark.parametrize("basis", ["position", "features", "both"])
def test_regions_are_the_parts_and_their_experts_name_everyone(method, basis):
    features, part = faces()
    regions = Regions.learn(features, PARTS, 1, method, basis)
    assert adjusted_rand_score(part, regions.assign(features)) == 1
    assert np.array_equal(Classifier(features, PEOPLE, regions=regions).vote(features).sum_rule(FRAMES), TRUTH)


def test_an_expert_sees_only_its_own_region():
    positions, frames = np.eye(3, dtype=np.float32)[[0, 1, 0]], np.arange(3)
    features = Features(positions, np.float32([[9], [1], [0]]), frames, np.array([0, 1, 0]))
    regions = Regions(positions[:2], "position", "Euclidean")
    assert Classifier(features, 2).vote(features).sum_rule(frames)[2] == 1
    assert Classifier(features, 2, regions=regions).vote(features).sum_rule(frames).tolist() == [0, NO_ANSWER, 0]


def test_the_sum_rule_heeds_confidence_and_the_majority_does_not():
    people, distances = np.array([[0, 1], [0, 1], [1, 1]]), np.float32([[1, 1.1], [1, 1.1], [1, 1]])
    votes = Votes(np.array([5, 5, 5]), np.zeros(3, int), people, distances, (1, 2))
    assert votes.sum_rule(np.array([4, 5])).tolist() == [NO_ANSWER, 1]
    assert votes.majority(np.array([4, 5])).tolist() == [NO_ANSWER, 0]


@given(st.integers(0, 10_000), st.integers(1, 9), st.integers(1, 9))
def test_unique_hits_fill_as_many_regions_as_they_can(seed, samples, regions):
    distances = np.random.default_rng(seed).random((samples, regions), np.float32)
    hits = unique_hits(distances)
    assert len(set(hits)) == min(samples, regions)
    row, column = np.unravel_index(distances.argmin(), distances.shape)
    assert hits[row] == column


def test_the_unique_assignments_differ_on_frames_with_more_samples_than_regions():
    positions = np.float32([[0, 0, 0], [0.1, 0, 0], [0.2, 0, 0], [0, 0, 0], [0.1, 0, 0]])
    features = Features(positions, positions, np.array([0, 0, 0, 1, 1]), np.zeros(5, int))
    regions = Regions(np.float32([[0, 0, 0], [1, 0, 0]]), "position", "Euclidean")
    assert regions.assign(features).tolist() == [0, 0, 0, 0, 0]
    assert regions.assign(features, "unique where possible").tolist() == [0, 0, 0, 0, 1]
    assert regions.assign(features, "unique partial").tolist() == [0, 0, 1, 0, 1]


def test_smoothing_spreads_a_bin_and_z_scores_level_them():
    features, _ = faces(length=352)
    np.testing.assert_allclose(features.standardised().vectors.std(axis=0), 1, atol=1e-4)
    spike = Features(features.positions[:1], np.eye(352, dtype=np.float32)[[100]], FRAMES[:1], TRUTH[:1])
    assert np.sqrt(spike.smoothed().vectors[0] @ (np.arange(352) - 100) ** 2) == pytest.approx(3.52, abs=0.01)


def test_the_online_network_steps_down_the_gradient():
    random = np.random.default_rng(0)
    network, example, target = OnlineNetwork(6, 3, random), random.random(6), random.random(3)
    stepped = copy.deepcopy(network)
    stepped.answer_then_learn(example, target, rate=1)
    for layer in ("first", "second"):
        weights = getattr(network, layer)
        nudge, errors = 1e-6 * random.normal(size=weights.shape), []
        for sign in (1, -1):
            setattr(network, layer, weights + sign * nudge)
            errors.append(np.mean((network.answer_then_learn(example, target, rate=0) - target) ** 2))
        setattr(network, layer, weights)
        assert (errors[0] - errors[1]) / 2 == pytest.approx(np.sum((weights - getattr(stepped, layer)) * nudge), 1e-4)


def misled(frames):
    """A third of the experts are always right, and are outvoted by the rest, who agree on someone at random."""
    truth, guess = np.random.default_rng(frames).integers(10, size=(2, frames))
    return np.eye(10)[np.column_stack([truth, guess, guess] * 10)] * 0.8, truth


@pytest.mark.parametrize("rule", [WEIGHTING, PRODUCT, STACKED])
def test_the_networks_learn_which_expert_to_trust(rule):
    support, truth = misled(600)
    assert np.mean(support.sum(axis=1).argmax(axis=1) == truth) < 0.3
    assert np.mean(online(rule, support, truth, 1) == truth) > 0.5
    assert np.mean(transferred(rule, *misled(300), support, 1)[0] == truth) > 0.8


def test_an_online_network_answers_before_it_is_told():
    truth = np.random.default_rng(0).integers(4, size=400)
    assert np.mean(online(STACKED, np.full((400, 3, 4), 0.25), truth, 1) == truth) < 0.35


def test_the_swarm_climbs_beyond_where_it_starts():
    found = swarm(lambda place: -np.sum((place - [0.3, -0.2]) ** 2), np.zeros(2), 0.05, 1, iterations=40)
    np.testing.assert_allclose(found, [0.3, -0.2], atol=0.02)


def test_tuning_finds_machines_that_name_everyone():
    machines = SvmCrossValidator(faces()[0], FRAMES, FRAMES // 9)
    tuned = machines.tune(TRUTH, 1)
    assert tuned.swarm_accuracy >= tuned.grid_accuracy
    assert np.array_equal(machines.answers(tuned.box, tuned.sigma), TRUTH)
    assert not np.array_equal(machines.answers(1e-4, 1e-4), TRUTH)
