import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.vision.face import Pose, line_of_sight

angles = st.floats(-70, 70)
places = st.tuples(st.floats(-0.6, 0.6), st.floats(-0.6, 0.6), st.floats(0.4, 2)).map(np.array)


@given(places, angles, angles, angles)
def test_angles_come_back_anywhere_in_the_image(nose, yaw, pitch, roll):
    pose = Pose.from_angles(nose, yaw, pitch, roll)
    assert pose.angles() == pytest.approx((yaw, pitch, roll), abs=1e-6)
    assert np.cos(np.radians(pose.turn)) == pytest.approx(np.cos(np.radians(yaw)) * np.cos(np.radians(pitch)))


@given(places)
def test_line_of_sight_is_a_rotation_on_to_the_point(point):
    rotation = line_of_sight(point)
    assert rotation @ rotation.T == pytest.approx(np.eye(3))
    assert rotation[:, 2] * np.linalg.norm(point) == pytest.approx(point)


def test_positive_angles_are_right_up_and_clockwise():
    ahead, gaze, crown = np.array([0, 0, 1.0]), np.array([0, 0, -1]), np.array([0, -1, 0])
    assert (Pose.from_angles(ahead, 30, 0, 0).rotation @ gaze)[0] > 0
    assert (Pose.from_angles(ahead, 0, 30, 0).rotation @ gaze)[1] < 0
    assert (Pose.from_angles(ahead, 0, 0, 30).rotation @ crown)[0] > 0
