import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from depthid.vision.face import Pose, rotation_of
from depthid_tools.study.shot.preparation import from_crop, from_scene, main_clusters, rigid_icp


def face(step=0.003):
    y, x = np.mgrid[-0.07:0.06:step, -0.06:0.06:step].reshape(2, -1)
    z = 0.025 + 9 * x * x + 3 * y * y - 0.025 * np.exp(-(x * x / 0.012**2 + y * y / 0.025**2))
    return np.column_stack([x, y, z])


TEMPLATE = face(0.002).astype(np.float32)


@settings(max_examples=8)
@given(st.tuples(*[st.floats(-8, 8)] * 3), st.tuples(*[st.floats(-0.006, 0.006)] * 3))
def test_icp_undoes_a_small_motion(angles, shift):
    moved = face() @ rotation_of(*angles).T + shift
    rotation, back = rigid_icp(moved, TEMPLATE, target_mse=0)
    assert np.linalg.norm(moved @ rotation.T + back - face(), axis=1).mean() < 0.002


def test_icp_stops_at_the_target_error_and_rejects_a_far_start():
    assert np.array_equal(rigid_icp(face() + np.array([0, 0, 0.005]), TEMPLATE)[0], np.eye(3))
    assert rigid_icp(face() - [0, 0, 0.015], TEMPLATE)[1][2] > 0.004
    assert rigid_icp(face() - [0, 0, 0.03], TEMPLATE) is None


def test_loose_clusters_go_and_a_small_face_stays():
    earring = face()[:30] - [0, 0, 0.05]
    assert len(main_clusters(np.vstack([face(), earring]))) == len(face())
    assert len(main_clusters(np.vstack([face(0.005), earring]))) == len(face(0.005)) < 1000
    assert len(main_clusters(np.vstack([face(), face() + 1]))) == 2 * len(face())


def test_a_scene_and_a_stored_crop_give_the_same_face_with_normals_towards_the_sensor():
    pose = Pose.from_angles(np.array([0.1, 0, 0.8]), 10, 0, 10)
    wall = face() * [3, 3, 0] + [0, 0, 1.2]
    seen = from_scene(np.vstack([face() @ pose.rotation.T + pose.nose, wall]).astype(np.float32), pose, TEMPLATE)
    stored = from_crop((face() - face().min(axis=0)).astype(np.float32), TEMPLATE)
    for cloud in (seen, stored):
        assert len(cloud.points) > 0.95 * len(face())
        np.testing.assert_allclose(cloud.points.mean(axis=0), face().mean(axis=0) - TEMPLATE.min(axis=0), atol=0.002)
        assert np.mean(cloud.planes[0][:, 2] < 0) > 0.99
    assert from_scene(wall.astype(np.float32), pose, TEMPLATE) is None
