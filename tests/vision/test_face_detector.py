from dataclasses import replace

import numpy as np
import pytest

from depthid.vision.crop import crop
from depthid.vision.face import Reason
from depthid.vision.face_detector import FaceDetector


class CountingDetector(FaceDetector):
    searches = 0

    def search(self, frame, *more):
        self.searches += 1
        return super().search(frame, *more)


def side_by_side(left, right):
    return replace(left, values=np.hstack([left.values, right.values]))


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_sensor_on_its_side_sees_the_same_face(models, frames, faces, rotation):
    [face] = FaceDetector(models.vision, rotation).find(frames["ada"][0].turned(360 - rotation))
    assert face.pose.nose == pytest.approx(faces["ada"][0].pose.nose)


def test_a_newcomer_is_found_beside_a_followed_face(models, frames):
    detector, alone = FaceDetector(models.vision), replace(frames["ben"][0], values=0 * frames["ben"][0].values)
    assert len(detector.find(side_by_side(frames["ada"][0], alone))) == 1
    counts = [len(detector.find(side_by_side(frames["ada"][0], frames["ben"][0]))) for _ in range(9)]
    assert counts[-2:] == [2, 2]


@pytest.mark.parametrize(("still", "delay"), [(60, 0), (61, 0), (200, 0), (201, 1)])
def test_an_unchanged_scene_is_seldom_searched_and_a_changed_one_within_a_frame(models, frames, still, delay):
    detector, rng = CountingDetector(models.vision), np.random.default_rng(0)
    frame = frames["ada"][0]
    for _ in range(still):
        assert not detector.find(replace(frame, values=rng.integers(1495, 1505, frame.values.shape, np.uint16)))
    assert detector.searches < 12
    assert any(detector.find(frame) for _ in range(delay + 1))


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (64, 64), (480, 640)])
@pytest.mark.parametrize("span", [(0, 1), (0, 65536), (300, 900)])
def test_garbage_holds_no_face(models, frames, shape, span):
    detector = FaceDetector(models.vision)
    assert detector.find(frames["ada"][0])
    garbage = replace(frames["ada"][0], values=np.random.default_rng(1).integers(*span, shape).astype(np.uint16))
    assert detector.find(garbage) == []


def test_a_distant_face_is_found_but_too_far(models, frames):
    frame = frames["ada"][0]
    values = np.where(frame.values > 0, frame.values + 1000, 0).astype(np.uint16)
    scale = 1 + 1 / FaceDetector(models.vision).search(frame)[0].pose.nose[2]
    camera = replace(frame.camera, fx=frame.camera.fx * scale, fy=frame.camera.fy * scale)
    far = replace(frame, values=values, camera=camera)
    assert [face.flaw for face in FaceDetector(models.vision).search(far)] == [Reason.TOO_FAR]


def test_a_followed_face_is_verified_every_fourth_frame_and_whenever_it_changes(models, frames):
    verified = []
    vision = replace(models.vision, verifier=lambda inputs: verified.append(1) or models.vision.verifier(inputs) + 5)
    detector, frame = FaceDetector(vision), frames["ada"][0]
    for _ in range(2):
        [face] = detector.find(frame)
    verified.clear()
    assert [len(detector.find(frame)) for _ in range(5)] == [1] * 5
    assert len(verified) == 1
    row = round(frame.camera.cy + frame.camera.fy * face.pose.nose[1] / face.pose.nose[2])
    detector.find(replace(frame, values=frame.values * (np.arange(len(frame.values)) < row)[:, None]))
    assert len(verified) > 1


def test_the_fit_gives_up_on_a_doubtful_start_only_where_there_is_no_face(models, frames, faces):
    shape, frame, pose = models.vision.shape, frames["ada"][0], faces["ada"][0].pose
    cloud = crop(frame, pose)
    scattered = replace(
        cloud, points=cloud.points + np.random.default_rng(0).normal(0, 0.01, cloud.points.shape).astype("f4")
    )
    finished = [shape.fit(each, pose, doubtful=doubt)[2] for each in (cloud, scattered) for doubt in (False, True)]
    assert finished == [True, True, True, False]
