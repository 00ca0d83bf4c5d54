"""Real frames, declared wrongly, through every command that reads a source."""

import shutil
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from PIL import Image

from depthid.cli.main import main
from depthid.sensors.sources import open_clips
from depthid.vision.face_detector import FaceDetector
from depthid.vision.source_check import SourceCheck

CAMERA = "fx = 525.0\nfy = 525.0\ncx = 320.0\ncy = 240.0\ndepth_unit_m = 0.001\n"
ADVICE = {
    "tum": "depth_unit_m = 0.0002",
    "low-byte-first": "byte order",
    "upside-down": "--rotation 180",
    "raw-11-bit": "raw 11-bit values",
}


def save(folder, images, camera=CAMERA):
    folder.mkdir(parents=True)
    (folder / "camera.toml").write_text(camera)
    for number, image in enumerate(images):
        if isinstance(image, bytes):
            (folder / f"{number}.pgm").write_bytes(image)
        else:
            Image.fromarray(np.ascontiguousarray(image)).save(folder / f"{number}.png", compress_level=1)
    return folder


@pytest.fixture(scope="module")
def turn(shared):
    return [np.array(Image.open(shared / f"data/turn/{number:03}.png"), np.uint16) for number in range(3)]


@pytest.fixture(scope="module")
def cases(turn, desk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    images = {
        "clean": turn,
        "tum": [mm * 5 for mm in turn],
        "low-byte-first": [b"P5\n640 480\n65535\n" + mm.astype("<u2").tobytes() for mm in turn],
        "upside-down": [mm[::-1, ::-1] for mm in turn],
        "raw-11-bit": [frame.values for frame in islice(open_clips(desk)[0].frames(), 3)],
    }
    return {case: save(folder / case / "ada", own) for case, own in images.items()}


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return lambda *words: (main(list(map(str, words))), *capsys.readouterr())


@pytest.mark.parametrize("case", ADVICE)
@pytest.mark.parametrize("command", ["identify", "enroll", "import"])
def test_the_mistake_is_named_and_nothing_is_enrolled(cases, run, tmp_path, command, case):
    clip, gallery = cases[case], tmp_path / "home.gallery"
    words = {
        "identify": ["identify", clip],
        "enroll": ["enroll", "ada", clip, "--force", "--gallery", gallery],
        "import": ["gallery", "import", clip.parent, "--gallery", gallery],
    }[command]
    status, out, err = run(*words, *["--camera", "kinect-v1"] * (case == "raw-11-bit"))
    assert status == 1
    assert [name for name, advice in ADVICE.items() if advice in err] == [case]
    assert str(clip) in err
    assert not gallery.exists()
    if command == "identify" and case != "raw-11-bit":
        assert out.count("(no face)") == 3  # the guess is not applied


def test_following_the_advice_gives_faces(cases, run):
    status, out, err = run("identify", cases["upside-down"], "--rotation", 180)
    assert (status, "(no face)" in out, err) == (0, False, "")


def test_an_empty_clip_is_no_error_and_gets_no_advice(shared, run):
    status, _, err = run("identify", shared / "data/no-faces")
    assert status == 0
    assert err.startswith("No face was found in the ")
    assert err.endswith("no-faces.\n")


def test_loose_frames_are_one_source_and_a_good_source_hides_no_bad_one(cases, run):
    status, out, err = run("identify", *sorted(cases["tum"].glob("*.png")), cases["clean"], "--json")
    assert (status, len(out.splitlines()), err.count(ADVICE["tum"])) == (1, 6, 1)


def test_beside_a_good_source_raw_values_are_refused_and_a_faceless_source_is_explained(demo, cases, run, tmp_path):
    gallery, good = tmp_path / "home.gallery", demo / "people/ada"
    status, _, err = run("enroll", "ada", good, cases["raw-11-bit"], "--gallery", gallery)
    assert (status, ADVICE["raw-11-bit"] in err, gallery.exists()) == (1, True, False)
    status, _, err = run("enroll", "ada", good, cases["low-byte-first"], "--gallery", gallery)
    assert (status, ADVICE["low-byte-first"] in err, gallery.exists()) == (0, True, True)


def test_faces_of_an_implausible_size_point_to_the_camera_file(shared, run, tmp_path):
    clip = shutil.copytree(shared / "data/faces/p02/pose4", tmp_path / "clip")
    (clip / "camera.toml").write_text("fx = 480.0\nfy = 480.0\ncx = 256.0\ncy = 212.0\ndepth_unit_m = 0.001\n")
    _, out, err = run("identify", clip)
    assert "implausible size" in out
    assert "camera file" in err


def test_close_faces_in_millimetres_do_not_pass_for_raw_values(shared, models):
    for pose in sorted(shared.glob("data/faces/p*/pose4")):
        check = SourceCheck(models.vision)
        for frame in islice(open_clips(pose)[0].frames(), 2):
            near = replace(frame, values=np.where(frame.depth() > 1.1, np.uint16(0), frame.values))
            check.add(near, FaceDetector(models.vision).search(near))
        assert check.mistake() is None, pose


def test_mirrored_frames_are_put_right_on_request(turn, cases, run, tmp_path):
    clip = save(tmp_path / "clip", [mm[:, ::-1] for mm in turn], CAMERA.replace("320.0", "319.0"))
    mirrored, clean = run("identify", clip, "--mirrored", "--json")[1], run("identify", cases["clean"], "--json")[1]
    assert [line.partition('"faces"')[2] for line in mirrored.splitlines()] == [
        line.partition('"faces"')[2] for line in clean.splitlines()
    ]
