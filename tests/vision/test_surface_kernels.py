"""Each kernel from crop to descriptor against a plain numpy statement of it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from depthid.vision import crop, describe, grid, register, resample
from depthid.vision.face import Pose, rotation_of
from depthid.vision.height_map import height_map_of
from depthid.vision.verify import verifier_inputs


@pytest.fixture
def face(faces):
    return faces["ben"][5]


@pytest.fixture
def cloud(frames, face):
    return crop.crop(frames["ben"][5], face.pose)


def bilinear(heights, x, y):
    """Height and slopes; beyond the grid, its outermost cells go on."""
    u, v = (x - grid.COARSE_LEFT) / grid.COARSE_SPACING, (y - grid.COARSE_TOP) / grid.COARSE_SPACING
    j, i = u.clip(0, grid.COARSE_COLUMNS - 2).astype(int), v.clip(0, grid.COARSE_ROWS - 2).astype(int)

    def at(u, v):
        return sum(heights[i + a, j + b] * (v if a else 1 - v) * (u if b else 1 - u) for a in (0, 1) for b in (0, 1))

    u, v = u - j, v - i
    return at(u, v), (at(1, v) - at(0, v)) / grid.COARSE_SPACING, (at(u, 1) - at(u, 0)) / grid.COARSE_SPACING


def tent(position, bins):
    return np.maximum(1 - np.abs(position[:, None] - np.arange(bins)), 0)


def test_crop(frames, face, monkeypatch):
    monkeypatch.setattr(crop, "_FINEST", 0)
    frame, centre = frames["ben"][5], face.pose.nose + face.pose.rotation @ [0, -0.008, 0.035]
    camera, z = frame.camera, frame.depth()
    rows, columns = np.indices(z.shape)
    points = np.stack([(columns - camera.cx) * z / camera.fx, (rows - camera.cy) * z / camera.fy, z], -1)
    step = np.max([np.abs(np.roll(z, shift, axis) - z) for shift in (-1, 1) for axis in (0, 1)], axis=0)
    kept = (np.linalg.norm(points - centre, axis=-1) <= crop.RADIUS) & (step < 0.004 + 6 * centre[2] / camera.fx)
    found = crop.crop(frame, face.pose).points
    assert len(found) > 5000
    assert found == pytest.approx(points[kept], abs=1e-6)


def test_fit(cloud, face, models):
    model, start = models.vision.shape, Pose(face.pose.rotation @ rotation_of(6, -5, 4), face.pose.nose + 0.004)
    rotation, nose, fitted = start.rotation.copy(), start.nose.copy(), np.empty_like(model.mean)
    iterations = register.fit_face(
        cloud.points,
        cloud.spacing,
        model.by_cell,
        model.trust,
        0,
        False,
        rotation,
        nose,
        np.zeros(register.MODES),
        fitted,
    )

    modes = np.moveaxis(model.modes, 0, -1)
    turn, origin, shape = start.rotation, start.nose, np.zeros(register.MODES)
    for iteration in range(iterations):
        every = -(-len(cloud.points) // register._FIT_POINTS) * (2 if iteration < 3 else 1)
        share = min(1, every * cloud.spacing**2 / register._INDEPENDENT_AREA)
        q = (cloud.points[::every] - origin) @ turn
        cells = np.floor((q[:, 1::-1] - [grid.COARSE_TOP, grid.COARSE_LEFT]) / grid.COARSE_SPACING + 0.5).astype(int)
        inside = ((cells >= 0) & (cells < model.mean.shape)).all(1)
        q, cells = q[inside], tuple(cells[inside].T)
        height, slope_x, slope_y = bilinear(model.mean + modes @ shape, q[:, 0], q[:, 1])
        normals = np.column_stack([-slope_x, -slope_y, np.ones(len(q))])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        distance = (q[:, 2] - height) * normals[:, 2]
        in_front = (distance < 0) & (iteration > 1)
        tolerance = register._TOLERANCES[min(iteration, 3)] * np.where(in_front, register._IN_FRONT, 1)
        weights = share * model.trust[cells] / (1 + (distance / tolerance) ** 2) ** 2
        jacobian = np.hstack([np.cross(q, normals), normals, -normals[:, 2:] * modes[cells]])
        normal = jacobian.T * weights @ jacobian
        normal += np.diag(1 + register._DAMPING * normal.diagonal() * (np.arange(len(normal)) < 6))
        step = np.linalg.solve(normal, -jacobian.T @ (weights * distance) - np.pad(shape, (6, 0)))
        turn = turn @ Rotation.from_rotvec(step[:3]).as_matrix().T
        origin, shape = origin - turn @ step[3:6], shape + step[6:]
    assert rotation == pytest.approx(turn, abs=1e-3)
    assert nose == pytest.approx(origin, abs=1e-4)
    assert fitted == pytest.approx(model.mean + modes @ shape, abs=3e-4)


@settings(max_examples=15)
@given(st.tuples(*[st.floats(-8, 8)] * 3), st.tuples(*[st.floats(-0.005, 0.005)] * 3))
def test_the_fit_ends_in_one_place_from_any_near_start(frames, faces, models, turn, shift):
    settled = faces["cy"][2].pose
    start = Pose(settled.rotation @ rotation_of(*turn), settled.nose + shift)
    pose, _, _ = models.vision.shape.register(crop.crop(frames["cy"][2], start), start)
    assert pose.nose == pytest.approx(settled.nose, abs=0.002)
    assert pose.angles() == pytest.approx(settled.angles(), abs=2)


def test_resample(cloud, face):
    x, y, z = ((cloud.points - face.pose.nose) @ face.pose.rotation).T
    below, slope_x, slope_y = bilinear(face.fitted, x, y)
    u, v = (x - grid.LEFT) / grid.SPACING + 1, (y - grid.TOP) / grid.SPACING + 1
    kept = (u >= 0) & (u < grid.COLUMNS + 1) & (v >= 0) & (v < grid.ROWS + 1)
    kept &= np.abs(z - below) <= resample.FOREIGN_M * np.minimum(np.hypot(1, np.hypot(slope_x, slope_y)), 2)
    across, down = tent(u[kept], grid.COLUMNS + 2), tent(v[kept], grid.ROWS + 2)
    departures, weights = (
        ndimage.convolve(down.T * values @ across, np.outer([1, 2, 1], [1, 2, 1]))[1:-1, 1:-1]
        for values in ((z - below)[kept], 1)
    )
    full = 16 * (grid.SPACING / cloud.spacing) ** 2
    expected = departures / (weights + 0.02 * full) + bilinear(face.fitted, *grid.cell_centres()[::-1])[0]

    height, mask = np.empty((2, grid.ROWS, grid.COLUMNS), np.float32)
    resample.resample(cloud.points, cloud.spacing, face.pose.rotation, face.pose.nose, face.fitted, height, mask)
    assert height == pytest.approx(expected, abs=2e-5)
    assert np.mean(mask == (weights > 0.12 * full)) > 0.999


def test_height_map_and_verifier_inputs(face, models):
    def halved(image):
        return image.reshape(len(image) // 2, 2, -1, 2).mean((1, 3))

    shape, z, cover = models.vision.shape, halved(face.surface.height), halved(face.surface.mask)
    height_map = height_map_of(face.surface, face.fitted)
    assert height_map == pytest.approx(np.stack([z, cover, face.fitted]), abs=1e-7)
    from_mean, from_fit = np.clip((z - shape.mean) / 0.005, -3, 3), np.clip((z - face.fitted) / 0.002, -2, 2)
    layers = cover - 1, cover * from_mean, cover * from_fit
    inputs, share = verifier_inputs(height_map, shape)
    assert inputs == pytest.approx(np.ravel([halved(layer) for layer in layers]), abs=1e-4)
    assert share == pytest.approx(np.average(cover, weights=shape.trust), abs=1e-5)


def test_descriptors(face):
    height_map = height_map_of(face.surface, face.fitted)
    own, mirrored = 0.65 * (height_map[1] + 0.01), 0.35 * (height_map[1, :, ::-1] + 0.01)
    z = (own * height_map[0] + mirrored * height_map[0, :, ::-1]) / (own + mirrored)
    y, x = grid.cell_centres(coarse=True)
    cosine = 1 / np.hypot(1, np.hypot(*np.gradient(z, grid.COARSE_SPACING)))
    descriptors, qualities = describe.describe(height_map)

    for region in range(3, 28):  # those that lie wholly inside the grid
        dx, dy = x - describe.KEYPOINTS[region, 0], y - describe.KEYPOINTS[region, 1]
        distance = np.hypot(dx, dy)
        near = distance <= describe.RADIUS
        sectors = tent((np.arctan2(dy, dx)[near] / (np.pi / 4) - 0.5) % 8, 9)
        sectors[:, 0] += sectors[:, 8]
        shells = tent(np.clip(2 * distance[near] / describe.RADIUS - 0.5, 0, 1), 2)
        elevations = tent(np.clip(0.5 + (z[near] - z[distance < 0.003].mean()) / 0.008, 0, 1), 2)
        histogram = np.einsum("na,nb,nc,nd->abcd", sectors[:, :8], shells, elevations, tent(cosine[near] * 9.999, 11))
        shot, heights = np.split(descriptors[region], [describe.SHOT_LENGTH])
        assert shot == pytest.approx(np.sqrt(histogram.ravel() / near.sum()), abs=1e-3)
        assert np.sort(heights) == pytest.approx(np.sort(z[near] - z[near].mean()) / 0.1, abs=1e-5)
        departure = 1000 * np.abs(height_map[0] - height_map[2]) * cosine
        expected = height_map[1][near].mean(), departure[near].sum() / (height_map[1][near].sum() + 1)
        assert qualities[region, :2] == pytest.approx(expected, rel=1e-3)
