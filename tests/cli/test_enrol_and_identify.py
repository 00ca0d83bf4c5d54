import json
import shutil

import numpy as np
import pytest
from PIL import Image

from depthid.cli.main import main


@pytest.fixture
def gallery(demo, tmp_path, capsys):
    path = tmp_path / "home.gallery"
    assert main(["enrol", "Zoë O'Neil", str(demo / "people/ada"), "--gallery", str(path)]) == 0
    assert "left out 0 of 20 frames" in capsys.readouterr().out
    return path


def test_identify_prints_a_line_of_json_for_each_frame(demo, gallery, capsys):
    assert main(["identify", str(demo / "visit"), "--gallery", str(gallery), "--json"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["frame"] for line in lines] == sorted(map(str, (demo / "visit").glob("*.png")))
    faces = [face for line in lines for face in line["faces"]]
    assert set(faces[0]) >= {"track", "nose", "yaw", "pitch", "roll", "best", "person", "confidence"}
    assert {(face["track"], face["person"]) for face in faces if face["person"]} == {(1, "Zoë O'Neil")}
    assert {face["track"] for face in faces if face["unknown"]} == {2, 3, 4}


def test_identify_prints_a_table_and_no_track_crosses_clips(demo, gallery, capsys):
    frames = sorted(map(str, (demo / "people/ada").glob("*.png")))[:3]
    assert main(["identify", *frames, "--gallery", str(gallery)]) == 0
    header, *rows = capsys.readouterr().out.splitlines()
    assert header.split()[::8] == ["frame", "person"]
    assert [(row.split()[2], row.split()[-1]) for row in rows] == [(track, "(undecided)") for track in "123"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda clip: shutil.rmtree(clip), "clip"),
        (lambda clip: (clip / "camera.toml").unlink(), "camera.toml"),
        (lambda clip: (clip / "000007.png").write_bytes((clip / "000007.png").read_bytes()[:900]), "000007.png"),
        (lambda clip: [Image.fromarray(np.ones((9, 9), np.uint8)).save(f) for f in clip.glob("*.png")], "16-bit"),
        (lambda clip: [Image.fromarray(np.ones((9, 9), np.uint16)).save(f) for f in clip.glob("*.png")], "20 no face"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_the_gallery(demo, gallery, tmp_path, capsys, damage, cause):
    clip, before = shutil.copytree(demo / "people/ben", tmp_path / "clip"), gallery.read_bytes()
    damage(clip)
    assert main(["enroll", "ben", str(clip), "--gallery", str(gallery)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert gallery.read_bytes() == before


def test_a_known_face_under_a_new_name_needs_force(demo, gallery, capsys):
    command = ["enroll", "ben", str(demo / "people/ada"), "--gallery", str(gallery)]
    assert main(command) == 1
    assert "already enrolled" in capsys.readouterr().err
    assert main([*command, "--force"]) == 0
