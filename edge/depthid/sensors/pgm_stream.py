"""Splits a stream of bytes into the binary 16-bit PGM images that follow one another in it."""

import re
from collections.abc import Callable

import numpy as np

from depthid.errors import DepthidError
from depthid.kernels.arrays import U16x2
from depthid.sensors.formats.images import PGM_HEADER, check_size

MAX_HEADER_BYTES = 4096  # with its comments
READ_AHEAD_BYTES = 1 << 16
_BLANK = re.compile(rb"\s*")
_FFMPEG = "With ffmpeg, use -f image2pipe -c:v pgm -pix_fmt gray16be."
_NO_HEADER = (
    "something other than a binary PGM header (P5) came where a frame should start. Write two bytes a pixel, "
    f"and print all else to standard error. {_FFMPEG}"
)
_CUT_SHORT = "a frame was cut short. Check that the writer still runs, and that it writes two bytes a pixel."


class PgmReader:
    """Reads one image after another. After a DepthidError, reading again carries on at the next header."""

    def __init__(self, read_into: Callable[[memoryview], int | None]) -> None:
        """`read_into` waits for some bytes and returns their number, which is 0 at the end of the input."""
        self._read_into = read_into
        self._buffer = bytearray(READ_AHEAD_BYTES)  # reused, and never much longer than the largest frame
        self._start = self._end = 0  # of the bytes that have arrived and are not yet used

    def read(self) -> U16x2 | None:
        """The next image, or None if the input ends before it starts."""
        header = self._header()
        if header is None:
            return None
        self._start += len(header[0])
        width, height = _size(header)
        length = 2 * width * height
        self._fill(length)
        end = min(self._end, self._start + length)
        # If a writer dies and its successor starts at once, the pipe joins the two without a sign.
        if (successor := self._buffer.find(header[0], self._start, end)) >= 0:
            self._start = successor
            raise DepthidError(_CUT_SHORT)
        start, self._start = self._start, end
        if end - start < length:
            raise DepthidError(_CUT_SHORT)
        return np.frombuffer(self._buffer, ">u2", width * height, start).astype(np.uint16).reshape(height, width)

    def _header(self) -> re.Match[bytes] | None:
        while True:
            if blank := _BLANK.match(self._buffer, self._start, self._end):
                self._start = blank.end()
            text = bytes(self._buffer[self._start : min(self._end, self._start + MAX_HEADER_BYTES)])
            if text.startswith(b"P5") and (header := PGM_HEADER.match(text)):
                return header
            if len(text) == MAX_HEADER_BYTES or not b"P5".startswith(text[:2]):
                self._skip()
                raise DepthidError(_NO_HEADER)
            if not self._fill(len(text) + 1):
                self._start = self._end
                if text:
                    raise DepthidError(_CUT_SHORT)
                return None

    def _skip(self) -> None:
        """To the next place where a header could start."""
        found = self._buffer.find(b"P5", self._start + 1, self._end)
        unfinished = self._buffer.endswith(b"P", self._start + 1, self._end)
        self._start = found if found >= 0 else self._end - unfinished

    def _fill(self, length: int) -> bool:
        """Waits until this many unused bytes have arrived. False if the input ends first."""
        if self._end - self._start >= length:
            return True
        unused = self._buffer[self._start : self._end]
        if len(self._buffer) < length:
            self._buffer = bytearray(length)
        self._buffer[: len(unused)] = unused
        self._start, self._end = 0, len(unused)
        room = memoryview(self._buffer)[: max(length, READ_AHEAD_BYTES)]
        while self._end < length:
            if not (count := self._read_into(room[self._end :])):
                return False
            self._end += count
        return True


def _size(header: re.Match[bytes]) -> tuple[int, int]:
    _, width, height, largest = map(int, header.groups())
    if not 256 <= largest <= 65535:
        raise DepthidError(f"a frame is not 16-bit: its header should end in 65535, not {largest}. {_FFMPEG}")
    if header[0].endswith(b"\r") and b"\r\n" in header[0]:  # the \n that follows would shift every pixel by a byte
        raise DepthidError(r"a frame's header has Windows line endings. Write it as bytes, with \n alone.")
    try:
        check_size(width, height)
    except ValueError as error:
        raise DepthidError(f"a frame has an impossible size: {error}. Correct the header.") from error
    return width, height
