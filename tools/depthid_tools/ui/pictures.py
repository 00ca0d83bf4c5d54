"""Renders depth as shaded images: the room that a board sees, and a person's stored face."""

import base64
import zlib
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from PIL import Image

from depthid.errors import DepthidError
from depthid.identity.gallery.format import StoredView
from depthid.identity.surface_format import unpack
from depthid.service.rpc.messages import Picture
from depthid.vision.grid import SPACING
from depthid.vision.verify import FARTHEST_JUDGED
from depthid_tools.reporting.shading import Floats, lit, smoothed

NEAR_M, FAR_M = 0.5, FARTHEST_JUDGED  # a Kinect reads nothing nearer
FACE_WIDTH_M = 0.19
IN_RANGE, OUT_OF_RANGE, NO_READING = (168, 226, 214), (92, 100, 110), (16, 19, 23)
PORTRAIT_COLOUR = (226, 218, 206)
PORTRAIT_SCALE = 4
FILLED_WEIGHT = 0.01  # of a height that was filled in, against one that was measured


def live_view(picture: Picture) -> dict[str, object]:
    """The image, and each face's place in it as shares of its width and height."""
    rows, columns = picture.shape
    data = zlib.decompressobj().decompress(picture.depth_mm, 2 * min(rows * columns, 1 << 20))
    if len(data) != 2 * rows * columns or min(rows, columns) < 2:
        raise DepthidError("The board's picture cannot be shown.")
    depth = np.frombuffer(data, "<u2").reshape(rows, columns).astype(np.float32) / 1000
    fx, fy, cx, cy = picture.camera
    down, across = np.ogrid[:rows, :columns]
    distance = depth * np.sqrt(1 + ((across - cx) / fx) ** 2 + ((down - cy) / fy) ** 2)
    usable = ((distance >= NEAR_M) & (distance <= FAR_M))[..., None]
    beyond = np.maximum(depth / FAR_M, 1)  # noise grows steeply with range, so the far room is flattened and dimmed
    brightness = lit(smoothed(depth), np.maximum(depth, 0.1) / fx * beyond**5) / np.sqrt(beyond)
    colours = np.where(usable, IN_RANGE, OUT_OF_RANGE) * brightness[..., None]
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
    """The mean of the views, which all lie in the face's own frame."""
    surfaces = [unpack(view.surface) for view in views]
    masks = np.array([surface.mask for surface in surfaces])
    mean = np.average([surface.height for surface in surfaces], 0, masks + FILLED_WEIGHT)
    height, mask = _enlarged(smoothed(mean)), _enlarged(masks.mean(0))
    colours = np.array(PORTRAIT_COLOUR) * lit(height, np.array(SPACING / PORTRAIT_SCALE))[..., None]
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in height.shape), indexing="ij")
    radius = np.hypot(x / 0.9, y)
    known = np.maximum(5 * mask - 1, 8 * (0.75 - radius))  # sensors often lose the eyes, which would show as holes
    opacity = np.clip(known, 0, 1) * np.clip(12 * (1 - radius), 0, 1)
    return _data_url(Image.fromarray(np.dstack([colours, 255 * opacity]).astype(np.uint8)), "png")


def _enlarged(layer: Floats) -> Floats:
    size = (PORTRAIT_SCALE * layer.shape[1], PORTRAIT_SCALE * layer.shape[0])
    return np.asarray(Image.fromarray(layer.astype(np.float32)).resize(size, Image.Resampling.BICUBIC))


def _data_url(image: Image.Image, kind: str, **options: int) -> str:
    file = BytesIO()
    image.save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
