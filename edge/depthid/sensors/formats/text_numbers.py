"""The numbers in the body of a text file: PGM, PCD or PLY."""

import re
import warnings
from typing import BinaryIO

import numpy as np

from depthid.kernels.arrays import F32x1

_BLOCK_BYTES = 1 << 18
_BYTES_A_NUMBER = 64  # twice a double in full, with its spacing
_WORD = re.compile(rb"\S*")


def read_numbers(file: BinaryIO, count: int, *, last: bool) -> F32x1:
    """The next `count`, however they are spaced. If they should be the file's `last`, more are an error.

    It reads little beyond them, so a header that understates its file costs nothing.
    """
    blocks, found, start = [np.empty(0, np.float32)], 0, file.tell()
    while found < count + last and (text := file.read(_BLOCK_BYTES)):
        if file.tell() - start > count * _BYTES_A_NUMBER + 2 * _BLOCK_BYTES:
            raise ValueError(f"it is far too long for the {count:,} values that its header declares")
        end = file.tell()
        rest = _WORD.findall(file.read(_BYTES_A_NUMBER))[0]  # of a number that the block has cut
        file.seek(end + len(rest))
        blocks.append(_parse(text + rest))
        found += len(blocks[-1])
    if found < count:
        raise ValueError(f"it holds {found:,} of the {count:,} values that its header declares")
    if last and found > count:
        raise ValueError(f"it holds more than the {count:,} values that its header declares")
    return np.concatenate(blocks)[:count]


def _parse(text: bytes) -> F32x1:
    if text.isspace():  # numpy would make -1 of it
        return np.empty(0, np.float32)
    try:
        # Before 2.3, numpy only warns at a word that is no number.
        with warnings.catch_warnings(action="error", category=DeprecationWarning), np.errstate(over="ignore"):
            return np.fromstring(text, np.float32, sep=" ")
    except (ValueError, DeprecationWarning) as error:
        raise ValueError("its values must be numbers with a decimal point, parted by spaces") from error
