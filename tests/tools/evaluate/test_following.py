import json
from dataclasses import replace

import numpy as np
import pytest

from depthid.cli.main import main
from depthid.identity.people import Roster
from depthid.identity.pipeline import Recogniser
from depthid.sensors.frame import Frame
from depthid.vision.face_detector import FaceDetector
from depthid.vision.heads import HeadModels
from depthid_tools.datasets.reference import Reference, frames_in
from depthid_tools.evaluate.following import check_following, replay
from depthid_tools.evaluate.simulated.following import false_visits, run_scene
from depthid_tools.harness.subjects import enrolled, roster_of


@pytest.fixture(scope="module")
def real(shared, models):
    return {key: result for key, (_, result, _) in check_following(Reference(shared / "data"), models).items()}


def test_someone_who_turns_full_circle_arrives_once(real):
    assert (real["turn_events"], real["turn_one"].value) == ("identified, left", 1)


def test_two_people_in_a_room_are_two_and_furniture_is_nobody(real):
    assert real["room_two"].value >= 0.9
    assert (real["room_most"], real["no_faces"].count) == (2, 0)


def test_a_hand_does_not_break_a_visit(real):
    assert (real["desk_visits"], real["desk_one"].value) == ("named", 1)


def test_people_who_follow_one_another_at_one_spot_are_one_at_a_time(demo, models):
    roster = roster_of({name: enrolled([frames_in(demo / "people" / name)], models) for name in ("ada", "ben", "cy")})
    played = replay(Recogniser(models, roster), frames_in(demo / "visit"))
    assert max(played.occupancy) == 1
    assert [visit.member.name for visit in played.visits if visit.member] == ["ada", "ben", "cy"]


def test_a_masked_face_is_someone_too_covered(shared, models):
    clip = frames_in(shared / "data/faces/p02/pose1")
    masked = [replace(with_mask(clip[n % len(clip)], models), time=n / 30) for n in range(30)]
    played = replay(Recogniser(models, Roster.of()), masked)
    assert ([visit.reason for visit in played.visits], played.events) == (["too covered"], [])


def with_mask(frame, models):
    """A smooth cloth from the bridge of the nose to below the chin."""
    nose, camera, depth = FaceDetector(models.vision).search(frame)[0].pose.nose, frame.camera, frame.depth()
    rows, columns = np.indices(depth.shape)
    x, y = (columns - camera.cx) * nose[2] / camera.fx - nose[0], (rows - camera.cy) * nose[2] / camera.fy - nose[1]
    cloth = np.minimum(depth, nose[2] - 0.004 + 5 * x**2 + 3 * (y - 0.005) ** 2)
    return Frame.of_depth(np.where((abs(x) < 0.07) & (y > -0.02) & (y < 0.09), cloth, depth), camera)


def test_no_name_outstays_its_owner_in_simulated_scenes(shared):
    models, head_model = HeadModels.load(), shared / "data/head-model/ict_facekit.npz"
    groups = [run_scene(head_model, models, 0, number, 2) for number in range(2)]
    assert sum(scene.names for scene in groups) >= 3
    assert all(scene.carried and not (scene.overstayed or scene.miscarried) for scene in groups)
    lone = run_scene(head_model, models, 0, 0, 1)
    assert (len(lone.visits), lone.directions) == (1, [True, True])


def test_pets_coats_and_doors_make_no_visit():
    assert [false_visits(HeadModels.load(), 0, number, seconds=12).later for number in range(3)] == [0, 0, 0]


def test_identify_lists_people_whose_faces_it_does_not_find(shared, capsys):
    assert main(["identify", str(shared / "data/room"), "--no-gallery", "--json"]) == 0
    last = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (last["faces"], [person["reason"] for person in last["people"]]) == ([], ["too far", "too far"])
