"""Checks what callers pass to the Python interface, and turns it into what the pipeline takes."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from depthid.api.camera import Camera
from depthid.errors import DepthidError
from depthid.identity.models import Models
from depthid.kernels.kernel import require_kernels
from depthid.sensors.depth_array import array_frame
from depthid.sensors.formats.images import MAX_PIXELS
from depthid.sensors.frame import Frame
from depthid.sensors.nominal_kinect import recalibrated

_COARSEST_UNIT_M = 0.005  # for integers; with larger steps no face keeps its shape
_IMPOSSIBLE_M = 100  # no depth camera sees mostly this far, and any scene in millimetres is further


@cache
def shipped_models() -> Models:
    require_kernels()  # first: loading the models runs a kernel, and would blame its failure on them
    return Models.load()


def checked_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise DepthidError(f"A gallery is given by its file's path, not as {type(path).__name__}.")
    return Path(path).expanduser().absolute()


def checked_rotation(degrees: int) -> int:
    if degrees not in (0, 90, 180, 270):
        raise DepthidError(f"rotation is {degrees!r}. Give 0, 90, 180 or 270, in degrees clockwise.")
    return int(degrees)


def checked_frame(depth: ArrayLike, camera: Camera, time: float = 0.0) -> Frame:
    """It may share the caller's memory, so it must not outlive the call."""
    if not isinstance(camera, Camera):
        raise DepthidError(f"camera is {type(camera).__name__}. Give a depthid.Camera(fx=, fy=, depth_unit_m=).")
    values, calibration = _image(depth), camera.calibration
    intrinsics = calibration.camera(values.shape, "depth")
    frame = array_frame(values, calibration.depth_unit_m, intrinsics, time=time, defer=True)
    if calibration.depth_unit_m > _COARSEST_UNIT_M:
        _check_coarse_unit(values, calibration.depth_unit_m, frame)
    frame = recalibrated(frame)
    return frame.unmirrored() if calibration.mirrored else frame


def _image(depth: ArrayLike) -> NDArray[Any]:
    try:
        values = np.asarray(depth if type(depth) is np.ndarray else np.ma.filled(depth, 0))
    except (ValueError, TypeError, RuntimeError) as error:
        raise DepthidError(f"depth cannot be read as an array ({error}). Give one image of numbers.") from error
    if values.ndim == 3 and 1 in (values.shape[0], values.shape[2]):
        values = values[..., 0] if values.shape[2] == 1 else values[0]
    if values.dtype.kind not in "uif":
        kind = f"an array of {values.dtype}" if values.ndim else type(depth).__name__
        raise DepthidError(f"depth is {kind}. Give a 2-D array of integers or floats.")
    if values.ndim != 2 or min(values.shape) < 4 or values.size > MAX_PIXELS:
        raise DepthidError(
            f"depth has the shape {values.shape}. Give one image of up to {MAX_PIXELS:,} pixels, as rows by columns, "
            "with one distance in each. Of an organised point cloud, give the z values."
        )
    if values.itemsize == 1:
        raise DepthidError("depth is 8-bit, which is a picture of depth. Give the camera's 16-bit or float values.")
    return values


def _check_coarse_unit(values: NDArray[Any], unit_m: float, frame: Frame) -> None:
    """Millimetres that are declared as metres would otherwise show no face, and no error. They put nothing in reach."""
    fault, middle = None, len(values) // 2
    if values.dtype.kind != "f":
        fault = "depth holds integers, which in that unit are too coarse for a face"
    elif not np.count_nonzero(frame.window(range(middle, middle + 1), range(values.shape[1]))[middle]):
        readings = values[np.isfinite(values) & (values > 0)]
        if readings.size and (median_m := float(np.median(readings)) * unit_m) > _IMPOSSIBLE_M:
            fault = f"the scene would then be {median_m:,.0f} m away"
    if fault:
        raise DepthidError(f"depth_unit_m is {unit_m:g}, but {fault}. For millimetres, give depth_unit_m=0.001.")
