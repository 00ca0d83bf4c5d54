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
    """The mode and the options that a RealSense is given."""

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
            "emitter_enabled": None if self.viewer_json else 1,  # a camera keeps what the last program left
            "laser_power": self.laser_power_mw,
            "depth_units": self.depth_unit_m,
        }
        return {name: value for name, value in options.items() if value is not None}

    @property
    def disparity_shift(self) -> int:
        """In pixels. It moves both ends of the camera's range nearer."""
        return _viewer_settings(self.viewer_json).disparity_shift if self.viewer_json else 0


class _ViewerSettings(msgspec.Struct):
    """The few keys of the Viewer's export that librealsense leaves to its caller, or that limit the range."""

    width: int = msgspec.field(name="stream-width", default=848)
    height: int = msgspec.field(name="stream-height", default=480)
    fps: int = msgspec.field(name="stream-fps", default=30)
    disparity_shift: int = msgspec.field(name="param-disparityshift", default=0)


def _viewer_settings(text: str) -> _ViewerSettings:
    """Older exports are flat; newer ones have sections."""
    keys = msgspec.json.decode(text, type=dict)
    sections = {key: value for section in keys.values() if isinstance(section, dict) for key, value in section.items()}
    return msgspec.convert(keys | sections, _ViewerSettings, strict=False)


def read_preset(preset: str) -> Preset:
    shipped = {file.stem: file for file in sorted(PRESETS.glob("*.toml"))}
    path = shipped.get(preset, Path(preset))
    if not path.is_file():
        raise DepthidError(f"no RealSense preset or file is called {preset!r}. Presets: {', '.join(shipped)}.")
    if path.suffix.lower() != ".json":
        return read_keys(path, Preset, f"Start from a copy of {shipped['default']}.")
    try:
        text = json.dumps(json.loads(small_text(path)))
        stream = _viewer_settings(text)
        return Preset(stream.width, stream.height, stream.fps, viewer_json=text)
    except (ValueError, RecursionError) as error:
        raise DepthidError(f"{path}: {error}. Export it again from RealSense Viewer.") from error
