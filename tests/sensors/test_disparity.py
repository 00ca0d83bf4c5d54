import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.sensors.disparity import FactoryCalibration, disparity_metres
from depthid.sensors.sources import open_clips
from tests.sensors.samples import fakenect

PLANE = {"dcmos_emitter_distance": 7.5, "dcmos_rcmos_distance": 2.4, "reference_distance": 120}
DEVICE = {"reg_info": {"ax": 7, "zero_plane_info": PLANE | {"reference_pixel_size": 0.1052}}, "const_shift": 202}


def first_frame(folder):
    return next(open_clips(folder)[0].frames())


def test_a_fakenect_recording_uses_its_own_devices_calibration(tmp_path, caplog):
    fakenect(tmp_path, [1.0])
    (tmp_path / "device.json").write_text(json.dumps(DEVICE, indent=4))
    frame = first_frame(tmp_path)
    assert frame.camera.fx == pytest.approx(120 / (2 * 0.1052))
    assert frame.depth()[0, 0] == pytest.approx(9 / (7.5 - 0.1052 / 4 * (600 - 809.5)))
    assert not caplog.messages


def test_a_copy_of_the_old_profile_does_not_outrank_the_device(tmp_path):
    fakenect(tmp_path, [1.0])
    (tmp_path / "camera.toml").write_text('sensor = "kinect-v1"\nfx = 594.21\nfy = 591.04\ndepth_unit_m = 0.001')
    assert first_frame(tmp_path).camera.fx == pytest.approx(575.816)


@pytest.mark.parametrize("text", ["", "[]", "{}", "[" * 9999, json.dumps(DEVICE | {"const_shift": 0})])
def test_a_damaged_device_file_is_refused(tmp_path, text):
    fakenect(tmp_path, [1.0])
    (tmp_path / "device.json").write_text(text)
    with pytest.raises(DepthidError, match=r"device\.json holds no Kinect's calibration.*remove it"):
        first_frame(tmp_path)


@given(st.floats(6.5, 8.5), st.floats(100, 140), st.floats(0.09, 0.12), st.floats(150, 250))
def test_any_accepted_calibration_gives_rising_depths_and_then_none(baseline, distance, pixel, shift):
    metres = disparity_metres(FactoryCalibration(baseline, distance, pixel, shift))
    count = np.count_nonzero(metres)
    assert 700 < count < 2047
    assert (np.diff(metres[:count], prepend=0) > 0).all()
    assert metres.max() <= 10
