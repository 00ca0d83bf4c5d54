"""Small depth files, written without the code under test."""

import struct

import numpy as np
from PIL import Image

CAMERA = "fx = 500.0\nfy = 510.0\ncx = 3.0\ncy = 2.0\ndepth_unit_m = 0.001\n"
MILLIMETRES = (np.arange(48).reshape(6, 8) * 37 + 600).astype(np.uint16)
MILLIMETRES[2, 1:4] = MILLIMETRES[5, 7] = 0


def png(path, values=MILLIMETRES):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(path, "PNG")
    return path


def pgm(values=MILLIMETRES):
    return b"P5\n# depth\n%d %d\n4095\n" % values.shape[::-1] + values.astype(">u2").tobytes()


def biwi(values=MILLIMETRES):
    data, rest = struct.pack("<ii", *values.shape[::-1]), values.ravel()
    while rest.size:
        empty = np.argmax(np.append(rest, 1) > 0)
        full = np.argmax(np.append(rest[empty:], 0) == 0)
        data += struct.pack("<ii", empty, full) + rest[empty : empty + full].astype("<i2").tobytes()
        rest = rest[empty + full :]
    return data


def pcd(path, points):
    """Organised if `points` has rows and columns."""
    height, width = np.shape(points)[:2] if np.ndim(points) == 3 else (1, len(points))
    header = (
        f"VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {width}\nHEIGHT {height}\n"
        f"VIEWPOINT 0 0 0 1 0 0 0\nPOINTS {width * height}\nDATA binary\n"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.encode() + np.asarray(points, "<f4").tobytes())
    return path


def fakenect(folder, seconds):
    """Every pixel of frame n holds the raw value 600 + n."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"d-{time:.6f}-{number}.pgm" for number, time in enumerate(seconds)]
    for number, name in enumerate(names):
        (folder / name).write_bytes(b"P5 640 480 65535\n" + np.full((480, 640), 600 + number, "<u2").tobytes())
    (folder / "INDEX.txt").write_text("".join(f"{name}\n" for name in names))
    return names


def points_of(frame):
    """Rows by columns by x, y, z; not a number where there is no reading."""
    z = np.where(frame.depth() > 0, frame.depth(), np.nan)
    rows, columns = np.indices(z.shape)
    camera = frame.camera
    return np.dstack([(columns - camera.cx) * z / camera.fx, (rows - camera.cy) * z / camera.fy, z])
