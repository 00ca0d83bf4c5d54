"""`depthid.Camera`"""

import os
from dataclasses import dataclass, fields
from functools import cached_property

import msgspec
import numpy as np

from depthid.errors import DepthidError
from depthid.sensors.calibration import Calibration, read_profile


@dataclass(frozen=True, kw_only=True)
class Camera:
    """What turns a depth image into metres. The fields are the keys of `camera.toml`."""

    fx: float  # focal lengths in pixels
    fy: float
    depth_unit_m: float  # the metres in one step of a depth value: 0.001 for millimetres, 1 for metres
    cx: float | None = None  # the principal point in pixels; by default the image's centre
    cy: float | None = None
    width: int | None = None  # if given, images of another size are refused
    height: int | None = None
    mirrored: bool = False  # whether the images come as in a mirror
    sensor: str = "unknown"  # a label that is stored with enrolled views

    def __post_init__(self) -> None:
        _ = self.calibration

    @classmethod
    def load(cls, profile: str | os.PathLike[str]) -> "Camera":
        """From a camera file, or from a shipped profile by its name."""
        calibration = read_profile(os.fspath(profile))
        return cls(**{field.name: getattr(calibration, field.name) for field in fields(cls)})

    @cached_property
    def calibration(self) -> Calibration:
        """The checked values, for depthid's own use."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        plain = {key: value.item() if isinstance(value, np.generic) else value for key, value in given.items()}
        try:
            return msgspec.convert(plain, Calibration, strict=False)
        except msgspec.ValidationError as error:
            raise DepthidError(
                f"Camera: {str(error).replace('$.', '')}. Give fx, fy, cx and cy in pixels, and depth_unit_m in "
                "metres (0.001 for millimetres)."
            ) from error
