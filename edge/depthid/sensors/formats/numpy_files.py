"""NumPy's .npy and .npz files, an image at a time. Nothing is ever unpickled."""

import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from depthid.sensors.formats.images import MAX_FILE_BYTES, check_size, read_exactly
from depthid.sensors.formats.messages import as_value_error
from depthid.sensors.formats.order import natural_order

if TYPE_CHECKING:
    from zipfile import ZipFile

_MAX_HEADER_BYTES = 4096
_SMALLEST_SIDE = 5  # below it are matrices and lists of points
_NARROWEST_IMAGE = 48  # a last axis that is shorter, after two that are not, counts frames


@dataclass(frozen=True)
class _Header:
    """What an .npy file says that it holds."""

    shape: tuple[int, ...]
    by_columns: bool
    dtype: np.dtype[Any]

    @classmethod
    def read(cls, file: IO[bytes]) -> "_Header":
        from numpy.lib import format as npy

        with as_value_error(), warnings.catch_warnings(action="ignore"):
            short = npy.read_magic(file) == (1, 0)
            start = file.tell()
            if int.from_bytes(file.read(2 if short else 4), "little") > _MAX_HEADER_BYTES:
                raise ValueError("its header is too long")
            file.seek(start)
            shape, by_columns, dtype = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(file)
        if len(shape) > 2:  # without the axes of one channel and of a batch of one
            shape = tuple(size for size in shape[:-2] if size != 1) + shape[-2:]
        return cls(shape[:-1] if len(shape) > 2 and shape[-1] == 1 else shape, by_columns, dtype)

    @property
    def is_cloud(self) -> bool:
        return self.dtype.kind == "f" and self.shape[-1:] == (3,)

    @property
    def is_stack(self) -> bool:
        return len(self.shape) == (4 if self.is_cloud else 3)

    @property
    def frames_last(self) -> bool:
        """As MATLAB and np.dstack arrange them."""
        return self.is_stack and not self.is_cloud and self.shape[2] < _NARROWEST_IMAGE <= min(self.shape[:2])

    @property
    def could_be_depth(self) -> bool:
        sides = self.shape[:2] if self.frames_last else self.shape[-3:-1] if self.is_cloud else self.shape[-2:]
        return self.dtype.kind in "uif" and self.dtype.itemsize > 1 and len(sides) == 2 and min(sides) >= _SMALLEST_SIDE


def npy_arrays(file: IO[bytes]) -> Iterator[NDArray[Any]]:
    """Images, or clouds as rows by columns by x, y, z."""
    header = _Header.read(file)
    shape, dtype = header.shape, header.dtype
    if not (len(shape) == 2 or (len(shape) == 3 and header.is_cloud) or header.is_stack) or dtype.kind not in "uif":
        raise ValueError(f"it holds {dtype} of shape {shape}, not images of numbers")
    if not header.is_stack:
        count, each = 1, (1, *shape) if header.is_cloud and len(shape) == 2 else shape
    else:
        count, each = (shape[2], shape[:2]) if header.frames_last else (shape[0], shape[1:])
    check_size(each[1], each[0])
    if count < 1:
        raise ValueError("it holds no frames")
    if count > 1 and header.by_columns != header.frames_last:
        yield from _interleaved(file, header)
        return
    for _ in range(count):
        values = np.frombuffer(read_exactly(file, math.prod(each) * dtype.itemsize), dtype)
        yield values.reshape(each, order="F" if header.by_columns else "C")


def is_npy_stack(file: BinaryIO) -> bool:
    return _Header.read(file).is_stack


def _interleaved(file: IO[bytes], header: _Header) -> NDArray[Any]:
    """A stack in which every frame is spread over the whole file, which must therefore be read at once."""
    if (size := math.prod(header.shape) * header.dtype.itemsize) > MAX_FILE_BYTES:
        raise ValueError(f"over {MAX_FILE_BYTES >> 20} MB, a stack must be frames by rows by columns, in C order")
    stack = np.frombuffer(read_exactly(file, size), header.dtype)
    stack = stack.reshape(header.shape, order="F" if header.by_columns else "C")
    return np.moveaxis(stack, 2, 0) if header.frames_last else stack


def npz_arrays(file: BinaryIO) -> Iterator[NDArray[Any]]:
    from zipfile import ZipFile

    with as_value_error(), ZipFile(file) as archive:
        names = list(_depth_members(archive))
        if len({re.sub(r"\d+", "", name) for name in names}) != 1:
            listed = ", ".join(name.removesuffix(".npy") for name in names[:4])
            raise ValueError(f'any of {listed} could be the depth: name that one alone "depth"')
        for name in names:
            with archive.open(name) as member:
                yield from npy_arrays(member)
                member.read(1)  # reaching the end checks the checksum


def is_npz_stack(file: BinaryIO) -> bool:
    headers = _npz_headers(file)
    return len(headers) > 1 or any(header.is_stack for header in headers)


def kind_of_npz(file: BinaryIO) -> str | None:
    """What an archive is, if it holds no depth."""
    return None if _npz_headers(file) else "an archive with no array of depth images"


def _npz_headers(file: BinaryIO) -> list[_Header]:
    from zipfile import ZipFile

    with as_value_error(), ZipFile(file) as archive:
        return list(_depth_members(archive).values())


def _depth_members(archive: "ZipFile") -> dict[str, _Header]:
    """The arrays shaped like depth images: that called "depth", else those with the word in their name, else all."""
    images = {}
    for name in sorted(archive.namelist(), key=natural_order):
        if name.endswith(".npy"):
            with archive.open(name) as member:
                if (header := _Header.read(member)).could_be_depth:
                    images[name] = header
    for pattern in (r"^depths?\.npy", "depth"):
        if named := {name: header for name, header in images.items() if re.search(pattern, name.lower())}:
            return named
    return images
