"""The Kinect v1's raw 11-bit values, live or as fakenect records them."""

from functools import cache

import numpy as np

from depthid.kernels.arrays import F32x1, U16x2

PROFILE = "kinect-v1"
NO_READING = 2047
FAKENECT_HEADER = b"P5 640 480 65535\n"
SHAPE = (480, 640)
# Nominally 1 / metres = OFFSET - SLOPE * value. Past FARTHEST (about 10 m) one step is over a third of a metre.
OFFSET, SLOPE = 3.3309495, 0.0030711
FARTHEST = 1054


@cache
def disparity_metres() -> F32x1:
    metres = np.zeros(1 << 16, np.float32)
    metres[: FARTHEST + 1] = 1 / (OFFSET - SLOPE * np.arange(FARTHEST + 1))
    return metres


def decode_fakenect(data: bytes) -> U16x2 | None:
    """The values of a fakenect frame, or None for any other file.

    It poses as a PGM, with its bytes the wrong way round. No true PGM of a scene stays within 11 bits when read so.
    """
    if not data.startswith(FAKENECT_HEADER):
        return None
    count = SHAPE[0] * SHAPE[1]
    values = np.frombuffer(data, "<u2", count, len(FAKENECT_HEADER)).astype(np.uint16)  # the copy aligns them
    return values.reshape(SHAPE) if 0 < values.max() <= NO_READING else None
