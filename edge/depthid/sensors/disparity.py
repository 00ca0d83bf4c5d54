"""The Kinect v1's raw 11-bit values, live or as fakenect records them, and the calibration that gives them a size."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x1, U16x2
from depthid.sensors.calibration import KINECT_LABEL, small_text
from depthid.sensors.frame import Intrinsics

DEVICE_FILE = "device.json"  # where fakenect-record keeps the calibration, since libfreenect 0.6
NO_READING = 2047
FAKENECT_HEADER = b"P5 640 480 65535\n"
SHAPE = (480, 640)
FARTHEST_M = 10.0  # out there one step is over a quarter of a metre


class FactoryCalibration(msgspec.Struct, frozen=True):
    """What the factory stored in one Kinect, by the names in `device.json`. The defaults are the usual values.

    Devices differ by a percent or two, so a value outside these bounds was misread.
    """

    dcmos_emitter_distance: Annotated[float, msgspec.Meta(ge=6.5, le=8.5)] = 7.5  # the baseline, in centimetres
    reference_distance: Annotated[float, msgspec.Meta(ge=100, le=140)] = 120.0  # of the reference plane, likewise
    reference_pixel_size: Annotated[float, msgspec.Meta(ge=0.09, le=0.12)] = 0.1042  # on it, at 1280 pixels across
    const_shift: Annotated[float, msgspec.Meta(ge=150, le=250)] = 200.0  # that plane's disparity, in such pixels

    @property
    def camera(self) -> Intrinsics:
        focal = self.reference_distance / (2 * self.reference_pixel_size)
        return Intrinsics(focal, focal, SHAPE[1] / 2, SHAPE[0] / 2, KINECT_LABEL)

    def inverse_depth(self, raw: np.ndarray) -> np.ndarray:
        """In 1 / metres. A raw value counts quarters of a pixel, and libfreenect takes off 3/8 of one."""
        shift_cm = (raw / 4 - self.const_shift - 0.375) * self.reference_pixel_size
        return np.asarray(100 * (1 - shift_cm / self.dcmos_emitter_distance) / self.reference_distance)


USUAL = FactoryCalibration()


@lru_cache(maxsize=4)
def disparity_metres(calibration: FactoryCalibration) -> F32x1:
    return metres_table(calibration.inverse_depth(np.arange(NO_READING)))


def metres_table(inverse_depth: np.ndarray) -> F32x1:
    """A frame's table from the inverse depths of its first values; all others are no reading."""
    metres = np.zeros(1 << 16, np.float32)
    np.divide(1, inverse_depth, out=metres[: len(inverse_depth)], where=inverse_depth >= 1 / FARTHEST_M)
    return metres


def checked_calibration(values: dict[str, object]) -> FactoryCalibration:
    """Raises ValueError for one that no Kinect has."""
    return msgspec.convert({key: values.get(key) for key in FactoryCalibration.__struct_fields__}, FactoryCalibration)


class _RegistrationInfo(msgspec.Struct):
    zero_plane_info: dict[str, object]


class _DeviceFile(msgspec.Struct):
    reg_info: _RegistrationInfo
    const_shift: float


def recorded_calibration(folder: Path) -> FactoryCalibration:
    """Of the Kinect that made a fakenect recording; the usual one if the recording does not say."""
    path = folder / DEVICE_FILE
    if not path.is_file():
        return USUAL
    try:
        device = msgspec.json.decode(small_text(path), type=_DeviceFile)
        return checked_calibration(device.reg_info.zero_plane_info | {"const_shift": device.const_shift})
    except (ValueError, RecursionError) as error:
        advice = "Restore it, or remove it to use the usual factory values."
        raise DepthidError(f"{path} holds no Kinect's calibration ({error}). {advice}") from error


def decode_fakenect(data: bytes) -> U16x2 | None:
    """The values of a fakenect frame, or None for any other file.

    It poses as a PGM, with its bytes the wrong way round. No true PGM of a scene stays within 11 bits when read so.
    """
    if not data.startswith(FAKENECT_HEADER):
        return None
    count = SHAPE[0] * SHAPE[1]
    values = np.frombuffer(data, "<u2", count, len(FAKENECT_HEADER)).astype(np.uint16)  # the copy aligns them
    return values.reshape(SHAPE) if 0 < values.max() <= NO_READING else None
