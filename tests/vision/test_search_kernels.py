"""Each kernel of the search against a plain numpy statement of it."""

import numpy as np
import pytest

from depthid.vision import change, nose_forest, pose_regressor
from depthid.vision.face import line_of_sight


@pytest.fixture
def frame(frames):
    return frames["ada"][3]


def probe_table(frame, seeds, probes):
    depth = np.pad(frame.depth(), 400)
    z = frame.depth()[tuple(seeds.T)][:, None]
    scale = np.float32(frame.camera.fx) / z

    rows, columns = (np.floor(seeds[:, [k]].astype(np.float32) + 0.5 + scale * probes[:, 1 - k]) for k in (0, 1))
    seen = depth[rows.astype(int) + 400, columns.astype(int) + 400]
    return np.where(seen == 0, 0.1, np.clip(seen - z, -0.1, 0.1))


def test_seeds_lie_about_two_centimetres_apart_on_whatever_bulges(frame):
    base = int(nose_forest.SEED_SPACING * frame.camera.fx / 2.5)
    z = frame.depth()[::base, ::base]
    i, j = np.indices(z.shape)
    stride = np.maximum(np.floor(nose_forest.SEED_SPACING * frame.camera.fx / base / np.maximum(z, 0.01) + 0.5), 1)
    in_range = (z > nose_forest.NEAREST) & (z < nose_forest.FARTHEST)
    expected = base * np.argwhere(in_range & (i % stride == 0) & (j % stride == 0))
    sides = probe_table(frame, expected, 0.075 * np.array([[-1, 0], [1, 0], [0, -1], [0, 1]]))
    expected = expected[sides.reshape(-1, 2, 2).sum(2).max(1) > 0.035]
    assert len(expected) > 50
    assert np.array_equal(nose_forest.seed_pixels(frame), expected)


def test_a_mask_limits_the_seeds(frame):
    seeds, (rows, columns) = nose_forest.seed_pixels(frame), frame.values.shape
    lower_left = nose_forest.seed_pixels(frame, np.array([[0, 0], [1, 0]], np.uint16))
    assert len(lower_left) > 5
    assert {*map(tuple, seeds[(seeds[:, 0] > rows / 2) & (seeds[:, 1] < columns / 2 - 8)])} <= {*map(tuple, lower_left)}
    assert ((lower_left[:, 0] >= rows // 2) & (lower_left[:, 1] <= columns / 2)).all()


def test_probes(frame):
    seeds, probes = nose_forest.seed_pixels(frame), np.random.default_rng(0).uniform(-0.3, 0.3, (200, 2)).astype("f4")
    features = np.empty((len(seeds), len(probes)), np.float32)
    nose_forest.probe_seeds(frame.values, frame.metres, frame.camera.fx, seeds, probes, features)
    # A probe that falls on the border between two pixels may be rounded either way.
    assert np.mean(np.abs(features - probe_table(frame, seeds, probes)) < 1e-6) > 0.999


def test_forest_votes(frame, models):
    forest, seeds, camera = models.vision.forest, nose_forest.seed_pixels(frame), frame.camera
    sums = []
    for nodes, leaves in zip(forest.nodes, forest.leaves, strict=True):
        higher, at = probe_table(frame, seeds, nodes[:, :2]) > nodes[:, 2], np.zeros(len(seeds), int)
        for _ in range(nose_forest.LEVELS):
            at = 2 * at + 1 + higher[np.arange(len(seeds)), at]
        sums.append(leaves[at - len(nodes)])
    sums = np.cumsum(sums, 0)
    kept = (sums[..., 3] >= nose_forest._HOPELESS_ODDS).all(0) & (sums[-1, :, 3] >= nose_forest._LEAST_ODDS)
    z = frame.depth()[tuple(seeds.T)]
    points = np.column_stack([(seeds[:, 1] - camera.cx) * z / camera.fx, (seeds[:, 0] - camera.cy) * z / camera.fy, z])
    expected = np.column_stack([points + sums[-1, :, :3], 1 / (1 + np.exp(-sums[-1, :, 3]))])[kept]

    votes = np.empty((len(seeds), 4), np.float32)
    intrinsics = camera.fx, camera.fy, camera.cx, camera.cy
    tables = forest.nodes, forest.leaves
    count = nose_forest.forest_votes(frame.values, frame.metres, *intrinsics, seeds, *tables, votes)
    assert count == len(expected) > 1
    assert votes[:count] == pytest.approx(expected, abs=2e-3)


def test_votes_cluster_round_the_strongest():
    votes = np.array([[0.04, 0, 1, 0.3], [0.5, 0, 1, 0.6], [0.02, 0, 1, 0.4], [0, 0, 1, 0.8]], np.float32)
    noses = np.empty((8, 3))
    assert nose_forest.cluster_votes(votes, noses) == 3
    assert noses[:3, 0] == pytest.approx([np.average([0, 0.02], weights=[0.8**2, 0.4**2]), 0.5, 0.04])


def test_patches(frame, faces):
    place, camera = faces["ada"][3].pose.nose + np.array([0.01, -0.01, 0.02]), frame.camera
    b, a = (np.indices((pose_regressor.SIDE,) * 2) - (pose_regressor.SIDE - 1) / 2) * pose_regressor.STEP
    x, y, z = np.moveaxis(place + np.stack([a, b, 0 * a], -1) @ line_of_sight(place).T, -1, 0)
    rows, columns = np.rint(camera.fy * y / z + camera.cy), np.rint(camera.fx * x / z + camera.cx)
    depth = frame.depth()[rows.astype(int), columns.astype(int)]
    heights = np.where(depth > 0, np.linalg.norm(place) * (depth / z - 1), np.inf)
    centre = heights[10:14, 10:14][np.abs(heights[10:14, 10:14]) < 0.08].mean()
    h = np.clip(heights - centre, -0.08, 0.08)
    bumps = np.clip((h[1:-1, 1:-1] - (h[:-2, 1:-1] + h[2:, 1:-1] + h[1:-1, :-2] + h[1:-1, 2:]) / 4) / 0.004, -1, 1)
    coarse = h.reshape(12, 2, 12, 2).mean((1, 3)) / 0.04 - 1

    inputs, settled = pose_regressor.patches(frame, place[None])
    assert inputs[0] == pytest.approx(np.concatenate([bumps.ravel(), coarse.ravel()]), abs=1e-3)
    assert np.linalg.norm(settled[0]) == pytest.approx(np.linalg.norm(place) + centre)


def test_likely_places_point_to_their_noses_likeliest_first():
    rng = np.random.default_rng(0)
    outputs, places = rng.normal(0, 1, (6, 7)).astype(np.float32), rng.uniform(0.3, 1, (6, 3))
    likely = [p for p in np.argsort(-outputs[:, 0]) if outputs[p, 0] > -0.6]
    order, noses = np.empty(6, np.int32), np.empty((6, 3))
    assert 1 < pose_regressor.point_to_noses(outputs, places, -0.6, order, noses) == len(likely) < 6
    assert order[: len(likely)].tolist() == likely
    expected = [places[p] + line_of_sight(places[p]) @ outputs[p, 1:4] * pose_regressor.SHIFT_UNIT for p in likely]
    assert noses[: len(likely)] == pytest.approx(np.array(expected))


def test_changed_blocks(frame, frames):
    reference = np.ascontiguousarray(frames["ben"][0].depth()[::9, ::9])
    z, latest = frame.depth()[::9, ::9], np.empty_like(reference)
    moved = (z > 0) & (z < 2) & (np.abs(z - reference) > 0.02 * z)
    expected = (moved[1:, 1:] & moved[:-1, 1:] & moved[1:, :-1] & moved[:-1, :-1]).sum()
    assert change.changed_blocks(frame.values, frame.metres, 9, 2.0, reference, latest) == expected > 0
    assert np.array_equal(latest, z)
