"""The points in PCD and PLY files, as rows by columns by x, y, z. Each reader raises ValueError at a damaged file.

The libraries that decode binary points allocate whatever a header claims, so they get only a header that was checked
here. They are strict about the spacing of text, so that goes to `read_numbers`.
"""

import io
import re
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F32x3
from depthid.sensors.formats.images import MAX_FILE_BYTES, check_size, read_exactly
from depthid.sensors.formats.messages import as_value_error, optional_library
from depthid.sensors.formats.text_numbers import read_numbers

MAX_HEADER_BYTES, MAX_COLUMNS = 1 << 14, 2048
_LZF_GAIN = 90  # at best, three bytes stand for 264
_PCD_USUAL = {"SIZE": "4", "COUNT": "1"}
_PLY_TYPES = {
    **dict.fromkeys(("char", "int8", "uchar", "uint8"), 1),
    **dict.fromkeys(("short", "int16", "ushort", "uint16"), 2),
    **dict.fromkeys(("int", "int32", "uint", "uint32", "float", "float32"), 4),
    **dict.fromkeys(("double", "float64"), 8),
}


def read_pcd(file: BinaryIO, path: Path) -> F32x3:
    """Headers before version 0.7 may say COLUMNS for FIELDS, and lack any line but that, POINTS and DATA."""
    header = {key.upper(): words for key, *words in _header(file, "PCD", rb"(?im)^[ \t]*DATA[ \t]+\w+[ \t]*\r?\n")}
    fields = header.get("FIELDS") or header.get("COLUMNS", [])
    sizes, counts = ([int(n) for n in header.get(key, [usual] * len(fields))] for key, usual in _PCD_USUAL.items())
    if not len(fields) == len(sizes) == len(counts) or min(sizes + counts, default=0) < 1:
        raise ValueError("its FIELDS, SIZE and COUNT do not match")
    if sum(counts) > MAX_COLUMNS:
        raise ValueError(f"over {MAX_COLUMNS} values a point")
    axes = [sum(counts[:field]) for field in _axes(fields)]
    height, width = _pcd_shape(header)
    points, encoding = height * width, header["DATA"][0].lower()
    if not points:
        return np.empty((1, 0, 3), np.float32)
    if encoding == "ascii":
        return read_numbers(file, points * sum(counts), last=True).reshape(height, width, -1)[..., axes]
    body = _pcd_body(file, encoding, points, sum(size * count for size, count in zip(sizes, counts, strict=True)))
    checked: dict[str, Iterable[object]] = {
        "FIELDS": [name.lower() if name.lower() in ("x", "y", "z") else f"other{n}" for n, name in enumerate(fields)],
        "SIZE": sizes,
        "TYPE": header.get("TYPE", "F" * len(fields)),
        "COUNT": counts,
        "WIDTH": [points],
        "POINTS": [points],
        "DATA": [encoding],
    }
    text = "".join(f"{key} {' '.join(map(str, words))}\n" for key, words in checked.items())
    pypcd4 = optional_library("pypcd4", path)
    with as_value_error():
        rows = pypcd4.PointCloud.from_fileobj(io.BytesIO(text.encode() + body)).pc_data
        return _single(np.stack([rows[axis] for axis in "xyz"], axis=1).reshape(height, width, 3))


def _pcd_shape(header: dict[str, list[str]]) -> tuple[int, int]:
    given = {key: int(header[key][0]) for key in ("WIDTH", "HEIGHT", "POINTS") if header.get(key)}
    if not given.keys() & {"WIDTH", "POINTS"}:
        raise ValueError("its header does not say how many points it has")
    height = given.get("HEIGHT", 1)
    points = given.get("POINTS", given.get("WIDTH", 0) * height)
    check_size(points or 1, 1)
    return (height, points // height) if height > 0 and given.get("WIDTH", 0) * height == points else (1, points)


def _pcd_body(file: BinaryIO, encoding: str, points: int, point_bytes: int) -> bytes:
    if encoding == "binary":
        return _binary_body(file, points, point_bytes)
    if encoding != "binary_compressed":
        raise ValueError(f"its DATA is {encoding!r}")
    packed, unpacked = struct.unpack("<II", sizes := read_exactly(file, 8))
    if unpacked != points * point_bytes or unpacked > packed * _LZF_GAIN or max(packed, unpacked) > MAX_FILE_BYTES:
        raise ValueError(f"it claims {unpacked:,} bytes for {points:,} points; the limit is {MAX_FILE_BYTES >> 20} MB")
    return sizes + _binary_body(file, packed, 1, "bytes")


def read_ply(file: BinaryIO, path: Path) -> F32x3:
    """The vertices alone. Faces add nothing that a depth image could show."""
    lines = _header(file, "PLY", rb"(?m)^end_header[ \t]*\r?\n")
    encoding, elements = "", []
    properties: list[list[str]] = []
    for line in lines:
        match line:
            case ["format", encoding, *_]:
                pass
            case ["element", name, count]:
                elements.append((name, int(count)))
            case ["property", *words] if len(elements) == 1:
                properties.append(words)
    if not elements or elements[0][0] != "vertex" or any(len(p) != 2 or p[0] not in _PLY_TYPES for p in properties):
        raise ValueError("it does not open with vertices made of plain numbers")
    axes, points = _axes([name for _, name in properties]), elements[0][1]
    check_size(points or 1, 1)
    if not points:
        return np.empty((1, 0, 3), np.float32)
    if encoding == "ascii":
        return read_numbers(file, points * len(properties), last=len(elements) == 1).reshape(1, points, -1)[..., axes]
    if encoding not in ("binary_little_endian", "binary_big_endian"):
        raise ValueError(f"its format is {encoding!r}")
    body = _binary_body(file, points, sum(_PLY_TYPES[kind] for kind, _ in properties))
    names = dict(zip(axes, "xyz", strict=True))
    fields = "".join(f"property {kind} {names.get(n, f'other{n}')}\n" for n, (kind, _) in enumerate(properties))
    text = f"ply\nformat {encoding} 1.0\nelement vertex {points}\n{fields}end_header\n"
    ply = optional_library("trimesh.exchange.ply", path)
    with as_value_error():
        vertices = ply.load_ply(io.BytesIO(text.encode() + body), skip_materials=True)["vertices"]
        return _single(vertices.reshape(1, points, 3))


def _header(file: BinaryIO, kind: str, last_line: bytes) -> list[list[str]]:
    """The words of each line. Leaves the file at its body."""
    start = file.read(MAX_HEADER_BYTES)
    if not (end := re.search(last_line, start)):
        raise ValueError(f"no {kind} header")
    file.seek(end.end())
    text = start[: end.end()].decode("utf-8-sig", errors="replace")
    return [words for line in text.split("\n") if (words := line.split())]


def _axes(fields: list[str]) -> list[int]:
    names = [name.lower() for name in fields]
    if not set("xyz") <= set(names):
        raise ValueError("not a point cloud: it has no x, y and z")
    return [names.index(axis) for axis in "xyz"]


def _binary_body(file: BinaryIO, count: int, size: int, unit: str = "points") -> bytes:
    start = file.tell()
    if (held := (file.seek(0, io.SEEK_END) - start) // size) < count:
        raise ValueError(f"it holds {held:,} of its {count:,} {unit}")
    file.seek(start)
    return file.read(count * size)


def _single(points: NDArray[Any]) -> F32x3:
    with np.errstate(over="ignore", invalid="ignore"):
        return points.astype(np.float32)
