"""Reads one frame from one file, whatever its format."""

import struct
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x1
from depthid.sensors import calibration, disparity, nominal_kinect
from depthid.sensors.calibration import BIWI_FILE, CAMERA_FILE, Calibration
from depthid.sensors.formats import images
from depthid.sensors.frame import LARGEST_SCENE_M, Camera, Frame, linear_metres

BIWI_ENDING, CLOUD_ENDING = "_depth.bin", ".pcd"
DECODERS = {
    ".png": images.decode_png,
    ".pgm": images.decode_pgm,
    ".npy": images.decode_npy,
    BIWI_ENDING: images.decode_biwi,
}
ENDINGS = (*DECODERS, CLOUD_ENDING)
MAX_FILE_BYTES = 1 << 28


@dataclass(frozen=True)
class FrameReader:
    """Reads the frame files of one folder, and looks their intrinsics up once."""

    folder: Path
    profile: Calibration | None

    def read(self, file_name: str) -> Frame:
        path = self.folder / file_name
        ending = ending_of(file_name)
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DepthidError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, which is too large for one frame.")
        if ending is None or picture_in(path):
            raise not_a_frame(path)
        try:
            return self._decode(path, ending)
        except (ValueError, OverflowError, struct.error) as error:
            cause = " ".join(str(error).split())[:120]
            message = f"{path} is cut short, damaged or not a depth frame ({cause}). Replace or remove it."
            raise DepthidError(message) from error

    def _decode(self, path: Path, ending: str) -> Frame:
        if ending == CLOUD_ENDING:
            from depthid.sensors.formats.cloud import cloud_frame

            return cloud_frame(path)
        data = path.read_bytes()
        if (raw := disparity.decode_fakenect(data)) is not None:
            return Frame(raw, *self._kinect, name=str(path))
        values = DECODERS[ending](data)
        intrinsics = self._biwi if ending == BIWI_ENDING else self._calibration
        if intrinsics is None:
            raise DepthidError(
                f"{path} has unknown intrinsics. Put a {CAMERA_FILE} (fx, fy, cx, cy, depth_unit_m) in its folder, "
                f"or pass --camera with one of {', '.join(calibration.profile_names())}."
            )
        frame = _frame(values, intrinsics.depth_unit_m, intrinsics.camera(values.shape, path), str(path))
        return nominal_kinect.recalibrated(frame)

    @cached_property
    def _calibration(self) -> Calibration | None:
        return calibration.nearest_calibration(self.folder) or self.profile

    @cached_property
    def _kinect(self) -> tuple[F32x1, Camera]:
        """The format names its sensor, so a camera file further up is about other recordings."""
        own = self.folder / CAMERA_FILE
        lens = calibration.read_camera_file(own) if own.is_file() else None
        return nominal_kinect.raw_geometry(disparity.recorded_calibration(self.folder), lens, self.folder)

    @cached_property
    def _biwi(self) -> Calibration | None:
        own = self.folder / BIWI_FILE
        return calibration.read_biwi_calibration(own) if own.is_file() else self._calibration


def ending_of(file_name: str) -> str | None:
    return next((ending for ending in ENDINGS if file_name.lower().endswith(ending)), None)


def picture_in(path: Path) -> str | None:
    with path.open("rb", buffering=0) as file:
        return images.kind_of_picture(file.read(images.HEADER_BYTES))


def not_a_frame(path: Path) -> DepthidError:
    if picture := picture_in(path):
        return DepthidError(f'{path} is {picture}; depth images are 16-bit grey. Record with "depthid record".')
    return DepthidError(f"{path} is not a depth frame ({', '.join(ENDINGS)}) or a recording (.bag, .db3).")


def _frame(values: NDArray[Any], unit_m: float, camera: Camera, name: str) -> Frame:
    if values.dtype.kind == "f":
        readings = values[np.isfinite(values) & (values > 0)]
        in_metres = readings.size == 0 or np.median(readings) < LARGEST_SCENE_M
        return Frame.of_depth(values if in_metres else values.astype(np.float64) * unit_m, camera, name)
    if values.dtype != np.uint16:
        if values.max() > np.iinfo(np.uint16).max:
            raise ValueError("its values exceed 16 bits")
        values = values.clip(0)
    return Frame(np.require(values, np.uint16, ["C", "ALIGNED", "WRITEABLE"]), linear_metres(unit_m), camera, name=name)
