"""Saves frames as 16-bit PNG images beside a `camera.toml`."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from depthid.errors import DepthidError
from depthid.kernels.arrays import U16x2
from depthid.sensors.calibration import CAMERA_FILE, MILLIMETRE
from depthid.sensors.formats.folder import TIMES_FILE
from depthid.sensors.frame import FRAME_INTERVAL, Frame, linear_metres

QUICK_COMPRESSION = 1  # keeps up with a sensor; the default takes several times as long for a tenth less


def write_clip(folder: str | Path, frames: Iterable[Frame], *, compression: int = QUICK_COMPRESSION) -> int:
    """Returns how many frames were saved. If the frames fail or are interrupted, those saved so far stay readable."""
    folder = Path(folder)
    if folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise DepthidError(f"{folder} is not empty. Name a new folder, so that nothing is overwritten or mixed.")
    times: dict[str, float] = {}
    calibration = ""
    try:
        for frame in frames:
            values, unit_m = _linear(frame)
            if not times:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # they show faces
                calibration = _camera_text(frame, unit_m)
                (folder / CAMERA_FILE).write_text(calibration, encoding="utf-8")
            elif _camera_text(frame, unit_m) != calibration:
                raise DepthidError(
                    f"{frame.name} has other intrinsics than the frames before it. Give it its own folder."
                )
            name = f"{len(times):06}.png"
            _save(values, folder / name, compression)
            times[name] = frame.time
    finally:
        _write_times(folder, times)
    return len(times)


def _linear(frame: Frame) -> tuple[U16x2, float]:
    """Values that count in some unit stay as they are; disparities become millimetres."""
    unit_m = float(str(frame.metres[1]))  # the shortest decimal that gives this float32
    if frame.metres[0] == 0 and np.array_equal(frame.metres, linear_metres(unit_m)):
        return frame.values, unit_m
    return np.rint(frame.metres / MILLIMETRE).astype(np.uint16)[frame.values], MILLIMETRE


def _camera_text(frame: Frame, unit_m: float) -> str:
    camera = frame.camera
    numbers = {"fx": camera.fx, "fy": camera.fy}
    if (2 * camera.cy + 1, 2 * camera.cx + 1) != frame.values.shape:  # left out, it fits crops of every size
        numbers |= {"cx": camera.cx, "cy": camera.cy}
    keys = {"version": 1, "sensor": camera.sensor, **{key: round(float(value), 3) for key, value in numbers.items()}}
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in (keys | {"depth_unit_m": unit_m}).items())


def _save(values: U16x2, path: Path, compression: int) -> None:
    unfinished = path.with_name(f".{path.name}")
    try:
        Image.fromarray(values).save(unfinished, "PNG", compress_level=compression)
        unfinished.rename(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _write_times(folder: Path, times: dict[str, float]) -> None:
    """Only if they differ from what a reader assumes."""
    start = next(iter(times.values()), 0.0)
    since = {name: time - start for name, time in times.items()}
    regular = all(math.isclose(time, n * FRAME_INTERVAL, abs_tol=1e-4) for n, time in enumerate(since.values()))
    if any(since.values()) and not regular:
        (folder / TIMES_FILE).write_text("".join(f"{name} {time:.4f}\n" for name, time in since.items()))
