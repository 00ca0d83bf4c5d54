"""The constants with which 0.1.0 measured every Kinect, and the way from them to the usual factory calibration.

They describe one particular Kinect, and make a face about 8% narrower and 4% shallower.
Recordings and galleries hold them.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from depthid.kernels.arrays import F32x1
from depthid.sensors.calibration import KINECT_LABEL, Calibration
from depthid.sensors.disparity import SHAPE, USUAL, FactoryCalibration, disparity_metres, metres_table
from depthid.sensors.frame import Frame, Intrinsics, linear_metres

CAMERA = Intrinsics(594.21, 591.04, 339.5, 242.7, KINECT_LABEL)
_OFFSET, _SLOPE = 3.3309495, 0.0030711  # 1 / metres = _OFFSET - _SLOPE * raw
_FARTHEST_RAW = 1054
_MILLIMETRE = 0.001
_SAMPLE = np.s_[::8, ::8]


def depths() -> F32x1:
    """The metres that the nominal constants give each raw value."""
    return (1 / (_OFFSET - _SLOPE * np.arange(_FARTHEST_RAW + 1))).astype(np.float32)


def factory_inverse_depth(nominal_m: np.ndarray) -> np.ndarray:
    """In 1 / metres, of what the nominal constants put at these depths."""
    return USUAL.inverse_depth((_OFFSET - 1 / nominal_m) / _SLOPE)


def raw_geometry(device: FactoryCalibration, lens: Calibration | None, name: object) -> tuple[F32x1, Intrinsics]:
    """The table and the camera for a Kinect's raw values, given a profile or a camera file that a user named.

    One that only repeats the nominal or the usual lens knows less than the device does.
    """
    camera = lens.camera(SHAPE, name) if lens else device.camera
    generic = any(np.allclose((camera.fx, camera.fy), (each.fx, each.fy), atol=0.01) for each in (CAMERA, USUAL.camera))
    return disparity_metres(device), device.camera if generic and camera.sensor == KINECT_LABEL else camera


def recalibrated(frame: Frame) -> Frame:
    """A frame that was saved with the nominal lens, as the factory calibration sees it. Any other is left as it is."""
    lens = _factory_lenses().get(frame.camera)
    if lens is None:
        return frame
    # Millimetres from libfreenect or OpenNI are right already, and soon show values that the constants cannot give.
    metres, possible = _from_millimetres()
    nominal = frame.metres[1] == linear_metres(_MILLIMETRE)[1] and possible[frame.values[_SAMPLE]].all()
    return replace(frame, camera=lens, metres=metres if nominal else frame.metres)


@cache
def _factory_lenses() -> dict[Intrinsics, Intrinsics]:
    """By the nominal lens, as `depthid record` wrote it for each rotation."""
    blank = Frame(np.empty(SHAPE, np.uint16), linear_metres(_MILLIMETRE), CAMERA)
    lenses = {}
    for degrees in (0, 90, 180, 270):
        nominal = blank.turned(degrees).camera
        written = replace(nominal, cx=round(nominal.cx, 3), cy=round(nominal.cy, 3))
        lenses[written] = replace(blank, camera=USUAL.camera).turned(degrees).camera
    return lenses


@cache
def _from_millimetres() -> tuple[F32x1, np.ndarray]:
    """The metres that each nominal millimetre stands for, and whether any raw value gave it."""
    millimetres = np.rint(depths() / _MILLIMETRE).astype(np.uint16)
    inverse_depth, possible = np.zeros(1 << 16), np.zeros(1 << 16, bool)
    inverse_depth[1:] = factory_inverse_depth(np.arange(1, 1 << 16) * _MILLIMETRE)
    inverse_depth[millimetres] = USUAL.inverse_depth(np.arange(len(millimetres)))  # which undoes the rounding too
    possible[0] = possible[millimetres] = True
    return metres_table(inverse_depth), possible
