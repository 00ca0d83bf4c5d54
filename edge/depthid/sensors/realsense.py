"""RealSense cameras and their recordings, through pyrealsense2. Only the depth stream is ever opened."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec
import numpy as np

from depthid.errors import DepthidError
from depthid.sensors.clip import Frames
from depthid.sensors.frame import FRAME_INTERVAL, Camera, Frame, linear_metres
from depthid.sensors.live import SILENCE_S, Serial
from depthid.sensors.preset import Preset

RECORDING_ENDINGS = (".bag", ".db3")
NO_NETWORK = {"dds": {"enabled": False}}  # the library would otherwise look for cameras on the network
POLL_MS = 50


class RealSenseOptions(msgspec.Struct, frozen=True):
    """Write realsense:SERIAL,preset=NAME."""

    serial: Serial = ""
    preset: str = "default"


@dataclass(frozen=True)
class RealSense:
    name: str
    serial: str
    preset: Preset
    live = True

    def frames(self) -> Frames:
        with _failing_as("the RealSense failed", 'Check its cable, and run "depthid doctor".'):
            device = find_camera(self.serial)
            sensor = device.first_depth_sensor()
            self._configure(device, sensor)
            with _streaming(sensor, min(_depth_modes(sensor), key=self._unlikeness)) as take:
                while True:
                    if (taken := take(round(SILENCE_S * 1000))) is None:
                        raise DepthidError("the RealSense stopped sending. Check its cable and the board's power.")
                    yield Frame(*taken[0], time.monotonic(), "realsense")

    def _configure(self, device: Any, sensor: Any) -> None:
        rs = library()
        if self.preset.viewer_json:
            advanced = rs.rs400_advanced_mode(device)
            if not advanced.is_enabled():
                advanced.toggle_advanced_mode(True)
                raise DepthidError("the RealSense is restarting in advanced mode, for its preset. Try again shortly.")
            advanced.load_json(self.preset.viewer_json)
        for name, value in self.preset.options().items():
            option = getattr(rs.option, name)
            if sensor.supports(option) and not sensor.is_option_read_only(option):
                limits = sensor.get_option_range(option)
                sensor.set_option(option, min(max(value, limits.min), limits.max))

    def _unlikeness(self, mode: Any) -> tuple[int, int]:
        """On USB 2 a camera offers fewer modes; the frame rate matters more than the size."""
        preset = self.preset
        return abs(mode.fps() - preset.fps), abs(mode.width() - preset.width) + abs(mode.height() - preset.height)


@dataclass(frozen=True)
class RealSenseRecording:
    name: str
    live = False

    def frames(self) -> Frames:
        rs = library()
        with _failing_as(f"{self.name} is cut short, damaged or no RealSense recording", "Replace or remove it."):
            # A context of its own: in the shared one, the recording would pass for a connected camera.
            playback = rs.context(NO_NETWORK).load_device(self.name)
            playback.set_real_time(False)
            streams = [(sensor, mode) for sensor in playback.sensors for mode in _depth_modes(sensor)]
            count, seconds, stamp_before = 0, 0.0, 0.0
            if streams:
                with _streaming(*streams[0]) as take:
                    for image, stamp in _until(lambda: playback.current_status() == rs.playback_status.stopped, take):
                        if count:
                            seconds += stamp - stamp_before if stamp > stamp_before else FRAME_INTERVAL
                        yield Frame(*image, seconds, f"{self.name}#{count}")
                        count, stamp_before = count + 1, stamp
        if not count:
            raise DepthidError(f"{self.name} holds no depth frames. Record again with the depth stream on.")


def library() -> Any:
    try:
        import pyrealsense2
    except ImportError as error:
        advice = 'Install depthid with its "realsense" extra; on a Pi, run the installer with --sensor realsense.'
        raise DepthidError(f"the RealSense driver is missing ({error}). {advice}") from error
    return pyrealsense2


@cache
def shared_context() -> Any:
    """One for the whole process: each writes a file as it ends, and a daemon looks for its camera again and again."""
    return library().context(NO_NETWORK)


def find_camera(serial: str) -> Any:
    number = library().camera_info.serial_number
    cameras = {each.get_info(number): each for each in shared_context().query_devices() if each.supports(number)}
    if not cameras:
        raise DepthidError('no RealSense is connected, or this user may not open it. Run "depthid doctor".')
    if not serial and len(cameras) > 1:
        raise DepthidError(f"several RealSenses are connected. Choose realsense:{' or realsense:'.join(cameras)}.")
    if serial and serial not in cameras:
        raise DepthidError(f"RealSense {serial} is not connected. Connected: {', '.join(cameras)}.")
    return cameras[serial or next(iter(cameras))]


Taken = tuple[tuple[Any, Any, Camera], float]  # a frame's values, metres and camera, and the device's seconds


@contextmanager
def _streaming(sensor: Any, mode: Any) -> Iterator[Callable[[int], Taken | None]]:
    """Gives a function that waits some milliseconds for a frame."""
    # With room for one frame, a camera's newest replaces the last, and a recording waits.
    queue = library().frame_queue(1)
    lens = mode.get_intrinsics()
    camera = Camera(lens.fx, lens.fy, lens.ppx, lens.ppy, "realsense")
    metres = linear_metres(round(sensor.get_option(library().option.depth_units), 9))

    def take(wait_ms: int) -> Taken | None:
        came, frame = queue.try_wait_for_frame(wait_ms)
        if not came:
            return None
        return (np.array(frame.get_data(), np.uint16, order="C"), metres, camera), frame.get_timestamp() / 1000

    with ExitStack() as undo:
        sensor.open(mode)
        undo.callback(_if_still_there, sensor.close)
        sensor.start(queue)
        undo.callback(_if_still_there, sensor.stop)
        yield take


def _until(ended: Callable[[], bool], take: Callable[[int], Taken | None]) -> Iterator[Taken]:
    while True:
        last_call = ended()
        if taken := take(POLL_MS):
            yield taken
        elif last_call:
            return


def _depth_modes(sensor: Any) -> list[Any]:
    rs = library()
    depth = (rs.stream.depth, rs.format.z16)
    return [mode.as_video_stream_profile() for mode in sensor.profiles if (mode.stream_type(), mode.format()) == depth]


def _if_still_there(action: Callable[[], None]) -> None:
    with suppress(RuntimeError):
        action()


@contextmanager
def _failing_as(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise DepthidError(f"{what} ({' '.join(str(error).split())[:160]}). {advice}") from error
