from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.sensors.frame import Intrinsics
from depthid.vision.face import rotation_of
from depthid_tools.datasets.simulator.mesh import Material, capsule, rasterise, sheet, superellipsoid
from depthid_tools.datasets.simulator.sensor import KINDS, SimulatedSensor

CAMERA = Intrinsics(100, 100, 15.5, 15.5)


def wall(z, turn=(0, 0, 0), half=0.5):
    corners = [[[x, y, 0] for x in (-half, half)] for y in (-half, half)]
    return sheet(corners).moved(rotation_of(*turn), [0, 0, z])


def device(kind):
    return SimulatedSensor.draw(np.random.default_rng(0), kind).around(np.array([0, 0, 1.0]))


@given(st.floats(0.8, 3), st.tuples(*[st.floats(-25, 25)] * 2, st.just(0)))
def test_a_plane_is_drawn_where_the_rays_meet_it(z, turn):
    rays = np.stack([*(np.indices((32, 32))[::-1] - 15.5) / 100, np.ones((32, 32))], -1)
    normal = rotation_of(*turn)[:, 2]
    depth, _ = rasterise([wall(z, turn, z / 3)], CAMERA, (32, 32))
    assert depth == pytest.approx(z * normal[2] / (rays @ normal), rel=1e-4)


def test_the_nearest_surface_wins_in_any_order():
    ball = superellipsoid([0, 0, 1], [0.1] * 3, detail=60).made_of(Material.HAIR)
    for meshes in ([ball, wall(2)], [wall(2), ball]):
        depth, materials = rasterise(meshes, CAMERA, (32, 32))
        assert (depth[16, 16], depth[0, 0]) == pytest.approx((0.9, 2), abs=0.002)
        assert (materials[16, 16], materials[0, 0]) == (Material.HAIR, Material.PLAIN)


@given(st.tuples(*[st.floats(-1, 1)] * 3).filter(lambda end: np.linalg.norm(end) > 0.01))
def test_a_capsule_keeps_its_radius_from_its_axis(end):
    vertices, end = capsule([0, 0, 0], end, 0.05).vertices, np.array(end)
    along = np.clip(vertices @ end / (end @ end), 0, 1)
    assert np.linalg.norm(vertices - along[:, None] * end, axis=1) == pytest.approx(0.05, abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_noise_is_millimetres_and_grows_with_range(kind):
    near, far = (device(kind).capture([wall(z)], np.random.default_rng(1)).depth() - z for z in (0.7, 1.5))
    assert 0.0002 < np.sqrt(np.mean(near**2)) < np.sqrt(np.mean(far**2)) < 0.02


def test_only_sensors_with_a_baseline_cast_shadows():
    scene = [wall(0.7, half=0.05), wall(2, half=2)]
    holes = [np.mean(device(kind).capture(scene, np.random.default_rng(1)).values == 0) for kind in KINDS]
    assert min(holes[0], holes[2]) > 3 * holes[1]


def test_calibration_error_changes_what_frames_claim():
    sensor = replace(device("time-of-flight"), focal_error=1.02, depth_error=0.98)
    frame = sensor.capture([wall(1)], np.random.default_rng(1))
    assert frame.camera.fx == pytest.approx(1.02 * sensor.camera.fx)
    assert frame.depth().mean() == pytest.approx(0.98, abs=0.002)
