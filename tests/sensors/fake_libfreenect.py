"""A stand-in for libfreenect 0.5.3 with a Kinect on it, for the faults that fakenect's replay cannot play."""

import ctypes
import threading
import time

import numpy as np

from depthid.sensors.libfreenect import Registration, TiltState

MOTOR = 1


class FakeLibfreenect:
    """Each call is noted in `calls`. One whose name is `wedged_in` waits for `unplugged`, as `send_cmd` would."""

    def __init__(
        self, model="1414", firmware=False, failed_opens=0, failure=None, wedged_in=None, reach=31, **calibration
    ):
        self.calls, self.unplugged = [], threading.Event()
        self._has_motor, self._reach, self._wedged_in = model == "1414" or firmware, reach, wedged_in
        self._failed_opens, self._failure = failed_opens, failure or "send_cmd: Input control transfer failed (18)\n"
        self._calibration = {"reference_pixel_size": 0.1042, "const_shift": 200} | calibration
        self._claimed = self._motor_open = False
        self._state, self._angle = TiltState(), 0

    def __getattr__(self, name):
        def call(*arguments):
            self.calls.append(short)
            if short == self._wedged_in:
                self.unplugged.wait()
            return (getattr(type(self), short)(self, *arguments) if hasattr(type(self), short) else 0) or 0

        short = name.removeprefix("freenect_")
        return call

    def set_log_callback(self, _, callback):
        self._log = callback

    def num_devices(self, _):
        return 1

    def select_subdevices(self, _, parts):
        self._parts = parts

    def open_device(self, *_):
        """The camera is claimed before its first commands, and stays so if they fail. A missing motor is no failure."""
        if self._claimed:
            self._log(None, 1, b"Failed to claim camera interface: LIBUSB_ERROR_BUSY\n")
            return -1
        self._claimed, self._failed_opens = True, self._failed_opens - 1
        if self._failed_opens >= 0:
            self._log(None, 1, self._failure.encode())
            return -1
        self._motor_open = bool(self._parts & MOTOR) and self._has_motor
        return 0

    def shutdown(self, _):
        self._claimed = False

    def copy_registration(self, _):
        return Registration(dcmos_emitter_distance=7.5, reference_distance=120, **self._calibration)

    def set_led(self, _, colour):
        self.calls.append(f"led {colour}")

    def set_tilt_degs(self, _, degrees):
        if self._motor_open:
            self._angle = max(-self._reach, min(degrees.value, self._reach))

    def update_tilt_state(self, _):
        if self._motor_open:
            self._state.acceleration[1], self._state.half_degrees = 819, round(2 * self._angle)

    def get_tilt_state(self, _):
        return ctypes.pointer(self._state)

    def set_depth_callback(self, _, callback):
        self._deliver = callback

    def process_events_timeout(self, *_):
        time.sleep(0.002)
        values = np.full((480, 640), 600, np.uint16)
        self._deliver(None, values.ctypes.data_as(ctypes.POINTER(ctypes.c_uint16)), 0)
        values[:] = 0  # it was only lent
