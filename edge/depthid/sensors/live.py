"""What live drivers share, plug-ins too: their protocol, and the options after a name, as in `kinect:tilt=10`."""

import time
from collections.abc import Iterable, Sequence
from typing import Annotated, Protocol, runtime_checkable

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from depthid.errors import DepthidError
from depthid.sensors.calibration import Calibration, Keys, unknown_key
from depthid.sensors.clip import Clip
from depthid.sensors.frame import Frame, linear_metres

SILENCE_S = 4.0  # longer than either sensor takes to give its first frame
Serial = Annotated[str, msgspec.Meta(pattern=r"^[0-9A-Za-z_-]*$", max_length=64)]


@runtime_checkable
class LiveSensor(Clip, Protocol):
    """A clip from a device. `frames` opens it, gives the newest frames, and raises DepthidError if they stop."""

    @property
    def problems(self) -> Sequence[str]:
        """What is wrong although frames arrive, as sentences. Any thread may read them; opening again clears them."""


def live_frame(values: ArrayLike, calibration: Calibration) -> Frame:
    """A frame that arrived just now. The image is copied, since drivers lend their buffers."""
    image = np.asarray(values)
    if image.ndim != 2 or not image.size or image.dtype.newbyteorder("=") != np.uint16:
        raise DepthidError(
            f"the sensor's driver gave {image.dtype} of shape {image.shape}. It should give one image of uint16."
        )
    camera, metres = calibration.camera(image.shape, "the sensor's image"), linear_metres(calibration.depth_unit_m)
    return Frame(np.array(image, np.uint16, order="C"), metres, camera, time.monotonic(), camera.sensor)


def problems_of(clips: Iterable[Clip]) -> list[str]:
    return [problem for clip in clips if isinstance(clip, LiveSensor) for problem in clip.problems]


def parse_options(source: str, kind: type[Keys]) -> Keys:
    """A word with no `=` is the serial number."""
    words = [word for word in source.partition(":")[2].split(",") if word.strip()]
    pairs = [word.split("=", 1) if "=" in word else ["serial", word] for word in words]
    keys = {key.strip(): value.strip() for key, value in pairs}
    if complaint := unknown_key(keys, kind.__struct_fields__):
        raise DepthidError(f"source {source!r}: {complaint}")
    if len(keys) < len(pairs):
        raise DepthidError(f"source {source!r} gives an option twice. Write each once, as key=value.")
    try:
        return msgspec.convert(keys, kind, strict=False)
    except msgspec.ValidationError as error:
        raise DepthidError(f"source {source!r}: {error}. {kind.__doc__}") from error
