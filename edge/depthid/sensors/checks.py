"""What `depthid doctor` says about a sensor. Nothing here starts a stream, so it is safe beside a running daemon."""

import os
import stat
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from depthid.errors import DepthidError
from depthid.finding import Finding, Severity
from depthid.sensors import kinect, libfreenect, realsense, usb
from depthid.sensors.live import LiveSensor
from depthid.sensors.mirror import UnmirroredClip
from depthid.sensors.sources import open_clips
from depthid.sensors.stream import Stream
from depthid.sensors.usb import UsbDevice

SERVICE_GROUP = "plugdev"  # the udev rules give it the sensors, and the service joins it
AUDIO_FIRMWARE = "usr/local/share/libfreenect/audios.bin"  # one of the places where libfreenect looks
USB_3_MBPS = 5000
RULES = "Run the installer, which adds udev rules, and plug the sensor in again."
_passed, _failed = partial(Finding, Severity.OK), partial(Finding, Severity.MEND)


def check_sensor(source: str, root: Path = Path("/"), camera: str | None = None) -> list[Finding]:
    """Nothing for a source that is not a live sensor. `root` is where /sys and /dev are."""
    clip = open_clips(source, camera)[0]
    match clip.source if isinstance(clip, UnmirroredClip) else clip:
        case kinect.Kinect(options=options):
            checks = [_driver(libfreenect.library, "libfreenect"), *_kinect(options, root)]
        case realsense.RealSense(serial=serial):
            driver = _driver(realsense.library, "pyrealsense2")
            checks = [driver, *_realsense(root)]
            if all(check.verdict is Severity.OK for check in checks):
                checks.append(_realsense_firmware(serial))
        case Stream(label=label):
            checks = [_passed("sensor", f"PGM frames are expected on {label}; the daemon's health says if they come")]
        case LiveSensor(name=name, live=True):
            checks = [_passed("driver", f"the plug-in for {name.partition(':')[0]} loads")]
        case _:
            return []
    return checks + list(_supply(root))


def _driver(load: Callable[[], object], name: str) -> Finding:
    try:
        load()
    except DepthidError as error:
        return _failed("driver", str(error))
    return _passed("driver", f"{name} loads")


def _kinect(options: kinect.KinectOptions, root: Path) -> Iterator[Finding]:
    devices = usb.attached(root)
    ids = {device.id for device in devices}
    cameras = [device for device in devices if device.id in (usb.KINECT_CAMERA, usb.KINECT_FOR_WINDOWS_CAMERA)]
    if not cameras:
        if ids & {usb.KINECT_1414_MOTOR, usb.KINECT_HUB}:
            yield _failed("sensor", "the Kinect is on USB, but its camera has no power. Plug in its 12 V adapter.")
        elif ids.intersection(usb.KINECT_V2):
            yield _failed("sensor", "this is an Xbox One Kinect. Use one for the Xbox 360, or a RealSense.")
        else:
            yield _failed("sensor", kinect.ABSENT)
        return
    serials = [serial for camera in cameras if (serial := _kinect_serial(camera, devices))]
    listed = ", ".join(serials) or "none"
    if options.serial and options.serial not in serials:
        yield _failed("sensor", f"no Kinect has the serial number {options.serial}. Found: {listed}.")
    elif len(cameras) > 1 and not options.serial:
        yield _failed("sensor", f"several Kinects are connected. Choose one as kinect:SERIAL. Found: {listed}.")
    else:
        yield _passed("sensor", f"{', '.join(map(_kinect_model, cameras))}; serial numbers: {listed}")
    yield from _access(cameras)
    if all(camera.attribute("bcdDevice") == usb.KINECT_1414_RELEASE for camera in cameras):
        yield _passed("firmware", "model 1414 needs no firmware")
    elif not options.need_motor:
        yield _passed("firmware", "depth needs no firmware; the tilt and led options would need audios.bin")
    elif (root / AUDIO_FIRMWARE).is_file():
        yield _passed("firmware", "audios.bin is in place for tilt and led")
    else:
        yield _failed(
            "firmware", f"on this model tilt and led need /{AUDIO_FIRMWARE}. Add that file, or remove both options."
        )


def _kinect_serial(camera: UsbDevice, devices: list[UsbDevice]) -> str:
    """The cameras of later models give zeros, so libfreenect knows those by their audio chip's number."""
    audio = (device for device in devices if device.id in usb.KINECT_AUDIO and device.hub == camera.hub)
    return next((serial for part in (camera, *audio) if (serial := part.attribute("serial")).strip("0")), "")


def _kinect_model(camera: UsbDevice) -> str:
    if camera.id == usb.KINECT_FOR_WINDOWS_CAMERA:
        return "Kinect for Windows"
    return "Kinect 1414" if camera.attribute("bcdDevice") == usb.KINECT_1414_RELEASE else "Kinect 1473"


def _realsense(root: Path) -> Iterator[Finding]:
    devices = usb.attached(root)
    cameras = [device for device in devices if "RealSense" in device.attribute("product")]
    if any(device.id in usb.REALSENSE_IN_RECOVERY for device in devices):
        yield _failed("firmware", "the RealSense is in recovery mode. Write its firmware with rs-fw-update -r.")
    elif not cameras:
        yield _failed("sensor", "no RealSense is connected. Plug it into a blue USB 3 port.")
    else:
        for camera in cameras:
            slow = float(camera.attribute("speed") or 0) < USB_3_MBPS
            port = "USB 2, which offers fewer pixels than a blue port and a USB 3 cable" if slow else "USB 3"
            yield _passed("sensor", f"{camera.attribute('product')} on {port}")
        yield from _access(cameras)


def _realsense_firmware(serial: str) -> Finding:
    info = realsense.library().camera_info
    try:
        camera = realsense.find_camera(serial)
        number, version = camera.get_info(info.serial_number), camera.get_info(info.firmware_version)
    except (DepthidError, RuntimeError) as error:
        return _failed("sensor", str(error))
    return _passed("firmware", f"{version} on serial number {number}")


def _access(cameras: list[UsbDevice]) -> Iterator[Finding]:
    refusals = (refusal for camera in cameras for node in camera.nodes if (refusal := _refusal(node)))
    refusal = next(refusals, None)
    yield Finding(Severity.MEND if refusal else Severity.OK, "permissions", refusal or "the sensor may be opened")
    if any(camera.may_suspend for camera in cameras):
        yield _failed("power", f"USB autosuspend is on for the sensor, which can stall it. {RULES}")
    else:
        yield _passed("power", "USB autosuspend is off")


def _refusal(node: Path) -> str | None:
    """Root may open anything, so root asks on the service's behalf."""
    if not node.exists():
        return f"{node} is missing. In a container, pass it through."
    if os.geteuid():
        allowed = os.access(node, os.R_OK | os.W_OK)
        return None if allowed else f"you may not open {node}. Join the group {SERVICE_GROUP}, or use sudo."
    mode = node.stat().st_mode
    allowed = bool(mode & stat.S_IWOTH or (mode & stat.S_IWGRP and node.group() == SERVICE_GROUP))
    return None if allowed else f"the service may not open {node}. {RULES}"


def _supply(root: Path) -> Iterator[Finding]:
    """A Pi's firmware raises this alarm while its 5 V sags."""
    for name in root.glob("sys/class/hwmon/*/name"):
        if name.read_text().strip() == "rpi_volt" and (name.parent / "in0_lcrit_alarm").read_text().strip() == "1":
            yield _failed("power", "the Pi's supply voltage is too low. Use the official supply or a powered hub.")
