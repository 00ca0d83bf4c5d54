"""On a made-up /sys and /dev."""

import fnmatch
import re

import pytest

from depthid.finding import Severity
from depthid.sensors import usb
from depthid.sensors.calibration import FIRMWARE_CONFIG
from depthid.sensors.checks import AUDIO_FIRMWARE, check_sensor


def plug(root, usb_id, mode=0o666, port=None, **attributes):
    number = len(usb.attached(root)) + 2
    vendor, product = usb_id.split(":")
    usual = {"idVendor": vendor, "idProduct": product, "busnum": "1", "devnum": str(number), "power/control": "on"}
    for name, value in (usual | attributes).items():
        write(root / "sys/bus/usb/devices" / (port or f"1-{number}") / name, f"{value}\n")
    write(root / f"dev/bus/usb/001/{number:03}", "").chmod(mode)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def faults(source, root):
    failed = (finding for finding in check_sensor(source, root) if finding.verdict is Severity.MEND)
    return " ".join(finding.text for finding in failed if finding.subject != "driver")


def test_a_healthy_1414(tmp_path):
    plug(tmp_path, "045e:02ae", bcdDevice="010b", serial="A00362")
    assert not faults("kinect:A00362,tilt=5", tmp_path)
    assert check_sensor("kinect", tmp_path)[1].text == "Kinect 1414; serial numbers: A00362"
    assert "no Kinect has the serial number B1. Found: A00362" in faults("kinect:B1", tmp_path)
    plug(tmp_path, "045e:02ae", bcdDevice="010b", serial="B1")
    assert "Choose one as kinect:SERIAL" in faults("kinect", tmp_path)


@pytest.mark.parametrize(
    ("source", "usb_id", "advice"),
    [
        ("kinect", "1d6b:0002", "no Kinect is connected"),
        ("kinect", "045e:02b0", "camera has no power. Plug in its 12 V adapter"),
        ("kinect", "045e:02c4", "Xbox One"),
        ("realsense", "045e:02ae", "no RealSense is connected"),
        ("realsense", "8086:0adb", "recovery mode"),
    ],
)
def test_a_missing_sensor_gets_the_likely_cause(tmp_path, source, usb_id, advice):
    plug(tmp_path, usb_id)
    assert advice in faults(source, tmp_path)


@pytest.mark.parametrize("usb_id", ["045e:02ae", "045e:02bf"])
def test_later_kinects_need_firmware_only_for_tilt_and_led(tmp_path, usb_id):
    plug(tmp_path, usb_id, bcdDevice="0205")
    assert not faults("kinect", tmp_path)
    assert "audios.bin" in faults("kinect:led=off", tmp_path)
    write(tmp_path / AUDIO_FIRMWARE, "")
    assert not faults("kinect:led=off", tmp_path)


def test_permissions_autosuspend_and_a_weak_supply(tmp_path):
    video = {"1-2:1.0/video4linux/video4/name": "depth", "power/control": "auto"}
    plug(tmp_path, "8086:0b07", product="Intel(R) RealSense(TM) Depth Camera 435", speed="480", **video)
    write(tmp_path / "dev/video4", "").chmod(0)
    write(tmp_path / "sys/class/hwmon/hwmon1/name", "rpi_volt\n").with_name("in0_lcrit_alarm").write_text("1\n")
    assert re.search(
        "may not open .*/dev/video4.* autosuspend is on.* voltage is too low", faults("realsense", tmp_path)
    )
    assert "on USB 2" in check_sensor("realsense", tmp_path)[1].text


def test_a_negative_delay_keeps_a_realsense_awake_after_its_driver_asks_for_autosuspend(tmp_path):
    power = {"power/control": "auto", "power/autosuspend_delay_ms": "-1"}
    plug(tmp_path, "8086:0b07", product="Intel(R) RealSense(TM) Depth Camera 435", speed="5000", **power)
    assert "autosuspend" not in faults("realsense", tmp_path)
    write(tmp_path / "sys/bus/usb/devices/1-2/power/autosuspend_delay_ms", "2000\n")
    assert "autosuspend is on" in faults("realsense", tmp_path)


def test_a_later_kinect_goes_by_the_serial_number_of_the_audio_chip_on_its_own_hub(tmp_path):
    for hub, camera, audio in (("1-1.3", "045e:02ae", "045e:02ad"), ("1-1.4", "045e:02bf", "045e:02be")):
        plug(tmp_path, audio, port=f"{hub}.1", serial=f"A7{hub[-1]}")
        plug(tmp_path, camera, port=f"{hub}.2", bcdDevice="0205", serial="0" * 16)
    plug(tmp_path, "045e:02ad", port="1-2.1", serial="B9")
    assert not faults("kinect:A74", tmp_path)
    assert "no Kinect has the serial number B9. Found: A73, A74." in faults("kinect:B9", tmp_path)


def test_a_recording_has_nothing_to_check(folder):
    (folder / "0.npy").touch()
    assert check_sensor(str(folder)) == []


def test_the_udev_rules_cover_every_part_that_doctor_knows():
    rules = (FIRMWARE_CONFIG / "60-depthid.rules").read_text()
    pairs = re.findall(r'idVendor}=="(\w+)", ATTR{idProduct}=="([\w|]+)"', rules)
    covered = {f"{vendor}:{product}" for vendor, products in pairs for product in products.split("|")}
    kinects = {usb.KINECT_CAMERA, usb.KINECT_1414_MOTOR, usb.KINECT_FOR_WINDOWS_CAMERA, usb.KINECT_HUB}
    assert covered >= kinects.union(usb.KINECT_AUDIO, usb.REALSENSE_IN_RECOVERY)
    assert fnmatch.fnmatch("Intel(R) RealSense(TM) Depth Camera 455", re.search(r'{product}=="(.*?)"', rules)[1])
