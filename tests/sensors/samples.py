"""Small depth files, written without the code under test."""

import io
import struct

import numpy as np
from PIL import Image

CAMERA = "fx = 500.0\nfy = 510.0\ncx = 3.0\ncy = 2.0\ndepth_unit_m = 0.001\n"
OPEN3D = '{"width": 8, "height": 6, "intrinsic_matrix": [500.0, 0, 0, 0, 510.0, 0, 3.0, 2.0, 1]}'
ROS = "image_width: 8\nimage_height: 6\ncamera_matrix:\n  rows: 3\n  cols: 3\n  data: [500, 0, 3, 0, 510, 2, 0, 0, 1]\n"
VIEWER = (
    "Frame Info: \nType,Depth\nFormat,Z16\nFrame Number,31\nResolution x,8\nResolution y,6\nBytes per pixel,2\n\n"
    "Intrinsic:,\nFx,500.000000\nFy,510.000000\nPPx,3.000000\nPPy,2.000000\nDistorsion,Brown Conrady\n"
)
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


def ply(path, points, encoding="binary_little_endian", kind="float32"):
    """As RealSense Viewer exports it: coloured, with faces, and in text with each colour on a line of its own."""
    fields = "".join(f"property {kind} {axis}\n" for axis in "xyz") + "property uchar red\n"
    header = f"ply\nformat {encoding} 1.0\ncomment a cloud\nelement vertex {len(points)}\n{fields}"
    header += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    if encoding == "ascii":
        body = ("".join(f"{x:g} {y:g} {z:g} \n7 \n" for x, y, z in points) + "3 0 1 2\n").encode()
    else:
        order = "<" if "little" in encoding else ">"
        rows = np.zeros(len(points), [("xyz", order + ("f8" if kind == "double" else "f4"), 3), ("red", "u1")])
        rows["xyz"] = points
        body = rows.tobytes() + struct.pack(f"{order}B3i", 3, 0, 1, 2)
    path.write_bytes(header.encode() + body)
    return path


def npz(*arrays, **named):
    stream = io.BytesIO()
    np.savez_compressed(stream, *arrays, **named)
    return stream.getvalue()


def tiff(*pages, **options):
    stream = io.BytesIO()
    first, *others = map(Image.fromarray, pages)
    first.save(stream, "TIFF", save_all=True, append_images=others, **options)
    return stream.getvalue()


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
