"""How a RealSense is set up: a shipped preset, a file like one, or the JSON that RealSense Viewer exports."""

import json
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from depthid.errors import DepthidError
from depthid.sensors.calibration import FIRMWARE_CONFIG, read_keys, small_text

PRESETS = FIRMWARE_CONFIG / "presets"
VISUAL_PRESETS = {"default": 1, "hand": 2, "high_accuracy": 3, "high_density": 4, "medium_density": 5}  # the firmware's


class Preset(msgspec.Struct, frozen=True):
    width: int = 848
    height: int = 480
    fps: int = 30
    visual_preset: Literal["default", "hand", "high_accuracy", "high_density", "medium_density"] | None = None
    laser_power_mw: Annotated[float, msgspec.Meta(ge=0)] | None = None
    depth_unit_m: Annotated[float, msgspec.Meta(ge=1e-5, le=0.01)] | None = None
    viewer_json: str = ""

    def options(self) -> dict[str, float]:
        """By librealsense's names. The visual preset comes first, since it resets the others."""
        options = {
            "visual_preset": VISUAL_PRESETS.get(self.visual_preset or ""),
            "laser_power": self.laser_power_mw,
            "depth_units": self.depth_unit_m,
        }
        return {name: value for name, value in options.items() if value is not None}


def read_preset(preset: str) -> Preset:
    shipped = {file.stem: file for file in sorted(PRESETS.glob("*.toml"))}
    path = shipped.get(preset, Path(preset))
    if not path.is_file():
        raise DepthidError(f"no RealSense preset or file is called {preset!r}. Presets: {', '.join(shipped)}.")
    if path.suffix.lower() != ".json":
        return read_keys(path, Preset, f"Start from a copy of {shipped['default']}.")
    try:
        return Preset(viewer_json=json.dumps(json.loads(small_text(path))))
    except (ValueError, RecursionError) as error:
        raise DepthidError(f"{path}: {error}. Export it again from RealSense Viewer.") from error
