"""Each kernel from code to score against a plain numpy statement of it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.identity import encode, weigh
from depthid.identity.encode import Encoder
from depthid.identity.index import NO_VOTE, UNSEEN, CodeIndex
from depthid.identity.track import Fusion
from depthid.vision.describe import describe
from depthid.vision.height_map import height_map_of


@pytest.fixture(scope="module")
def code_index(models, faces):
    """Eight people of three views each; the first never saw region 5."""
    codes = np.array([Encoder(models).encode(face).codes for own in faces.values() for face in own[:6]])
    codes[:3, 5, 0] = UNSEEN
    return CodeIndex(codes, np.arange(0, 25, 3, dtype=np.int32))


@pytest.fixture
def probe(models, faces):
    probe = Encoder(models).encode(faces["ada"][12])
    probe.codes[9, 0] = UNSEEN
    return probe


def normalised(cohort, distance):
    return (cohort - distance) / (cohort + distance)


def test_projection(models, faces):
    face, projection = faces["ada"][0], models.projection
    descriptors, qualities = describe(height_map_of(face.surface, face.fitted))
    qualities[:, 0] = np.where(np.arange(32) == 7, 0.5, 1)
    exact = np.einsum("rl,rlk,r->rk", descriptors, projection.axes.astype(float), projection.units) + projection.offsets
    exact -= (exact.ravel() @ projection.nuisances.T @ projection.nuisances).reshape(32, 32)
    codes = projection(descriptors, qualities)
    assert np.flatnonzero(codes[:, 0] == UNSEEN).tolist() == [7]
    assert np.abs(np.delete(codes - exact.clip(-127, 127), 7, 0)).max() < 0.51


@given(st.lists(st.integers(1, 5), min_size=1, max_size=6), st.integers(0, 1000))
def test_nearest_views_are_exact(counts, seed):
    rng = np.random.default_rng(seed)
    codes, query = rng.integers(-127, 128, (sum(counts), 32, 32), np.int8), rng.integers(-127, 128, (32, 32), np.int8)
    codes[rng.random(codes.shape[:2]) < 0.3, 0] = UNSEEN
    starts = np.cumsum([0, *counts], dtype=np.int32)
    squared = np.where(codes[..., 0] == UNSEEN, np.inf, ((codes.astype(int) - query) ** 2).sum(-1) + 1)
    distances = CodeIndex(codes, starts).nearest(query)
    distances[distances >= NO_VOTE // 2] = np.inf
    assert np.array_equal(distances, np.minimum.reduceat(squared, starts[:-1]))


def test_conditions(models, faces):
    face = faces["ben"][9]
    (yaw, pitch, _), probe = face.pose.angles(), Encoder(models).encode(face)
    cover, departure, roughness = describe(models.sharpener(height_map_of(face.surface, face.fitted), face.pixel_m))[
        1
    ].T
    seen = cover >= encode.LEAST_COVER
    logs = seen * np.log(models.cohort.nearest(probe.codes) / encode.TYPICAL_DISTANCE)
    own = [2 * cover - 1, seen * np.log(0.1 + departure), seen * np.log(0.1 + 3 * roughness), 2 * logs.mean(0)]
    whole = [own[0].mean(), *(values[seen].mean() for values in own[1:]), abs(yaw) / 25]
    rest = [encode._SIDES * yaw / 25, pitch / 20, face.pixel_m * 1000 - 2]
    expected = np.broadcast_arrays(*own, 3 * (logs.mean(0) - logs.min(0)), seen, *whole, *rest)
    assert probe.conditions == pytest.approx(np.column_stack(expected), abs=1e-4)
    assert probe.cohort == pytest.approx(encode.TYPICAL_DISTANCE * np.exp(logs.mean(0)), rel=1e-4)


def test_the_shape_of_a_vote(code_index, probe):
    distances, level = code_index.nearest(probe.codes), probe.cohort
    codes = code_index.codes[:3]
    views = np.ma.masked_array(codes.astype(float), np.repeat(codes[..., :1] == UNSEEN, 32, 2))
    voted = (probe.codes[:, 0] != UNSEEN) & (distances[0] < NO_VOTE // 2)
    mean = views.mean(0).filled(0)
    gap, scatter = ((probe.codes - 0.9 * mean) ** 2).sum(1), np.sqrt(views.var(0).filled(0).sum(1) / level)
    votes = normalised(level, (distances[0] + gap) / 2)
    nearest, centre, typicality = (3 * normalised(level, each) for each in (distances[0], gap, (mean**2).sum(1)))
    region = np.column_stack([each * voted for each in (votes, nearest, centre, 1, 2 * scatter - 1, typicality)])
    zones, cast = np.bincount(weigh._ZONES, votes * voted) / 2, votes[voted]
    face = [5 * cast.mean(), 8 * cast.std() - 1, *zones, 4 * voted.mean() - 3, 2 * scatter[voted].mean() - 1]
    inputs = weigh.network_inputs(probe, code_index, distances, np.zeros(1, np.int32))[0]
    assert not voted[[5, 9]].any()
    expected = np.hstack([region, np.tile(face, (32, 1)), probe.conditions, weigh.PLACES])
    assert inputs == pytest.approx(expected, abs=2e-3)


def test_sum_rule(models, code_index, probe):
    distances = code_index.nearest(probe.codes)
    equal = (normalised(probe.cohort, distances) * (distances < NO_VOTE // 2) * (probe.codes[:, 0] != UNSEEN)).sum(1)
    shortlist = np.argsort(-equal)[: weigh.SHORTLIST].astype(np.int32)
    inputs = weigh.network_inputs(probe, code_index, distances, shortlist)
    outputs = np.array([models.weighting(rows) for rows in inputs])
    weighed = (np.exp(outputs[..., 0]) * inputs[..., weigh.NORMALISED_SCORE] + outputs[..., 1]).sum(1)
    expected = equal - equal[shortlist[-1]] + weighed.min()
    expected[shortlist] = weighed
    assert weigh.score(models.weighting, probe, code_index) == pytest.approx(expected, abs=1e-3)


def test_fusion_is_a_weighted_mean_that_forgets(faces):
    own, fusion = faces["cy"][:6], Fusion(memory_frames=4)
    height_maps = np.array([height_map_of(face.surface, face.fitted) for face in own])
    for height_map, face in zip(height_maps, own, strict=True):
        fusion.add(height_map, 0, 0, face.pixel_m)
    frame_weights = np.array([(0.002 / face.pixel_m) ** 3 for face in own]) * 0.75 ** np.arange(5, -1, -1)
    weights = frame_weights[:, None, None] * (height_maps[:, 1] + 1e-3)
    for layer in (0, 2):
        assert fusion.height_map[layer] == pytest.approx(np.average(height_maps[:, layer], 0, weights), abs=1e-6)
    assert fusion.height_map[1] == pytest.approx(np.minimum(1, 2 * weights.sum(0) / frame_weights.sum()), abs=1e-5)
