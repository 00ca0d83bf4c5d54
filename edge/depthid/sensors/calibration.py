"""Where intrinsics come from when a frame's file holds none: a profile, `camera.toml`, or another program's file."""

import math
import os
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from depthid.errors import DepthidError
from depthid.sensors.formats import intrinsics
from depthid.sensors.formats.messages import cause_of, say_once
from depthid.sensors.frame import Intrinsics

CAMERA_FILE = "camera.toml"
BIWI_FILE = "depth.cal"
FIRMWARE_CONFIG = Path(str(files("depthid") / "firmware_config"))
PROFILES = FIRMWARE_CONFIG / "profiles"
MAX_BYTES = 1 << 16  # a calibration is a dozen lines
MILLIMETRE = 0.001
# Other programs name their intrinsics freely, so a few files are looked into, in the frames' folder and just above it.
FOREIGN_LEVELS, MAX_FOREIGN_FILES = 3, 32
_INTRINSICS_NAME = re.compile(r"intrinsic|cam|calib|depth|^ost\.")
_COLOUR_NAME = re.compile(r"colou?r|rgb")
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
    cropped: bool = False  # frames may be any smaller size
    fx: FocalLength
    fy: FocalLength
    cx: Centre | None = None
    cy: Centre | None = None
    depth_unit_m: DepthUnit
    mirrored: bool = False

    def camera(self, shape: tuple[int, ...], name: object) -> Intrinsics:
        height, width = shape
        full_width, full_height = self.width or width, self.height or height
        if self.cropped:  # and perhaps turned
            fits = min(shape) <= min(full_width, full_height) and max(shape) <= max(full_width, full_height)
        else:
            fits = (width, height) == (full_width, full_height)
        if not fits:
            raise DepthidError(
                f"{name} is {width} x {height}, but its intrinsics are for {full_width} x {full_height}. "
                f"Give intrinsics for this size, with --camera or else in a {CAMERA_FILE} beside it."
            )
        cx = (width - 1) / 2 if self.cx is None else self.cx
        cy = (height - 1) / 2 if self.cy is None else self.cy
        return Intrinsics(
            self.fx, self.fy, cx, cy, KINECT_LABEL if self.sensor == NOMINAL_KINECT_LABEL else self.sensor
        )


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
    """From this folder, or the nearest above it that has one: above where it really lies, else above a link to it.

    A `camera.toml` wins over another program's file, unless that is nearer and contradicts it.
    """
    starts = (folder.resolve(), Path(os.path.normpath(folder.absolute())))
    foreign: list[Path] = []
    for level, place in (each for start in starts for each in enumerate((start, *start.parents))):
        if (place / CAMERA_FILE).is_file():
            own = read_camera_file(place / CAMERA_FILE)
            nearer = _usable(foreign)
            if nearer and not any(_agree(own, other) for other in nearer.values()):
                raise _contradiction(min(nearer), place / CAMERA_FILE)
            return own
        if not foreign and level < FOREIGN_LEVELS:
            foreign = _foreign_files(place, any_name=level == 0)
    for path in foreign[1:]:
        if not _agree(_foreign_calibration(foreign[0])[0], _foreign_calibration(path)[0]):
            raise _contradiction(foreign[0], path)
    return read_camera_file(foreign[0]) if foreign else None


def _foreign_files(folder: Path, *, any_name: bool) -> list[Path]:
    """Open3D's or ROS's intrinsics of the depth camera. Those named after the colour camera are passed over."""
    names = []
    with suppress(PermissionError):
        names = [entry.name for entry in os.scandir(folder) if entry.name.lower().endswith(intrinsics.ENDINGS)]
    likely = {name for name in names if _INTRINSICS_NAME.search(name.lower())}
    found = []
    for name in sorted(names if any_name else likely, key=lambda name: (name not in likely, name))[:MAX_FOREIGN_FILES]:
        if name.startswith(".") or (_COLOUR_NAME.search(name.lower()) and "depth" not in name.lower()):
            continue
        with suppress(ValueError, OSError):
            if (folder / name).is_file() and intrinsics.holds_camera_matrix(small_text(folder / name)):
                found.append(folder / name)
    return [path for path in found if "depth" in path.name.lower()] or found


def _usable(paths: list[Path]) -> dict[Path, Calibration]:
    usable = {}
    for path in paths:
        with suppress(DepthidError):
            usable[path] = _foreign_calibration(path)[0]
    return usable


def _agree(one: Calibration, other: Calibration) -> bool:
    return math.isclose(one.fx, other.fx, rel_tol=0.01) and math.isclose(one.fy, other.fy, rel_tol=0.01)


def _contradiction(one: Path, other: Path) -> DepthidError:
    return DepthidError(f"{one} and {other} give different intrinsics. Name the depth camera's with --camera.")


def _foreign_calibration(path: Path) -> tuple[Calibration, bool]:
    """Also whether the file gives the unit of depth."""
    try:
        text = small_text(path)
        keys = intrinsics.json_keys(text) if path.suffix.lower() == ".json" else intrinsics.yaml_keys(text, path)
        return msgspec.convert({"depth_unit_m": MILLIMETRE} | keys, Calibration, strict=False), "depth_unit_m" in keys
    except (ValueError, RecursionError) as error:
        advice = f"Save it again from Open3D or ROS, or write a {CAMERA_FILE}."
        raise DepthidError(f"{path} holds no usable intrinsics ({cause_of(error)}). {advice}") from error


def read_viewer_metadata(path: Path) -> Calibration:
    try:
        keys = intrinsics.viewer_keys(small_text(path))
        return msgspec.convert({"depth_unit_m": MILLIMETRE} | keys, Calibration, strict=False)
    except ValueError as error:
        advice = "Use the file as RealSense Viewer saved it."
        raise DepthidError(f"{path} holds no usable intrinsics ({cause_of(error)}). {advice}") from error


def say_millimetres(source: Path) -> None:
    say_once(f"{source} gives no unit of depth, so took millimetres. For another, write a {CAMERA_FILE}.")


def read_camera_file(path: Path) -> Calibration:
    """TOML, or by its name's ending Open3D's JSON or ROS's YAML."""
    if path.suffix.lower() in intrinsics.ENDINGS:
        found, has_unit = _foreign_calibration(path)
        if not has_unit:
            say_millimetres(path)
        return found
    advice = (
        "It needs your own camera's focal lengths in pixels as fx and fy, and depth_unit_m (0.001 for millimetres). "
        "Another camera's values can give wrong names."
    )
    return read_keys(path, Calibration, advice)


def read_keys(path: Path, kind: type[Keys], advice: str) -> Keys:
    """A small, flat TOML file."""
    try:
        keys = tomllib.loads(small_text(path).replace("\xa0", " "))  # as pasted from a web page
        if complaint := unknown_key(keys, kind.__struct_fields__):
            raise DepthidError(f"{path}: {complaint}")
        return msgspec.convert(keys, kind, strict=False)
    except (ValueError, RecursionError) as error:
        raise DepthidError(f"{path}: {error}. {advice}") from error


def read_biwi_calibration(path: Path) -> Calibration:
    """The file opens with the 3 x 3 camera matrix."""
    try:
        fx, _, cx, _, fy, cy = small_text(path).split()[:6]
        keys = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "depth_unit_m": MILLIMETRE, "sensor": KINECT_LABEL}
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
