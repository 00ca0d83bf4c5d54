"""The Kinect v1, through libfreenect's Python binding. Only the depth stream is ever started."""

import ctypes
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec

from depthid.errors import DepthidError
from depthid.sensors import disparity, usb
from depthid.sensors.calibration import Calibration, read_profile
from depthid.sensors.clip import Frames
from depthid.sensors.frame import Frame
from depthid.sensors.live import SILENCE_S, Serial

log = logging.getLogger(__name__)

POLL_US = 100_000
ABSENT = "no Kinect is connected. Check its 12 V adapter and its USB cable."


class KinectOptions(msgspec.Struct, frozen=True):
    """Write kinect:SERIAL,tilt=DEGREES,led=COLOUR, with -27 to 27 degrees and off, green, red or yellow."""

    serial: Serial = ""
    tilt: Annotated[float, msgspec.Meta(ge=-27, le=27)] | None = None
    led: Literal["off", "green", "red", "yellow"] | None = None

    @property
    def need_motor(self) -> bool:
        return self.tilt is not None or self.led is not None


@dataclass(frozen=True)
class Kinect:
    name: str
    options: KinectOptions
    profile: Calibration | None = None
    live = True

    def frames(self) -> Frames:
        camera = (self.profile or read_profile(disparity.PROFILE)).camera(disparity.SHAPE, "the Kinect's image")
        newest = Newest()

        def keep(_device: Any, borrowed: Any, _stamp: int) -> None:
            newest.put(Frame(borrowed.copy(), disparity.disparity_metres(), camera, time.monotonic(), "kinect"))

        driver = Driver()
        freenect = driver.binding
        with driver.context() as context, self._opened(driver, context) as device, ExitStack() as undo:
            freenect.set_depth_mode(device, freenect.RESOLUTION_MEDIUM, freenect.DEPTH_11BIT)
            freenect.set_depth_callback(device, keep)
            if freenect.start_depth(device) < 0:
                raise DepthidError("the Kinect would not start. Give it a USB port that no other camera shares.")
            undo.callback(freenect.stop_depth, device)
            # USB buffers only a few hundredths of a second, so it is served however slowly the frames are taken.
            pump = threading.Thread(target=_pump, args=(driver, context, newest), name="kinect", daemon=True)
            pump.start()
            undo.callback(pump.join)
            undo.callback(newest.end)
            while frame := newest.take(SILENCE_S):
                yield frame
            raise DepthidError("the Kinect stopped sending. Check its 12 V adapter and its USB cable.")

    @contextmanager
    def _opened(self, driver: "Driver", context: Any) -> Iterator[Any]:
        freenect, options = driver.binding, self.options
        if freenect.num_devices(context) < 1:
            raise DepthidError(ABSENT)
        # Later models reach the motor and the LED through their audio chip, which opens only with its firmware.
        try_motor = options.need_motor or usb.KINECT_1414_MOTOR in {device.id for device in usb.attached()}
        with_motor = driver.open(context, options.serial, motor=True) if try_motor else None
        device = with_motor or driver.open(context, options.serial, motor=False)
        if device is None:
            which = f"Kinect {options.serial}" if options.serial else "the Kinect"
            raise DepthidError(f'{which} would not open: it is absent, in use or not permitted. Run "depthid doctor".')
        with ExitStack() as undo:
            undo.callback(freenect.close_device, device)
            if with_motor:
                freenect.set_led(device, getattr(freenect, f"LED_{(options.led or 'green').upper()}"))
                undo.callback(freenect.set_led, device, freenect.LED_OFF)
                if options.tilt is not None:
                    freenect.set_tilt_degs(device, options.tilt)
            elif options.need_motor:
                log.warning("The Kinect's motor would not open, so tilt and led have no effect. Aim it by hand.")
            yield device


def _pump(driver: "Driver", context: Any, newest: "Newest") -> None:
    while not newest.ended and driver.process_events(context):
        pass
    newest.end()


class Newest:
    """Hands frames from one thread to another, and drops any that is not taken before the next."""

    def __init__(self) -> None:
        self.ended = False
        self._frame: Frame | None = None
        self._changed = threading.Condition()

    def put(self, frame: Frame) -> None:
        with self._changed:
            self._frame = frame
            self._changed.notify()

    def end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify()

    def take(self, timeout: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._frame or self.ended, timeout)
            frame, self._frame = self._frame, None
            return frame


class Driver:
    """The binding, and the three calls of the library beneath it that it lacks."""

    def __init__(self) -> None:
        try:
            import freenect
        except ImportError as error:
            advice = 'Install libfreenect-dev, then depthid with its "kinect" extra.'
            raise DepthidError(f"the Kinect's driver is missing ({error}). {advice}") from error
        self.binding: Any = freenect
        self._library = ctypes.CDLL(freenect.__file__)  # finds the symbols of the library that the binding links to

    @contextmanager
    def context(self) -> Iterator[Any]:
        context = self.binding.init()
        if context is None:
            raise DepthidError("libfreenect cannot reach USB. In a container, pass /dev/bus/usb through.")
        try:
            yield context
        finally:
            self.binding.shutdown(context)

    def open(self, context: Any, serial: str, *, motor: bool) -> Any:
        """None if it will not open."""
        parts = self.binding.DEVICE_CAMERA | (self.binding.DEVICE_MOTOR if motor else 0)
        self._library.freenect_select_subdevices(pointer_in(context), parts)
        if not serial:
            return self.binding.open_device(context, 0)
        device = self.binding.DevPtr.__new__(self.binding.DevPtr)
        by_serial = self._library.freenect_open_device_by_camera_serial
        failed = by_serial(pointer_in(context), ctypes.byref(pointer_in(device)), serial.encode()) < 0
        return None if failed else device

    def process_events(self, context: Any) -> bool:
        """False once the device is gone. The binding's own version can hold the GIL for a minute."""
        timeval = (ctypes.c_long * 2)(0, POLL_US)
        return int(self._library.freenect_process_events_timeout(pointer_in(context), timeval)) >= 0


def pointer_in(handle: Any) -> ctypes.c_void_p:
    """The C pointer that one of the binding's handles wraps: its first field, in the pinned release."""
    return ctypes.c_void_p.from_address(id(handle) + object.__basicsize__)
