import argparse
import re

import numpy as np
import pytest

from depthid.cli.options import add_source_options
from depthid.errors import DepthidError
from depthid.sensors.calibration import profile_names, read_profile, read_viewer_metadata
from depthid.sensors.frame import Intrinsics
from depthid.sensors.sources import open_clips, read_frame
from tests.conftest import ROOT
from tests.sensors.samples import CAMERA, MILLIMETRES, OPEN3D, ROS, VIEWER, biwi, fakenect, png, points_of


def test_the_nearest_camera_file_wins_over_a_farther_one_and_a_profile_over_both(folder, monkeypatch):
    frame = png(folder / "ada/day/0.png")
    assert read_frame(frame, "kinect-v2").camera.fx == 365
    assert read_frame(frame).camera.fx == 500
    (folder / "ada/camera.toml").write_text("fx = 400\nfy = 400\ndepth_unit_m = 0.0005")
    monkeypatch.chdir(frame.parent)
    near = read_frame("0.png")
    assert near.camera == Intrinsics(400, 400, 3.5, 2.5)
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
    assert read_frame(frame, "kinect-v2").camera == Intrinsics(365, 365, 3.5, 2.5, "kinect-v2")
    (tmp_path / "mine.toml").write_text(CAMERA)
    assert read_frame(frame, str(tmp_path / "mine.toml")).camera.fy == 510


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CAMERA,
        CAMERA.replace("\n", "  # é\r\n"),
        CAMERA.replace("500.0", '"500"'),
        *(CAMERA.replace(" ", gap) for gap in ("", "\xa0")),
    ],
)
def test_a_camera_file_as_people_save_it(folder, text):
    (folder / "camera.toml").write_bytes(text.encode())
    assert read_frame(png(folder / "0.png")).camera == Intrinsics(500, 510, 3, 2)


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


def test_a_profile_wins_over_every_file_that_is_found(tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text(CAMERA)
    (tmp_path / "depth.cal").write_text("400 0 3 0 400 2")
    (tmp_path / "0_depth.bin").write_bytes(biwi())
    (tmp_path / "s_Depth.raw").write_bytes(MILLIMETRES.tobytes())
    (tmp_path / "s_Depth_metadata.csv").write_text(VIEWER.replace("500", "400"))
    (tmp_path / "camera.toml").write_text("not even read")
    for name in ("0_depth.bin", "s_Depth.raw", *fakenect(tmp_path, [1.0])):
        assert read_frame(tmp_path / name, str(mine)).camera.fx == 500


def test_a_profile_for_crops_refuses_frames_larger_than_its_sensors(tmp_path):
    assert read_frame(png(tmp_path / "0.png", np.zeros((512, 424), np.uint16)), "kinect-v2").camera.fx == 365
    with pytest.raises(DepthidError, match="is 640 x 480, but its intrinsics are for 512 x 424"):
        read_frame(png(tmp_path / "0.png", np.zeros((480, 640), np.uint16)), "kinect-v2")


K = "[500.0, 0.0, 3.0, 0.0, 510.0, 2.0, 0.0, 0.0, 1.0]"
FOREIGN = {
    "intrinsic.json": OPEN3D,
    "camera_pose.json": f'{{"extrinsic": [], "intrinsic": {OPEN3D}}}',
    "cam.json": '{"K": [[500, 0, 3], [0, 510, 2], [0, 0, 1]]}',
    "ost.yaml": ROS,
    "calibration.yml": "%YAML:1.0\n---\n" + ROS.replace("matrix:", "matrix: !!opencv-matrix"),
    "camera_info_1.yaml": f"header:\n  seq: 1\nheight: 6\nwidth: 8\nK: {K}\n---\n" * 2,
    "camera_info_2.yaml": "height: 6\nwidth: 8\nk:\n" + "".join(f"- {n}\n" for n in K[1:-1].split(", ")) + "---\n",
}


@pytest.mark.parametrize("name", FOREIGN)
def test_other_programs_intrinsics_are_found_or_named(tmp_path, name, caplog):
    (tmp_path / name).write_text(FOREIGN[name])
    (tmp_path / "color_intrinsic.json").write_text(OPEN3D.replace("500", "900"))
    (tmp_path / "camera_notes.json").write_text("{")
    path = png(tmp_path / "depth/0.png")
    for frame in (read_frame(path), read_frame(path, str(tmp_path / name))):
        assert frame.camera == Intrinsics(500, 510, 3, 2)
        assert frame.depth()[0, 0] == pytest.approx(0.6)
    (notice,) = caplog.messages
    assert "took millimetres" in notice


def test_open3ds_depth_scale_and_size_count(tmp_path, caplog):
    (tmp_path / "d405.json").write_text(OPEN3D.replace("{", '{"depth_scale": 10000.0, '))
    assert read_frame(png(tmp_path / "0.png")).depth()[0, 0] == pytest.approx(0.06)
    assert not caplog.messages
    with pytest.raises(DepthidError, match="is 6 x 8, but"):
        read_frame(png(tmp_path / "0.png", MILLIMETRES.T.copy()))


def test_intrinsics_that_contradict_each_other_are_an_error(folder):
    path = png(folder / "clip/0.png")
    (folder / "camera.toml").write_text(CAMERA.replace("0.001", "0.0005"))
    (folder / "clip/left.json").write_text(OPEN3D)
    assert read_frame(path).depth()[0, 0] == pytest.approx(0.3)
    (folder / "clip/right.json").write_text(OPEN3D.replace("500", "400"))
    (folder / "clip/broken.json").write_text('{"K": [')
    assert read_frame(path).camera.fx == 500
    (folder / "clip/broken.json").unlink()
    (folder / "camera.toml").write_text(CAMERA.replace("500", "300"))
    with pytest.raises(DepthidError, match=r"left\.json and \S*camera\.toml give different intrinsics"):
        read_frame(path)
    (folder / "camera.toml").unlink()
    with pytest.raises(DepthidError, match=r"left\.json and \S*right\.json give different intrinsics"):
        read_frame(path)


@pytest.mark.parametrize(("in_file", "flag"), [(True, False), (False, True), (True, True)])
def test_mirrored_frames_are_flipped_once(folder, in_file, flag):
    path = png(folder / "0.png")
    expected = points_of(read_frame(path))[:, ::-1] * [-1, 1, 1]
    (folder / "camera.toml").write_text(CAMERA + "mirrored = true" * in_file)
    for camera in (None, str(folder / "camera.toml")):
        (frame,) = open_clips(path, camera, flag)[0].frames()
        np.testing.assert_allclose(points_of(frame), expected)
        assert frame.values.flags.carray


def test_the_viewers_metadata_after_a_spreadsheet_saved_it(tmp_path):
    path, exact = tmp_path / "s_Depth_metadata.csv", VIEWER.replace("500.000000", "383.25")
    for text in (exact.replace(",", ";").replace(".", ","), "\ufeff" + exact.replace("\n", ",a note\r\n")):
        path.write_bytes(text.encode())
        assert read_viewer_metadata(path).camera((6, 8), "") == Intrinsics(383.25, 510, 3, 2, "realsense")
    path.write_text(exact.replace(".", ","))
    with pytest.raises(DepthidError, match="Fx is '383 25', which is not a number"):
        read_viewer_metadata(path)
