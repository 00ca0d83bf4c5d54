"""Between detection and the fit: a network looks at each candidate, and says where its nose is and how it is turned.

Most candidates end here, at a small part of the cost of a fit; the rest start it close enough to converge.
"""

from collections.abc import Iterator

import numpy as np

from depthid.kernels import simd
from depthid.kernels.arrays import F32x1, F32x2, F64x1, F64x2, I32x1, U16x2, f32, u32
from depthid.kernels.kernel import Kernel, inline
from depthid.kernels.simd import WIDTH
from depthid.sensors.frame import Frame
from depthid.vision.face import Pose
from depthid.vision.height_map import block_mean
from depthid.vision.network import Network

SIDE, STEP = 24, 0.007  # a patch of 17 cm
_BUMPS, _HEIGHTS = 0, (SIDE - 2) ** 2  # where each kind of input starts; the heights have half the resolution
INPUTS = _HEIGHTS + (SIDE // 2) ** 2
_FACE_ODDS, _SHIFT, _ANGLES = 0, 1, 4  # where the outputs start: log odds, the way to the nose, and the pose
SHIFT_UNIT, ANGLE_UNIT = 0.015, 20.0

_DEPTH_UNIT, _DEPTH_LIMIT = 0.04, 0.08
_BUMP_LIMIT = 0.004  # so that a small nose counts as much as the outline of the head
_LEAST_ODDS = (-6.0, -3.5)  # in the first pass, and in the second, which starts where the first pointed


def regress_poses(
    network: Network, frame: Frame, places: F64x2, strictness: float = 0.0
) -> Iterator[tuple[Pose, float]]:
    """Rough poses of the places that look like faces, with their log odds, likeliest first.

    `strictness` is added to the least odds.
    """
    for least in _LEAST_ODDS:
        if not len(places):
            return
        inputs, places = patches(frame, places)
        outputs, order, noses = network(inputs), np.empty(len(places), np.int32), np.empty_like(places)
        places = noses[: point_to_noses(outputs, places, least + strictness, order, noses)]
    for nose, index in zip(places, order, strict=False):
        judged = outputs[index].tolist()
        yield Pose.from_angles(nose, *(ANGLE_UNIT * angle for angle in judged[_ANGLES:])), judged[_FACE_ODDS]


def patches(frame: Frame, places: F64x2) -> tuple[F32x2, F64x2]:
    """The network's inputs, and the places moved along their line of sight on to the surface."""
    inputs, settled, camera = np.empty((len(places), INPUTS), np.float32), places.copy(), frame.camera
    sample_patches(frame.values, frame.metres, camera.fx, camera.fy, camera.cx, camera.cy, settled, inputs)
    return inputs, settled


@inline
def _sight(place: F64x1) -> tuple[float, float, float, float, float]:
    """Its distance and direction, and the factor in the other two axes of `line_of_sight`."""
    distance = np.sqrt(place[0] ** 2 + place[1] ** 2 + place[2] ** 2)
    return distance, place[0] / distance, place[1] / distance, place[2] / distance, distance / (distance + place[2])


@Kernel
def point_to_noses(outputs: F32x2, places: F64x2, least: float, order: I32x1, noses: F64x2) -> int:
    """The places whose odds are above `least`, likeliest first, and where each says that the nose is."""
    odds = outputs[:, _FACE_ODDS].copy()
    for count in range(len(places)):
        p = odds.argmax()
        if not odds[p] > least:
            return count
        order[count], odds[p] = p, -np.inf
        _, ex, ey, ez, k = _sight(places[p])
        a, b, c = outputs[p, _SHIFT], outputs[p, _SHIFT + 1], outputs[p, _SHIFT + 2]
        along = c - k * (a * ex + b * ey)
        for axis, shift in enumerate((a + along * ex, b + along * ey, c * ez - a * ex - b * ey)):
            noses[count, axis] = places[p, axis] + SHIFT_UNIT * shift
    return len(places)


@Kernel
def sample_patches(
    values: U16x2, metres: F32x1, fx: float, fy: float, cx: float, cy: float, places: F64x2, inputs: F32x2
) -> None:
    """Heights over a plane square to the line of sight, so that a face looks the same anywhere in the image."""
    heights, limit = np.empty((SIDE, SIDE), np.float32), f32(_DEPTH_LIMIT)
    pixels, scales = np.empty((2, SIDE * SIDE), np.int32), np.empty(SIDE * SIDE, np.float32)
    (rows, columns), flat = values.shape, heights.ravel()
    for p in range(len(places)):
        (distance, ex, ey, _, k), patch = _sight(places[p]), inputs[p]
        for i in range(SIDE):
            for j in range(0, SIDE, WIDTH):
                a, b = (simd.lanes() + (j - (SIDE - 1) / 2)) * STEP, (i - (SIDE - 1) / 2) * STEP
                x = a * (1 - k * ex * ex) + (places[p, 0] - b * k * ex * ey)
                y = a * (-k * ex * ey) + (places[p, 1] + b * (1 - k * ey * ey))
                inverse = 1 / (a * -ex + (places[p, 2] - b * ey))
                row, column = simd.floor(fy * y * inverse + (cy + 0.5)), simd.floor(fx * x * inverse + (cx + 0.5))
                simd.store(pixels[0], i * SIDE + j, simd.clip(row, -1, rows))
                simd.store(pixels[1], i * SIDE + j, simd.clip(column, -1, columns))
                simd.store(scales, i * SIDE + j, distance * inverse)
        for n in range(SIDE * SIDE):
            down, across = u32(pixels[0, n]), u32(pixels[1, n])
            depth = metres[values[down, across]] if down < rows and across < columns else f32(0)
            flat[n] = depth * scales[n] - f32(distance) if depth > 0 else f32(np.inf)
        centre, central = 0.0, 0
        for i in range(SIDE // 2 - 2, SIDE // 2 + 2):
            for j in range(SIDE // 2 - 2, SIDE // 2 + 2):
                if abs(heights[i, j]) < limit:
                    centre, central = centre + heights[i, j], central + 1
        centre /= max(central, 1)
        for n in range(0, SIDE * SIDE, WIDTH):
            simd.store(flat, n, simd.clip(simd.load(flat, n) - centre, -limit, limit))
        for i in range(SIDE // 2):
            for j in range(SIDE // 2):
                patch[_HEIGHTS + i * (SIDE // 2) + j] = block_mean(heights, i, j) * f32(1 / _DEPTH_UNIT) - f32(1)
        for i in range(1, SIDE - 1):
            for j in (1, 1 + WIDTH, SIDE - 1 - WIDTH):  # the last overlaps the one before
                n = i * SIDE + j
                around = simd.load(flat, n - SIDE) + simd.load(flat, n + SIDE)
                bump = simd.load(flat, n) - 0.25 * (around + simd.load(flat, n - 1) + simd.load(flat, n + 1))
                simd.store(patch, _BUMPS + (i - 1) * (SIDE - 2) + j - 1, simd.clip(bump * (1 / _BUMP_LIMIT), -1, 1))
        for axis in range(3):
            places[p, axis] *= 1 + centre / distance
