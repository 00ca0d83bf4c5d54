"""The Kinect v1, through libfreenect. Only the depth stream is ever started."""

import logging
import math
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec

from depthid.errors import DepthidError
from depthid.sensors import disparity, usb
from depthid.sensors.calibration import Calibration
from depthid.sensors.clip import Frames
from depthid.sensors.frame import Frame
from depthid.sensors.libfreenect import KinectHandle
from depthid.sensors.live import SILENCE_S, Serial, parse_options
from depthid.sensors.nominal_kinect import raw_geometry

log = logging.getLogger(__name__)

OPEN_TRIES, RETRY_S = 4, 0.5
UNANSWERED_S = 30.0  # loading the audio firmware can take 10 s, and the daemon restarts itself sooner than this
TILT_S, TILT_TOLERANCE = 3.0, 4.0  # the motor crosses its whole range in less, and stops within a degree or two
ABSENT = "no Kinect is connected. Check its 12 V adapter and its USB cable."
UNANSWERED = "the Kinect does not answer. Unplug its 12 V adapter and its USB cable, and plug them in again."
# By what libfreenect logs, most telling first.
_CAUSES = {
    "send_cmd": (
        "its USB control transfers fail, as libfreenect before 0.5.7 often has them do on a Raspberry Pi. "
        "Unplug its 12 V adapter for a moment, and try a USB 2 port or a powered hub"
    ),
    "Could not open camera: -3": 'this user may not open it. Run "depthid doctor"',
    "LIBUSB_ERROR_BUSY": "another program is using it. Stop that one, or pause the depthid service",
    "Couldn't find a device with serial": 'none that may be opened has this serial number. Run "depthid doctor"',
}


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
    """A live Kinect v1. Every call of libfreenect is made on a thread of its own, as none of them has a timeout."""

    name: str
    options: KinectOptions
    profile: Calibration | None = None
    problems: list[str] = field(default_factory=list)
    live = True

    @classmethod
    def of(cls, source: str, profile: Calibration | None) -> "Kinect":
        return cls(source, parse_options(source, KinectOptions), profile)

    def frames(self) -> Frames:
        self.problems.clear()
        newest = LatestFrame()
        driver = threading.Thread(target=self._drive, args=(newest,), name="kinect", daemon=True)
        driver.start()
        if not newest.started.wait(UNANSWERED_S):
            newest.end()
            raise DepthidError(UNANSWERED)
        try:
            while frame := newest.take(SILENCE_S):
                yield frame
        finally:
            newest.end()
            driver.join(UNANSWERED_S)
            if driver.is_alive():
                raise DepthidError(UNANSWERED)
        raise newest.failure or DepthidError("the Kinect stopped sending. Check its 12 V adapter and its USB cable.")

    def _drive(self, newest: "LatestFrame") -> None:
        try:
            with closing(self._open()) as handle:
                self._stream(handle, newest)
        except Exception as error:  # for `frames` to raise
            newest.failure = error
        finally:
            newest.end()

    def _open(self) -> KinectHandle:
        options, messages = self.options, list[str]()
        # Later models reach the motor and the LED through their audio chip, which opens only with its firmware.
        motor = options.need_motor or usb.KINECT_1414_MOTOR in {device.id for device in usb.attached()}
        for left in reversed(range(OPEN_TRIES)):
            with ExitStack() as undo:
                handle = undo.enter_context(closing(KinectHandle()))
                if handle.count() < 1:
                    raise DepthidError(ABSENT)
                if handle.open(options.serial, motor=motor and left > 0):  # depth alone is better than nothing
                    undo.pop_all()
                    return handle
            messages += handle.messages
            time.sleep(RETRY_S if left else 0)
        causes = (cause for words, cause in _CAUSES.items() if any(words in message for message in messages))
        cause = next(causes, f'{messages[0] if messages else "libfreenect gave no reason"}. Run "depthid doctor"')
        which = f"Kinect {options.serial}" if options.serial else "the Kinect"
        raise DepthidError(f"{which} would not open in {OPEN_TRIES} tries: {cause}.")

    def _stream(self, handle: KinectHandle, newest: "LatestFrame") -> None:
        options = self.options
        metres, camera = raw_geometry(self._calibration(handle), self.profile, "the Kinect's image")
        with ExitStack() as undo:
            handle.set_led(options.led or "green")  # does nothing where the motor was not opened
            undo.callback(handle.set_led, "off")
            if options.tilt is not None:
                handle.set_tilt(options.tilt)
            if not handle.start(lambda values: newest.put(Frame(values, metres, camera, time.monotonic(), "kinect"))):
                raise DepthidError("the Kinect would not start. Give it a USB port that no other camera shares.")
            undo.callback(handle.stop)
            newest.started.set()
            check_at = time.monotonic() + TILT_S if options.need_motor else math.inf
            # USB buffers only a few hundredths of a second, so it is served however slowly the frames are taken.
            while not newest.ended and handle.process_events():
                if time.monotonic() >= check_at:
                    check_at = math.inf
                    self._check_motor(handle.tilt())

    def _calibration(self, handle: KinectHandle) -> disparity.FactoryCalibration:
        values = handle.calibration()
        try:
            return disparity.checked_calibration(values) if values else disparity.USUAL
        except ValueError as error:
            self._report(f"The Kinect's calibration is implausible ({error}), so the usual factory values are used.")
            return disparity.USUAL

    def _check_motor(self, angle: float | None) -> None:
        wanted = self.options.tilt
        if angle is None:
            self._report(
                "The Kinect's motor does not answer, so tilt and led have no effect. A 1473 or a Kinect for Windows "
                "needs audios.bin for them. Otherwise drop both options, and aim it by hand."
            )
        elif wanted is not None and abs(angle - wanted) > TILT_TOLERANCE:
            self._report(
                f"The Kinect did not reach its tilt of {wanted:g} degrees. "
                "Stand it level with room to move, or drop the option and aim it by hand."
            )

    def _report(self, problem: str) -> None:
        log.warning("%s", problem)
        self.problems.append(problem)


class LatestFrame:
    """Hands frames from one thread to another, and drops any that is not taken before the next."""

    def __init__(self) -> None:
        self.started = threading.Event()  # or ended without starting
        self.ended = False
        self.failure: Exception | None = None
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
        self.started.set()

    def take(self, timeout: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._frame or self.ended, timeout)
            frame, self._frame = self._frame, None
            return frame
