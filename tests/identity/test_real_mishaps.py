"""Real faces under a cap, at the image's edge, held still, and through a wrong camera file."""

from dataclasses import replace

import numpy as np
import pytest

from depthid.identity.pipeline import Recogniser
from depthid.sensors.sources import open_clips
from depthid.vision.face import Reason
from depthid.vision.face_detector import FaceDetector
from depthid_tools.evaluate.safety import Miscalibration
from depthid_tools.harness.subjects import enrolled, roster_of

EVERYONE = [f"p{number:02}" for number in range(1, 12)]


@pytest.fixture(scope="module")
def poses(shared):
    return {
        person.name: [list(clip.frames()) for clip in open_clips(person)]
        for person in sorted((shared / "data/faces").glob("p*"))
    }


def sightings_of(models, roster, frames):
    pipeline = Recogniser(models, roster)
    return [s for number, frame in enumerate(frames) for s in pipeline.observe(replace(frame, time=number / 30))]


def home_of(models, poses, name):
    return roster_of({name: enrolled(poses[name][3:6], models)})


@pytest.mark.parametrize("case", ["held-still", "cap"])
def test_a_member_who_keeps_still_or_wears_a_cap_is_no_stranger(models, poses, cases, case):
    sightings = sightings_of(models, home_of(models, poses, "p02"), open_clips(cases / case)[0].frames())
    assert len(sightings) > 80
    assert not any(sighting.stranger for sighting in sightings)
    assert case != "cap" or all(s.person or s.reason is Reason.TOO_COVERED for s in sightings)


def test_one_frame_of_a_member_names_no_stranger_after_it(models, poses, cases):
    sightings = sightings_of(models, home_of(models, poses, "p07"), open_clips(cases / "swapped")[0].frames())
    assert [sighting.person for sighting in sightings] == [None] * 7


def test_a_member_at_the_images_edge_is_no_stranger(models, poses):
    detector, seen, strangers = FaceDetector(models.vision), 0, []
    for name, own in poses.items():
        roster, frame = home_of(models, poses, name), own[1][2]
        x, y, z = detector.search(frame)[0].pose.nose
        camera = frame.camera
        for margin_m in (0.01, 0.025, 0.04):
            column = round(camera.cx + camera.fx * (x + margin_m) / z)
            row = round(camera.cy + camera.fy * (y + margin_m) / z)
            for values in (frame.values[:, :column], frame.values[:row]):
                sightings = sightings_of(models, roster, [replace(frame, values=np.ascontiguousarray(values))] * 12)
                seen += bool(sightings)
                strangers += [name] * any(sighting.stranger for sighting in sightings)
    assert seen > 25  # of 66; in the others too little of the face is left to find it
    assert strangers == []


@pytest.mark.parametrize(
    ("error", "refused"),
    [
        (Miscalibration(focal=0.7), EVERYONE),
        (Miscalibration(focal=525 / 365), EVERYONE),
        (Miscalibration(), []),
        (Miscalibration(unit=0.85), []),  # a child of about five
    ],
)
def test_a_face_that_no_person_has_enrols_nobody_and_a_childs_passes(models, poses, error, refused):
    assert [name for name, own in poses.items() if not enrolled(map(error.applied, own[3:6]), models)] == refused
