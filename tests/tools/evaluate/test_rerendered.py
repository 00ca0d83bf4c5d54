"""Real people's faces through a simulated Kinect v1, whose blur makes strangers more alike than they were recorded."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from depthid.sensors.frame import FRAME_INTERVAL
from depthid.sensors.sources import open_clips
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.simulator.mesh import sheet
from depthid_tools.datasets.simulator.sensor import SimulatedSensor
from depthid_tools.harness.subjects import enrolled, matcher_of, nearest_face
from depthid_tools.harness.visits import Tally, play, trace

SENSOR = SimulatedSensor.draw(np.random.default_rng(1), "structured-light")


def heads(clip, detector):
    """Each frame's surface, with its nose at the origin."""
    for frame in clip.frames():
        if face := nearest_face(frame, detector):
            z, camera = frame.depth(), frame.camera
            row, column = np.indices(z.shape)
            mesh = sheet(np.stack([(column - camera.cx) * z / camera.fx, (row - camera.cy) * z / camera.fy, z], -1))
            corners = mesh.vertices[mesh.triangles, 2]
            whole = (corners.min(1) > 0) & (np.ptp(corners, axis=1) < 0.025)
            yield replace(mesh, triangles=mesh.triangles[whole]).moved(np.eye(3), -face.pose.nose)


def rerender(meshes, distance, repeats, rng):
    for number, (mesh, _) in enumerate(product(meshes, range(repeats))):
        nose = rng.normal([0, 0, distance], 0.004)
        yield SENSOR.around(nose).capture([mesh.moved(np.eye(3), nose)], rng, number * FRAME_INTERVAL)


@pytest.mark.parametrize(("distance", "least_named"), [(0.9, 0.95), (1.15, 0.8)])
def test_no_real_stranger_is_named(shared, models, distance, least_named):
    detector, rng, matchers, visits = FaceDetector(models.vision), np.random.default_rng(0), {}, []
    for person in sorted((shared / "data/faces").glob("p*")):
        poses = [heads(clip, detector) for clip in open_clips(person)]
        views = enrolled([rerender(pose, 0.8, 1, rng) for pose in poses[3:6]], models)
        matchers[person.name] = matcher_of({person.name: views})
        visits += [(person.name, trace(rerender(pose, distance, 5, rng), models)) for pose in poses[:3] + poses[6:]]
    pairs = product(matchers.items(), visits)
    tally = Tally.of(play("", who, visit, matcher, member=who == home) for (home, matcher), (who, visit) in pairs)
    assert (tally.wrong.count, tally.wrong.total) == (0, 726)
    assert tally.ever_named.value >= least_named
