import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from depthid_tools.harness.pcl import Pcl
from depthid_tools.study.against_pcl import PclComparison
from depthid_tools.study.clouds.esf import esf
from depthid_tools.study.clouds.neighbours import by_height, within
from depthid_tools.study.clouds.normals import diagonalise, normals_and_curvature
from depthid_tools.study.clouds.occupancy import occupancy
from depthid_tools.study.clouds.pfh import pfh
from depthid_tools.study.clouds.sampling import grid_patches, voxel_centroids
from depthid_tools.study.clouds.shot import shot
from depthid_tools.study.clouds.sift import sift_keypoints

seeds = st.integers(0, 2**32 - 1)


def hills(seed, count=1500):
    x, y = np.random.default_rng(seed).uniform(-0.06, 0.06, (2, count))
    return np.column_stack([x, y, 0.7 + 0.01 * np.sin(70 * x) * np.cos(45 * y + 1) + 2 * x * x]).astype(np.float32)


def test_values_agree_with_the_point_cloud_library(shared):
    found = PclComparison(Pcl.build(shared / "peers"), shared / "peers/face.pcd").agreement()
    assert min(found.normals, found.shot, found.pfh) >= 0.99
    assert found.sift >= 0.9
    assert abs(found.extra_sift) <= 4
    assert 0.5 < found.esf < 2


@given(seeds, st.floats(0.001, 0.2))
def test_radius_search_finds_what_a_tree_does(seed, radius):
    (columns,) = by_height(hills(seed, 200))
    found, centre = np.empty(200, np.int32), hills(seed + 1, 1)[0]
    count = within(columns, centre, radius, found, np.empty(200, np.float32))
    assert found[:count].tolist() == sorted(KDTree(columns.T).query_ball_point(centre, radius))


@given(seeds, st.integers(1, 4))
def test_jacobi_finds_the_eigenvectors_at_any_rank(seed, rank):
    rows = np.random.default_rng(seed).normal(size=(rank, 3))
    matrix, axes = rows.T @ rows, np.empty((3, 3))
    least, most = diagonalise(diagonal := matrix.copy(), axes)
    np.testing.assert_allclose(axes.T * np.diag(diagonal) @ axes, matrix, atol=1e-9)
    np.testing.assert_allclose(np.diag(diagonal)[[least, most]], np.linalg.eigvalsh(matrix)[[0, 2]], atol=1e-9)


@given(seeds)
def test_shot_and_pfh_do_not_change_when_the_cloud_moves(seed):
    points = hills(0)
    normals, keypoints = normals_and_curvature(points)[0], voxel_centroids(points, 0.04)
    turn = Rotation.random(rng=seed).as_matrix().astype(np.float32)
    moved = points @ turn + np.float32(0.1), normals @ turn, keypoints @ turn + np.float32(0.1)
    differences = np.abs(shot(*moved, 0.03)[0] - shot(points, normals, keypoints, 0.03)[0]).max(axis=1)
    assert np.median(differences) < 1e-4  # a point on the edge of a bin can cross it
    assert np.median(np.abs(pfh(*moved, 0.02) - pfh(points, normals, keypoints, 0.02)).max(axis=1)) < 0.05


def test_esf_ignores_size_but_not_shape():
    points = hills(0)
    noise = np.abs(esf(points) - esf(points, seed=1)).sum()
    assert np.abs(esf(points) - esf(4 * points)).sum() < noise / 10
    assert np.abs(esf(points) - esf(points * np.float32([1, 0.5, 1]))).sum() > 4 * noise


def test_sift_finds_a_bump_on_a_plane():
    y, x = np.mgrid[-0.06:0.06:0.002, -0.06:0.06:0.002].reshape(2, -1)
    curvature = 0.1 * np.exp(-((x - 0.021) ** 2 + (y - 0.005) ** 2) / (2 * 0.006**2))
    points = np.column_stack([x, y, np.full_like(x, 0.701)]).astype(np.float32)
    keypoints = sift_keypoints(points, curvature.astype(np.float32))
    assert np.linalg.norm(keypoints - [0.021, 0.005, 0.701], axis=1).min() < 0.004


@given(seeds)
def test_occupancy_is_a_histogram_cut_off_at_one(seed):
    points = hills(seed, 300)
    counts, _ = np.histogramdd((points[1:] - points[0])[:, ::-1], 8, [(-0.03, 0.03)] * 3)
    assert np.array_equal(occupancy(points[1:], points[:1], 0.03)[0], counts.ravel() > 0)


@given(seeds, st.sampled_from([0.02, 0.03, 0.05]))
def test_patches_are_the_fuller_squares_of_the_grid(seed, size):
    points = hills(seed, 400)
    squares = np.floor(points[:, :2] / size)
    counts = np.unique(squares, axis=0, return_counts=True)[1]
    patches = grid_patches(points, size)
    assert sorted(map(len, patches)) == sorted(counts[counts >= counts.mean()])
    assert all(len(np.unique(squares[patch], axis=0)) == 1 for patch in patches)


@pytest.mark.parametrize("points", [[[0, 0, 1]], [[0, 0, 1]] * 9, [[0.001 * i, 0, 1] for i in range(2)]])
def test_too_few_points_give_no_descriptor(points):
    points = np.array(points, np.float32)
    normals, curvature = normals_and_curvature(points)
    assert np.isnan(shot(points, normals, points[:1], 0.06)[0]).all()
    assert np.isnan(pfh(points, normals, points[:1] + 1, 0.02)).all()
    assert np.isnan(esf(points)).all()
    assert not len(sift_keypoints(points, curvature))
