"""RealSense cameras and their recordings, through pyrealsense2. Only the depth stream is ever opened."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
import numpy as np

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x1, U16x2
from depthid.sensors.calibration import Calibration
from depthid.sensors.clip import Frames
from depthid.sensors.frame import FRAME_INTERVAL, Frame, Intrinsics, linear_metres
from depthid.sensors.live import SILENCE_S, Serial, parse_options
from depthid.sensors.preset import Preset, read_preset

log = logging.getLogger(__name__)

RECORDING_ENDINGS = (".bag", ".db3")
NO_NETWORK = {"dds": {"enabled": False}}  # the library would otherwise look for cameras on the network
POLL_MS = 50
USABLE_DISPARITIES = 115  # of the 126 that are searched; this fits the minimum ranges in the makers' datasheet
NEEDED_RANGE_M = (0.5, 1.0)  # people are asked to stand at 0.6 to 1 m, and lean in


class RealSenseOptions(msgspec.Struct, frozen=True):
    """Write realsense:SERIAL,preset=NAME."""

    serial: Serial = ""
    preset: str = "default"


@dataclass(frozen=True)
class RealSense:
    """A live RealSense camera."""

    name: str
    serial: str
    preset: Preset
    problems: list[str] = field(default_factory=list)
    live = True

    @classmethod
    def of(cls, source: str, _profile: Calibration | None) -> "RealSense":
        options = parse_options(source, RealSenseOptions)
        return cls(source, options.serial, read_preset(options.preset))

    def frames(self) -> Frames:
        self.problems.clear()
        with _failing_as("the RealSense failed", 'Check its cable, and run "depthid doctor".'), ExitStack() as undo:
            device = find_camera(self.serial)
            sensor = device.first_depth_sensor()
            advanced = _advanced_mode(device) if self.preset.viewer_json else None
            mode = min(_depth_modes(sensor), key=self._distance_from_preset)
            sensor.open(mode)
            undo.callback(_if_connected, sensor.close)
            # Only now: opening applies the last visual preset again, which can reset the depth unit and the laser.
            if advanced is not None:
                advanced.load_json(self.preset.viewer_json)
            self._set_options(sensor)
            # The firmware is asked, since the library's own depth scale misses what a preset changes.
            camera, metres = _geometry(mode, sensor.get_option(library().option.depth_units))
            self._check_range(sensor, mode, camera)
            newest = library().frame_queue(1)  # a new frame pushes out one that was not taken
            sensor.start(newest)
            undo.callback(_if_connected, sensor.stop)
            while True:
                came, image = newest.try_wait_for_frame(round(SILENCE_S * 1000))
                if not came:
                    raise DepthidError("the RealSense stopped sending. Check its cable and the board's power.")
                yield Frame(_values(image), metres, camera, time.monotonic(), "realsense")

    def _set_options(self, sensor: Any) -> None:
        rs = library()
        for name, value in self.preset.options().items():
            option = getattr(rs.option, name)
            if sensor.supports(option) and not sensor.is_option_read_only(option):
                limits = sensor.get_option_range(option)
                sensor.set_option(option, min(max(value, limits.min), limits.max))

    def _check_range(self, sensor: Any, mode: Any, camera: Intrinsics) -> None:
        """Depth is focal length times baseline over disparity, and a stereo camera searches a fixed span of those."""
        baseline = library().option.stereo_baseline
        if not sensor.supports(baseline):
            return
        product, shift = camera.fx * sensor.get_option(baseline) / 1000, self.preset.disparity_shift
        if (nearest := product / (USABLE_DISPARITIES + shift)) > NEEDED_RANGE_M[0]:
            self.problems.append(
                f"At {mode.width()} x {mode.height()} the RealSense measures nothing nearer than {nearest:.2f} m. "
                "Choose a preset with fewer pixels, such as default."
            )
        if shift * NEEDED_RANGE_M[1] > product:
            self.problems.append(
                f"With its preset's disparity shift the RealSense measures nothing beyond {product / shift:.2f} m. "
                "Export the preset again with a shift of 0."
            )
        for problem in self.problems:
            log.warning("%s", problem)

    def _distance_from_preset(self, mode: Any) -> tuple[int, int]:
        """On USB 2 a camera offers fewer modes; the frame rate matters more than the size."""
        preset = self.preset
        return abs(mode.fps() - preset.fps), abs(mode.width() - preset.width) + abs(mode.height() - preset.height)


@dataclass(frozen=True)
class RealSenseRecording:
    """The depth stream of a .bag or .db3 file."""

    name: str
    live = False

    def frames(self) -> Frames:
        count, seconds, stamp_before = 0, 0.0, 0.0
        with _failing_as(f"{self.name} is cut short, damaged or has no depth stream", "Replace or remove it."):
            for values, metres, camera, stamp in self._play():
                if count:
                    seconds += stamp - stamp_before if stamp > stamp_before else FRAME_INTERVAL
                yield Frame(values, metres, camera, seconds, f"{self.name}#{count}")
                count, stamp_before = count + 1, stamp
        if not count:
            raise DepthidError(f"{self.name} holds no depth frames. Record again with the depth stream on.")

    def _play(self) -> Iterator[tuple[U16x2, F32x1, Intrinsics, float]]:
        """Through a pipeline: with a bare queue, the player would hold the GIL while it waits for room."""
        rs = library()
        # A context of its own: in the shared one, the recording would pass for a connected camera.
        pipeline, config = rs.pipeline(rs.context(NO_NETWORK)), rs.config()
        config.enable_device_from_file(self.name, repeat_playback=False)
        config.enable_stream(rs.stream.depth)
        resolved = config.resolve(pipeline)
        playback = resolved.get_device().as_playback()
        playback.set_real_time(False)  # before it starts, or the first frames could be dropped
        depth_unit_m = playback.first_depth_sensor().get_depth_scale()
        camera, metres = _geometry(resolved.get_stream(rs.stream.depth), depth_unit_m)
        pipeline.start(config)
        try:
            while True:
                ended = playback.current_status() == rs.playback_status.stopped
                came, images = pipeline.try_wait_for_frames(POLL_MS)
                if came:
                    image = images.get_depth_frame()
                    yield _values(image), metres, camera, image.get_timestamp() / 1000
                elif ended:
                    return
        finally:
            pipeline.stop()
            # The player's thread stops a moment later, and crashes the process if the player is freed before.
            deadline = time.monotonic() + SILENCE_S
            while playback.current_status() != rs.playback_status.stopped and time.monotonic() < deadline:
                time.sleep(0.005)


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


def _advanced_mode(device: Any) -> Any:
    advanced = library().rs400_advanced_mode(device)
    if not advanced.is_enabled():
        advanced.toggle_advanced_mode(True)
        raise DepthidError("the RealSense is restarting in advanced mode, for its preset. Try again shortly.")
    return advanced


def _geometry(mode: Any, depth_unit_m: float) -> tuple[Intrinsics, F32x1]:
    lens = mode.as_video_stream_profile().get_intrinsics()
    return Intrinsics(lens.fx, lens.fy, lens.ppx, lens.ppy, "realsense"), linear_metres(round(depth_unit_m, 9))


def _values(image: Any) -> U16x2:
    """A copy, since the library lends its buffers."""
    return np.array(image.get_data(), np.uint16, order="C")


def _depth_modes(sensor: Any) -> list[Any]:
    rs = library()
    depth = (rs.stream.depth, rs.format.z16)
    return [mode.as_video_stream_profile() for mode in sensor.profiles if (mode.stream_type(), mode.format()) == depth]


def _if_connected(action: Callable[[], None]) -> None:
    with suppress(RuntimeError):
        action()


@contextmanager
def _failing_as(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise DepthidError(f"{what} ({' '.join(str(error).split())[:160]}). {advice}") from error
