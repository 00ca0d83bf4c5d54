"""libfreenect's C interface. ctypes releases the GIL for each call, so a Kinect that never answers stops one thread."""

import ctypes
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from ctypes import POINTER, byref, c_char_p, c_double, c_float, c_int, c_int8, c_int16, c_int32, c_uint32, c_void_p

import numpy as np

from depthid.errors import DepthidError
from depthid.kernels.arrays import U16x2
from depthid.sensors.disparity import SHAPE

log = logging.getLogger(__name__)

_FILES = ("libfreenect.so.0.5", "libfreenect.so.0", "libfreenect.dylib")  # Debian's, its makers' own, and macOS's
_MOTOR, _CAMERA = 1, 2
_RESOLUTION_MEDIUM, _DEPTH_11BIT = 1, 0
_LEDS = ("off", "green", "red", "yellow")
_POLL_US = 100_000
_INTERRUPTED = -10  # libusb's error when a signal arrives during its wait
_LOG_CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)
_DEPTH_CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, POINTER(ctypes.c_uint16), c_uint32)


class FrameMode(ctypes.Structure):
    """`freenect_frame_mode`, which is only passed back."""

    _fields_ = (("words", c_int32 * 6),)


class TiltState(ctypes.Structure):
    """`freenect_raw_tilt_state`."""

    _fields_ = (("acceleration", c_int16 * 3), ("half_degrees", c_int8), ("status", c_int))


class Registration(ctypes.Structure):
    """`freenect_registration`, with the names that `device.json` uses."""

    _fields_ = (
        ("reg_info", c_int32 * 29),
        ("pad_info", c_int16 * 3),
        ("dcmos_emitter_distance", c_float),
        ("dcmos_rcmos_distance", c_float),
        ("reference_distance", c_float),
        ("reference_pixel_size", c_float),
        ("const_shift", c_double),
        ("tables", c_void_p * 3),
    )


def library() -> ctypes.CDLL:
    for name in _FILES:
        with suppress(OSError):
            loaded = ctypes.CDLL(name)
            loaded.freenect_find_depth_mode.restype = FrameMode
            loaded.freenect_get_tilt_state.restype = POINTER(TiltState)
            if hasattr(loaded, "freenect_copy_registration"):
                loaded.freenect_copy_registration.restype = Registration
            return loaded
    raise DepthidError('the Kinect\'s driver, libfreenect, is missing. Run "sudo apt install libfreenect0.5".')


class KinectHandle:
    """One libfreenect context and the Kinect that is opened in it, for use by one thread."""

    def __init__(self) -> None:
        self.messages: deque[str] = deque(maxlen=16)  # the library says only here why a call failed
        self._library = library()
        self._context, self._device = c_void_p(), c_void_p()
        if self._library.freenect_init(byref(self._context), None) < 0:
            raise DepthidError("libfreenect cannot reach USB. In a container, pass /dev/bus/usb through.")
        self._on_message = _LOG_CALLBACK(self._note)  # C holds no reference to a callback
        self._library.freenect_set_log_callback(self._context, self._on_message)

    def count(self) -> int:
        return int(self._library.freenect_num_devices(self._context))

    def open(self, serial: str, *, motor: bool) -> bool:
        """After a failure the camera may stay claimed until `close`, so each try needs a new handle."""
        library, context, device = self._library, self._context, byref(self._device)
        library.freenect_select_subdevices(context, _CAMERA | (_MOTOR if motor else 0))
        if serial:
            return bool(library.freenect_open_device_by_camera_serial(context, device, serial.encode()) >= 0)
        return bool(library.freenect_open_device(context, device, 0) >= 0)

    def calibration(self) -> dict[str, object] | None:
        """None under fakenect's replay, unless both it and the recording are new enough to have one."""
        if not hasattr(self._library, "freenect_copy_registration"):
            return None
        registration = self._library.freenect_copy_registration(self._device)
        self._library.freenect_destroy_registration(byref(registration))  # frees only its tables
        values = {name: getattr(registration, name) for name, *_ in Registration._fields_[2:-1]}
        return values if any(values.values()) else None

    def set_led(self, colour: str) -> None:
        self._library.freenect_set_led(self._device, _LEDS.index(colour))

    def set_tilt(self, degrees: float) -> None:
        self._library.freenect_set_tilt_degs(self._device, c_double(degrees))

    def tilt(self) -> float | None:
        """Degrees up from level, or None if the motor does not answer.

        Without the audio chip's firmware, a later model's motor calls all report success. Only gravity is missing.
        """
        failed = self._library.freenect_update_tilt_state(self._device) < 0
        state = self._library.freenect_get_tilt_state(self._device).contents
        return None if failed or not any(state.acceleration) else state.half_degrees / 2

    def start(self, receive: Callable[[U16x2], None]) -> bool:
        """`receive` is called from `process_events`, with a copy of the buffer that the library lends."""
        library, device = self._library, self._device
        self._on_depth = _DEPTH_CALLBACK(lambda _, values, __: receive(np.ctypeslib.as_array(values, SHAPE).copy()))
        library.freenect_set_depth_mode(device, library.freenect_find_depth_mode(_RESOLUTION_MEDIUM, _DEPTH_11BIT))
        library.freenect_set_depth_callback(device, self._on_depth)
        return bool(library.freenect_start_depth(device) >= 0)

    def process_events(self) -> bool:
        """False once the device is gone."""
        timeval = (ctypes.c_long * 2)(0, _POLL_US)
        result = self._library.freenect_process_events_timeout(self._context, timeval)
        return bool(result >= 0 or result == _INTERRUPTED)

    def stop(self) -> None:
        self._library.freenect_stop_depth(self._device)

    def close(self) -> None:
        """Shutting down closes the device too."""
        self._library.freenect_shutdown(self._context)

    def _note(self, _context: int, _level: int, message: bytes) -> None:
        self.messages.append(message.decode(errors="replace").strip())
        log.debug("libfreenect: %s", self.messages[-1])
