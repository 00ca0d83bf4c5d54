import argparse
import re

import pytest

from depthid.cli.options import add_source_options
from depthid.errors import DepthidError
from depthid.sensors.calibration import profile_names, read_profile
from depthid.sensors.frame import Camera
from depthid.sensors.sources import read_frame
from tests.conftest import ROOT
from tests.sensors.samples import CAMERA, png


def test_the_nearest_camera_file_wins_over_a_farther_one_and_over_a_profile(folder, monkeypatch):
    frame = png(folder / "ada/day/0.png")
    assert read_frame(frame, "kinect-v2").camera.fx == 500
    (folder / "ada/camera.toml").write_text("fx = 400\nfy = 400\ndepth_unit_m = 0.0005")
    monkeypatch.chdir(frame.parent)
    near = read_frame("0.png")
    assert near.camera == Camera(400, 400, 3.5, 2.5)
    assert near.depth()[0, 0] == pytest.approx(0.3)


def test_a_linked_folder_takes_the_camera_file_above_its_frames_else_above_the_link(tmp_path):
    png(tmp_path / "disk/ada/0.png")
    (tmp_path / "people").mkdir()
    (tmp_path / "people/ada").symlink_to(tmp_path / "disk/ada")
    (tmp_path / "people/camera.toml").write_text(CAMERA)
    assert read_frame(tmp_path / "people/ada/0.png").camera.fx == 500
    (tmp_path / "disk/camera.toml").write_text(CAMERA.replace("500", "400"))
    assert read_frame(tmp_path / "people/ada/0.png").camera.fx == 400


def test_intrinsics_are_never_guessed(tmp_path):
    frame = png(tmp_path / "0.png")
    with pytest.raises(DepthidError, match=r"0\.png has unknown intrinsics.*--camera"):
        read_frame(frame)
    with pytest.raises(DepthidError, match="is 8 x 6, but its intrinsics are for 640 x 480"):
        read_frame(frame, "kinect-v1")
    with pytest.raises(DepthidError, match="Profiles: kinect-v1, kinect-v2"):
        read_frame(frame, "kinect2")
    assert read_frame(frame, "kinect-v2").camera == Camera(365, 365, 3.5, 2.5, "kinect-v2")
    (tmp_path / "mine.toml").write_text(CAMERA)
    assert read_frame(frame, str(tmp_path / "mine.toml")).camera.fy == 510


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + CAMERA, CAMERA.replace("\n", "  # é\r\n"), CAMERA.replace("500.0", '"500"'), CAMERA.replace(" ", "")],
)
def test_a_camera_file_as_people_save_it(folder, text):
    (folder / "camera.toml").write_bytes(text.encode())
    assert read_frame(png(folder / "0.png")).camera == Camera(500, 510, 3, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CAMERA.replace("depth_unit_m", "depth_units"), "unknown key 'depth_units'. Did you mean 'depth_unit_m'"),
        (CAMERA.replace("cx", "CX"), "Did you mean 'cx'"),
        (CAMERA.replace("fy = 510.0\n", ""), "missing required field `fy`"),
        (CAMERA.replace("0.001", "1000"), "depth_unit_m"),
        (CAMERA.replace("500.0", "1.93"), r"\$\.fx"),
        (CAMERA.replace("3.0", "nan"), r"\$\.cx"),
        (CAMERA.replace("510.0", "510,0"), "line 2"),
        (CAMERA + "version = 2", "version"),
        ("fx = " + "[" * 5000, "recursion"),
        (CAMERA + "#" * 70_000, "over 64 KB"),
    ],
    ids=range(10),
)
def test_a_wrong_camera_file_names_the_cause(folder, text, cause):
    (folder / "camera.toml").write_text(text)
    with pytest.raises(DepthidError, match=rf"camera\.toml: .*{cause}"):
        read_frame(png(folder / "0.png"))


def test_every_profile_loads_and_is_offered_in_the_help():
    parser = argparse.ArgumentParser(formatter_class=argparse.RawTextHelpFormatter)
    add_source_options(parser)
    assert len(profile_names()) == 3
    for name in profile_names():
        assert read_profile(name).sensor != "unknown"
        assert name in parser.format_help()


def test_the_manuals_example_is_refused_until_it_is_filled_in(tmp_path):
    example = (ROOT / "docs/sources.md").read_text().split("```toml\n")[1].split("```")[0]
    (tmp_path / "camera.toml").write_text(example)
    with pytest.raises(DepthidError, match="your own camera's focal lengths"):
        read_frame(png(tmp_path / "0.png"))
    filled = re.sub(r"YOUR_(FX|FY|CX|CY)", "365", example).replace("YOUR_UNIT", "0.001")
    (tmp_path / "camera.toml").write_text(filled)
    assert read_frame(tmp_path / "0.png").camera.fx == 365
