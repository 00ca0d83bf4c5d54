"""Sensors from other packages. The working one is the manual's example, built and installed by pip."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from depthid.errors import DepthidError
from depthid.sensors import plugins
from depthid.sensors.calibration import read_profile
from depthid.sensors.live import live_frame
from depthid.sensors.sources import is_live, open_clips

MANUAL = Path(__file__).parents[2] / "docs/cameras.md"
# What the example's camera library is replaced with: it shows one frame of the demo.
SDK = """
import contextlib, types, numpy, PIL.Image

@contextlib.contextmanager
def open_depth(serial):
    image = numpy.array(PIL.Image.open(f"{FOLDER}/{serial}.png"))
    try:
        yield types.SimpleNamespace(fx=545.984, fy=545.984, cx=143.5, cy=143.5, read=lambda timeout_s: image)
    finally:
        print("closed")
"""


def example(first_line):
    return re.search(rf"(?ms)^```\w+\n({re.escape(first_line)}\n.*?)^```", MANUAL.read_text())[1]


def test_the_manuals_plugin_works_once_it_is_installed(demo, frames, tmp_path):
    package, site, first = tmp_path / "package", tmp_path / "site", Path(frames["ada"][0].name)
    package.mkdir()
    (package / "pyproject.toml").write_text(example("# pyproject.toml"))
    (package / "depthid_acme.py").write_text(example("# depthid_acme.py"))
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", site, package]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    (site / "acme_sdk.py").write_text(f"FOLDER = {str(first.parent)!r}\n{SDK}")
    command = [sys.executable, "-m", "depthid", "record", f"acme:{first.stem}", tmp_path / "clip", "--frames", "2"]
    assert "closed" in subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(site)}, text=True)
    saved = list(open_clips(tmp_path / "clip")[0].frames())
    assert len(saved) == 2
    assert np.array_equal(saved[1].depth(), frames["ada"][0].depth())
    assert (saved[1].camera.fx, saved[1].camera.sensor) == (545.984, "acme")


@pytest.fixture
def register(tmp_path, monkeypatch):
    def add(line):
        folder = tmp_path / "other-1.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text("Name: other\nVersion: 1\n")
        (folder / "entry_points.txt").write_text(f"[depthid.sensors]\n{line}\n")
        monkeypatch.syspath_prepend(tmp_path)
        plugins._drivers.cache_clear()

    yield add
    plugins._drivers.cache_clear()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("acme = no_such_module:Sensor", "driver of acme .* failed: ModuleNotFoundError"),
        ("acme = builtins:slice", "gave no sensor"),
        ("realsense = builtins:slice", "both drive a sensor called realsense"),
    ],
)
def test_a_faulty_plugin_is_named_and_harms_no_other_sensor(register, line, message):
    register(line)
    with pytest.raises(DepthidError, match=message):
        open_clips(line.split()[0])
    assert open_clips("kinect")[0].live


def test_a_plugin_is_a_live_source_and_is_offered_for_a_misspelt_one(register):
    register("acme = depthid.sensors.kinect:Kinect.of")
    assert is_live("acme:12")
    assert not is_live("./acme")
    with pytest.raises(DepthidError, match="acme, kinect, realsense"):
        open_clips("akme")


def test_a_live_frame_is_a_contiguous_copy_of_sixteen_bit_values():
    lens, lent = read_profile("kinect-v2"), np.arange(24, dtype=">u2").reshape(4, 6)
    frame = live_frame(lent[:, ::2], lens)
    lent[:] = 0
    assert frame.values.flags.c_contiguous
    assert frame.values.dtype == np.uint16
    assert frame.values[0].tolist() == [0, 2, 4]
    with pytest.raises(DepthidError, match="float64"):
        live_frame(np.ones((4, 6)), lens)
