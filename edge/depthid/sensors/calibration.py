"""Where intrinsics come from when a frame's file holds none: `camera.toml`, BIWI's `depth.cal`, or a profile."""

import os
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from depthid.errors import DepthidError
from depthid.sensors.frame import Camera

CAMERA_FILE = "camera.toml"
BIWI_FILE = "depth.cal"
FIRMWARE_CONFIG = Path(str(files("depthid") / "firmware_config"))
PROFILES = FIRMWARE_CONFIG / "profiles"
MAX_BYTES = 1 << 16  # a calibration is a dozen lines
# Views under the first label may hold the nominal constants of 0.1.0, so no frame carries it any more.
NOMINAL_KINECT_LABEL, KINECT_LABEL = "kinect-v1", "kinect-v1-factory"

# The bounds catch a focal length in millimetres or normalised, and a unit given as "values per metre".
FocalLength = Annotated[float, msgspec.Meta(ge=50, le=50_000)]
Centre = Annotated[float, msgspec.Meta(ge=-50_000, le=50_000)]
DepthUnit = Annotated[float, msgspec.Meta(ge=1e-6, le=1)]
Keys = TypeVar("Keys", bound=msgspec.Struct)


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    """The keys of `camera.toml`."""

    version: Literal[1] = 1
    sensor: Annotated[str, msgspec.Meta(max_length=32)] = "unknown"
    width: int | None = None
    height: int | None = None
    fx: FocalLength
    fy: FocalLength
    cx: Centre | None = None
    cy: Centre | None = None
    depth_unit_m: DepthUnit
    mirrored: bool = False

    def camera(self, shape: tuple[int, ...], name: object) -> Camera:
        height, width = shape
        if self.width not in (None, width) or self.height not in (None, height):
            raise DepthidError(
                f"{name} is {width} x {height}, but its intrinsics are for {self.width or width} x "
                f"{self.height or height}. Put a {CAMERA_FILE} for this size beside it."
            )
        cx = (width - 1) / 2 if self.cx is None else self.cx
        cy = (height - 1) / 2 if self.cy is None else self.cy
        return Camera(self.fx, self.fy, cx, cy, KINECT_LABEL if self.sensor == NOMINAL_KINECT_LABEL else self.sensor)


def profile_names() -> list[str]:
    return sorted(file.stem for file in PROFILES.glob("*.toml"))


def read_profile(profile: str) -> Calibration:
    """A shipped profile by name, or any camera file by path."""
    if profile in profile_names():
        return read_camera_file(PROFILES / f"{profile}.toml")
    if Path(profile).is_file():
        return read_camera_file(Path(profile))
    raise DepthidError(f"no camera profile or file is called {profile!r}. Profiles: {', '.join(profile_names())}.")


def nearest_calibration(folder: Path) -> Calibration | None:
    """From this folder, or the nearest above it that has one: above where it really lies, else above a link to it."""
    starts = (folder.resolve(), Path(os.path.normpath(folder.absolute())))
    for place in (place for start in starts for place in (start, *start.parents)):
        if (place / CAMERA_FILE).is_file():
            return read_camera_file(place / CAMERA_FILE)
    return None


def read_camera_file(path: Path) -> Calibration:
    advice = (
        "It needs your own camera's focal lengths in pixels as fx and fy, and depth_unit_m (0.001 for millimetres). "
        "Another camera's values can give wrong names."
    )
    return read_keys(path, Calibration, advice)


def read_keys(path: Path, kind: type[Keys], advice: str) -> Keys:
    """A small, flat TOML file."""
    try:
        keys = tomllib.loads(small_text(path))
        if complaint := unknown_key(keys, kind.__struct_fields__):
            raise DepthidError(f"{path}: {complaint}")
        return msgspec.convert(keys, kind, strict=False)
    except (ValueError, RecursionError) as error:
        raise DepthidError(f"{path}: {error}. {advice}") from error


def read_biwi_calibration(path: Path) -> Calibration:
    """The file opens with the 3 x 3 camera matrix."""
    try:
        fx, _, cx, _, fy, cy = small_text(path).split()[:6]
        keys = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "depth_unit_m": 0.001, "sensor": KINECT_LABEL}
        return msgspec.convert(keys, Calibration, strict=False)
    except ValueError as error:
        raise DepthidError(f"{path} does not open with a 3 x 3 camera matrix. Copy it again.") from error


def unknown_key(given: Iterable[str], known: tuple[str, ...]) -> str | None:
    """A complaint about the first key that is not known, with the nearest that is."""
    for key in given:
        if key not in known:
            nearest = get_close_matches(key.lower(), known, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"The keys are {', '.join(known)}."
            return f"unknown key {key[:40]!r}. {hint}"
    return None


def small_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"over {MAX_BYTES >> 10} KB")
    return path.read_text(encoding="utf-8-sig")
