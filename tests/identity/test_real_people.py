"""What the evaluation's protocols do not try on real faces: one person taking another's place."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from depthid.errors import DepthidError
from depthid.identity.enrolment.collect import ViewCollector
from depthid.identity.enrolment.enrol import enrol
from depthid.identity.people import Roster
from depthid.identity.pipeline import Recogniser
from depthid.sensors.sources import open_clips
from depthid.vision.face import Pose
from depthid.vision.face_detector import FaceDetector


@pytest.fixture(scope="module")
def real(shared, models):
    """By person and pose, each face moved to one and the same place."""
    detector, place = FaceDetector(models.vision), np.array([0, 0, 0.8])
    return {
        person.name: [
            [
                replace(face, pose=Pose(face.pose.rotation, place))
                for frame in clip.frames()
                for face in detector.search(frame)
            ]
            for clip in open_clips(person)
        ]
        for person in sorted((shared / "data/faces").glob("p*"))
    }


def views_of(models, *poses):
    collector = ViewCollector(models)
    for face in (face for pose in poses for face in pose):
        collector.add([face])
    return collector.views()


def test_a_name_never_passes_to_whoever_steps_into_the_same_place(models, real):
    rosters = {
        name: Roster.of([enrol(models, [], name, views_of(models, *poses[3:6]))]) for name, poses in real.items()
    }
    named_before, passed_on = [], []
    for member, stranger in permutations(real, 2):
        pipeline, stay = Recogniser(models, rosters[member]), real[member][1] * 2
        names = [
            pipeline.recognise([face], number / 30)[0].person
            for number, face in enumerate(stay + real[stranger][1][::-1] * 2 + real[stranger][7])
        ]
        named_before.append(names[len(stay) - 1] is not None)
        passed_on += [(member, stranger)] * any(names[len(stay) :])
    assert np.mean(named_before) > 0.9
    assert passed_on == []


@pytest.mark.parametrize(("stranger", "pose", "frames"), [("p01", 7, 6), ("p04", 8, 6), ("p04", 8, 13), ("p11", 6, 13)])
def test_a_surface_fused_from_two_people_earns_no_name(models, real, stranger, pose, frames):
    """These strangers continue p02's track just well enough not to end it."""
    pipeline = Recogniser(models, Roster.of([enrol(models, [], "p02", views_of(models, *real["p02"][3:6]))]))
    faces = (real["p02"][pose] * 3)[:frames] + real[stranger][pose]
    names = [pipeline.recognise([face], number / 30)[0].person for number, face in enumerate(faces)]
    assert any(names[:frames])
    assert not any(names[frames:])


def test_two_real_people_in_turn_are_never_one_entry(models, real):
    for first, second in permutations(real, 2):
        if first < second:
            with pytest.raises(DepthidError, match="more than one person"):
                views_of(models, real[first][4], real[second][4])
