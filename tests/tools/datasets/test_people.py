import json

import numpy as np
import pytest

from depthid.cli.main import main
from depthid.sensors.sources import open_clips
from depthid.vision.face import Pose
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.simulator import head_model as upstream
from depthid_tools.datasets.simulator.body import Body
from depthid_tools.datasets.simulator.clips import SETS, PosedBody, random_position, render
from depthid_tools.datasets.simulator.sensor import KINDS, SimulatedSensor


def simulate(shared, what, out, *options):
    return main(["simulate", what, str(out), "--head-model", str(shared / "data/head-model/ict_facekit.npz"), *options])


def test_new_people_are_found_to_45_degrees_anywhere_in_the_image(head_model, models):
    rng, errors = np.random.default_rng(45), []
    for number in range(90):
        angles = rng.normal(0, 5, 3)
        angles[number % 3] = rng.choice([-45, 45])
        pose = Pose.from_angles(random_position(rng, rng.uniform(0.5, 1.5)), *angles)
        posed = PosedBody(Body.draw(head_model, rng), pose)
        [frame] = render([posed], SimulatedSensor.draw(rng, KINDS[number // 3 % 2]), rng, crop=True)
        faces = FaceDetector(models.vision).search(frame)
        errors.append(min((np.linalg.norm(face.pose.nose - pose.nose) for face in faces), default=1))
    assert np.mean(np.array(errors) < 0.015) >= 0.9


def test_the_six_sets_are_written_the_same_each_time(shared, tmp_path):
    for out in ("a", "b"):
        assert simulate(shared, "sets", tmp_path / out, "--people", "1", "--frames", "2", "--small") == 0
    assert sorted(path.name for path in (tmp_path / "a/p01").iterdir()) == sorted(SETS)
    first, second = ([path.read_bytes() for path in sorted((tmp_path / out).rglob("*.png"))] for out in "ab")
    assert len(first) == 12
    assert first == second


def test_things_and_backs_of_heads_are_no_faces(shared, models, tmp_path):
    assert simulate(shared, "no-faces", tmp_path, "--frames", "3") == 0
    frames = [frame for clip in open_clips(tmp_path) for frame in clip.frames()]
    assert len(frames) == 30
    assert [frame.name for frame in frames if FaceDetector(models.vision).search(frame)] == []


def test_a_full_folder_and_a_foreign_head_model_are_refused(shared, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert simulate(shared, "sets", tmp_path) == 1
    assert main(["simulate", "sets", str(tmp_path / "new"), "--head-model", str(tmp_path / "notes.txt")]) == 1
    full, foreign = capsys.readouterr().err.splitlines()
    assert "not empty" in full
    assert "not the head model" in foreign


def test_a_checkout_is_read_from_centimetres_and_quads(tmp_path, monkeypatch):
    monkeypatch.setattr(upstream, "NOSE_VERTEX", 0)
    folder, corners = tmp_path / "FaceXModel", np.array([[0, 0, 13], [1, 0, 12], [1, 2, 12], [0, 2, 12]])
    folder.mkdir()
    (folder / "vertex_indices.json").write_text(json.dumps({"expressions": ["jawOpen"]}))
    shifts = {"generic_neutral_mesh": 0, "jawOpen": -1} | {f"identity{mode:03}": mode for mode in range(100)}
    for name, shift in shifts.items():
        vertices = "".join(f"v {x} {y + shift} {z}\n" for x, y, z in corners)
        (folder / f"{name}.obj").write_text(f"{vertices}vt 0 0\nf 1/1 2/1 3/1 4/1\n")
    model = upstream.load_head_model(tmp_path)
    assert model.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert model.mean[2] == pytest.approx([0.01, -0.02, 0.01])
    assert model.identity[7, 0] == pytest.approx([0, -0.07, 0])
    assert model.expressions["jawOpen"][0] == pytest.approx([0, 0.01, 0])
