"""Depth as a lit relief: the room that a board sees, and a person's stored face."""

import base64
import zlib
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from depthid.identity.packing import unpack
from numpy.typing import NDArray
from PIL import Image

from depthid.errors import DepthidError
from depthid.identity.gallery_format import StoredView
from depthid.service.remote.messages import Picture
from depthid.vision.grid import SPACING

NEAR_M, FAR_M = 0.5, 1.5  # the range in which faces are named
FACE_WIDTH_M = 0.19
LIGHT = np.array([0.35, 0.5, 0.79])  # towards the upper left, in slopes of depth
IN_RANGE, OUT_OF_RANGE, NO_READING = (168, 226, 214), (92, 100, 110), (16, 19, 23)
CLAY = (226, 218, 206)
EDGE_M = 0.05  # a larger step between neighbours is one thing in front of another, not a slope
PORTRAIT_SCALE = 4

Floats = NDArray[np.floating]


def live_view(picture: Picture) -> dict[str, object]:
    """The image, and each face's place in it as shares of its width and height."""
    rows, columns = picture.shape
    data = zlib.decompressobj().decompress(picture.depth_mm, 2 * min(rows * columns, 1 << 20))
    if len(data) != 2 * rows * columns or min(rows, columns) < 2:
        raise DepthidError("The board's picture cannot be shown.")
    depth = np.frombuffer(data, "<u2").reshape(rows, columns).astype(np.float32) / 1000
    fx, fy, cx, cy = picture.camera
    usable = ((depth >= NEAR_M) & (depth <= FAR_M))[..., None]
    colours = np.where(usable, IN_RANGE, OUT_OF_RANGE) * _lit(_smoothed(depth), np.maximum(depth, 0.1) / fx)[..., None]
    colours[depth == 0] = NO_READING
    faces = [
        {
            "x": (cx + fx * x / z) / columns,
            "y": (cy + fy * y / z) / rows,
            "width": fx * FACE_WIDTH_M / z / columns,
            "distance_m": float(np.linalg.norm(face.nose)),
            "name": face.name,
            "note": face.reason or ("unknown" if face.stranger else "deciding"),
        }
        for face in picture.faces
        for x, y, z in [face.nose]
    ]
    image = _data_url(Image.fromarray(colours.astype(np.uint8)), "jpeg", quality=90)
    return {"image": image, "faces": faces, "range_m": (NEAR_M, FAR_M)}


def portrait(views: Sequence[StoredView]) -> str:
    """From the view that faces the sensor most squarely."""
    surface = unpack(min(views, key=lambda view: np.hypot(view.yaw, view.pitch) + 20 * view.distance_m).surface)
    height, mask = (_enlarged(layer) for layer in (_smoothed(surface.height + 1), surface.mask))
    colours = np.array(CLAY) * _lit(height, np.array(SPACING / PORTRAIT_SCALE))[..., None]
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in height.shape), indexing="ij")
    opacity = np.clip(4 * mask - 2, 0, 1) * np.clip(8 * (1 - np.hypot(x / 0.9, y)), 0, 1)
    return _data_url(Image.fromarray(np.dstack([colours, 255 * opacity]).astype(np.uint8)), "png")


def _lit(depth: Floats, pixel_m: Floats) -> Floats:
    down, across = (np.where(np.abs(step) < EDGE_M, step, 0) / pixel_m for step in np.gradient(depth))
    facing = (LIGHT[2] - LIGHT[0] * across - LIGHT[1] * down) / np.sqrt(1 + across**2 + down**2)
    brightness: Floats = 0.25 + 0.75 * np.clip(facing, 0, 1)
    return brightness


def _smoothed(depth: Floats) -> Floats:
    """The mean of each pixel's neighbours on the same surface: sensor noise would otherwise drown the relief."""
    padded, (rows, columns) = np.pad(depth, 1, mode="edge"), depth.shape
    around = np.stack([padded[y : y + rows, x : x + columns] for y in range(3) for x in range(3)])
    mean: Floats = around.mean(axis=0, where=np.abs(around - depth) < EDGE_M)
    return mean


def _enlarged(layer: Floats) -> Floats:
    size = (PORTRAIT_SCALE * layer.shape[1], PORTRAIT_SCALE * layer.shape[0])
    return np.asarray(Image.fromarray(layer.astype(np.float32)).resize(size, Image.Resampling.BICUBIC))


def _data_url(image: Image.Image, kind: str, **options: int) -> str:
    file = BytesIO()
    image.save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
