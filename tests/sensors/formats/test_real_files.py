"""Real frames, saved as other programs save them, show the same face in the same place."""

import numpy as np
import pytest

from depthid.sensors.sources import open_clips
from depthid.vision.face_detector import FaceDetector


def noses(models, source, camera=None):
    detector = FaceDetector(models.vision)
    (clip,) = open_clips(source, camera)
    return [[face.pose.nose for face in detector.search(frame)] for frame in clip.frames()]


@pytest.fixture(scope="module")
def clean(models, cases):
    found = np.array(noses(models, cases / "clean"))
    assert found.shape == (5, 1, 3)
    np.testing.assert_allclose(found[0, 0], (0.007, -0.105, 0.812), atol=0.003)
    return found


@pytest.mark.parametrize(
    "case",
    ["tiff", "stack", "open3d", "ros-yaml", "viewer", "ply/s.ply", "cloud-opengl", "cloud-mm", "cloud-stray-point"],
)
def test_as_clean(models, cases, clean, case, caplog):
    expected = clean[:1] if case in ("viewer", "ply/s.ply") else clean
    limit = 0.001 if case.startswith("cloud") else 0.0003  # a cloud's image is cropped, so other pixels are sampled
    assert np.array(noses(models, cases / case)) == pytest.approx(np.array(expected), abs=limit)
    assert ("millimetres" in caplog.text) == (case in ("open3d", "ros-yaml", "viewer", "cloud-mm"))


def test_a_flag_wins_over_another_sensors_file(models, cases, clean):
    assert np.array(noses(models, cases / "overruled/clip", "openni")) == pytest.approx(np.array(clean), abs=0.002)
