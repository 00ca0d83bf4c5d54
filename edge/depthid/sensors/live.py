"""The options that follow a live sensor's name, as in `kinect:tilt=10` or `realsense:0123456789,preset=d415`."""

from typing import Annotated

import msgspec

from depthid.errors import DepthidError
from depthid.sensors.calibration import Keys, unknown_key

SILENCE_S = 4.0  # longer than either sensor takes to give its first frame
Serial = Annotated[str, msgspec.Meta(pattern=r"^[0-9A-Za-z_-]*$", max_length=64)]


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
