"""Point clouds in PCD files, as the depth images that they came from or would give."""

import io
import math
import re
import struct
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x2, F32x3, F64x1, F64x2
from depthid.sensors.formats.images import check_size
from depthid.sensors.frame import LARGEST_SCENE_M, Camera, Frame

MAX_HEADER_BYTES, MAX_COLUMNS = 4096, 2048
PINHOLE_ERROR = 0.5  # pixels; an organised cloud that strays further was moved or undistorted

# A cloud with no pixel grid is seen through a Kinect-like lens. One that is not in front of it was moved, as face
# crops are to the origin, and is put back at a usual range.
FOCAL_LENGTH, NEAREST_M, WIDEST_SLOPE, USUAL_RANGE_M = 525.0, 0.2, 2.0, 0.7
MARGIN = 32  # pixels
MAX_SPACING = 8.0  # pixels; sparser points are no surface
REACH, BLUR = 1.7, 0.5  # in point spacings
LAYER_M = 0.02  # points this far behind a pixel's nearest are hidden by it


def read_points(path: str | Path) -> F32x2:
    """The x, y, z of every finite point, as stored."""
    points = _read_cloud(Path(path)).reshape(-1, 3)
    return points[np.isfinite(points).all(axis=1)]


def cloud_frame(path: Path) -> Frame:
    cloud = _read_cloud(path)
    seen = np.isfinite(cloud).all(axis=2) & cloud.any(axis=2)
    points = cloud[seen].astype(np.float64)
    if not len(points):  # a sensor can see nothing; with no reading, any intrinsics serve
        return Frame.of_depth(np.zeros(seen.shape), Camera(FOCAL_LENGTH, FOCAL_LENGTH, 0, 0), str(path))
    if np.median(np.linalg.norm(points, axis=1)) > LARGEST_SCENE_M:
        raise DepthidError(f"{path} lies over {LARGEST_SCENE_M} m away. Scale its coordinates to metres.")
    if camera := _pinhole(points, *np.nonzero(seen)):
        return Frame.of_depth(np.where(seen, cloud[..., 2], 0), camera, str(path))
    depth, left, top = _render(_in_view(points))
    # Padded until the axis is central, so that every crop of a clip has the same camera.toml when recorded.
    bottom, right = top + depth.shape[0] - 1, left + depth.shape[1] - 1
    cx, cy = max(-left, right), max(-top, bottom)
    frame = Frame.of_depth(depth, Camera(FOCAL_LENGTH, FOCAL_LENGTH, cx, cy), str(path))
    return replace(frame, values=np.pad(frame.values, ((cy + top, cy - bottom), (cx + left, cx - right))))


def _read_cloud(path: Path) -> F32x3:
    from pypcd4 import PointCloud

    data = path.read_bytes()
    try:
        _check_header(data[:MAX_HEADER_BYTES])
        if b"DATA ascii" in data[:MAX_HEADER_BYTES]:  # PCL takes any spacing, and the parser only single spaces
            data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
        with warnings.catch_warnings(action="ignore"):  # numpy's, about a file that ends after its header
            cloud = PointCloud.from_fileobj(io.BytesIO(data))
        rows = np.atleast_1d(cloud.pc_data)
        if len(rows) != cloud.metadata.points:
            raise ValueError(f"it holds {len(rows)} of its {cloud.metadata.points} points")
        points = np.stack([rows[axis] for axis in "xyz"], axis=1).astype(np.float32)
        return points.reshape(cloud.metadata.height, cloud.metadata.width, 3)
    except (ValueError, LookupError, RuntimeError, TypeError, struct.error) as error:
        cause = str(error).splitlines()[0]
        raise DepthidError(f"{path} is cut short, damaged or not a point cloud ({cause}).") from error


def _check_header(header: bytes) -> None:
    """The parser would allocate whatever a header claims."""
    points = re.findall(rb"^\s*POINTS\s+(\d+)", header, re.MULTILINE | re.IGNORECASE)
    counts = b" ".join(re.findall(rb"^\s*COUNT\s([\d \t]+)", header, re.MULTILINE | re.IGNORECASE)).split()
    if not points or not re.search(rb"^DATA\s", header, re.MULTILINE):
        raise ValueError("no PCD header")
    if sum(map(int, counts)) > MAX_COLUMNS:
        raise ValueError(f"over {MAX_COLUMNS} values a point")
    check_size(max(1, *map(int, points)), 1)


def _pinhole(points: F64x2, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Camera | None:
    """The camera that puts every point on its own row and column, if there is one."""
    if points[:, 2].min() <= 0:
        return None
    lines = []
    for slopes, pixels in ((points[:, 0] / points[:, 2], columns), (points[:, 1] / points[:, 2], rows)):
        (focal, centre), *_ = np.linalg.lstsq(np.column_stack([slopes, np.ones(len(slopes))]), pixels)
        if focal < 1 or np.abs(focal * slopes + centre - pixels).max() > PINHOLE_ERROR:
            return None
        lines.append((round(float(focal), 2), round(float(centre), 2)))
    (fx, cx), (fy, cy) = lines
    return Camera(fx, fy, cx, cy)


def _in_view(points: F64x2) -> F64x2:
    low, high = points.min(axis=0), points.max(axis=0)
    if low[2] >= NEAREST_M and np.abs(points[:, :2] / points[:, 2:]).max() <= WIDEST_SLOPE:
        return points
    distance = max(USUAL_RANGE_M, *(high - low)[:2])
    moved: F64x2 = points - [*(low + high)[:2] / 2, low[2] - distance]
    return moved


def _render(points: F64x2) -> tuple[F64x2, int, int]:
    """A depth image, and its first column and row counted from the optical axis.

    Each pixel takes the depth of a plane fitted to the nearest layer of the points around it.
    """
    z = points[:, 2]
    projected = FOCAL_LENGTH * points[:, :2] / z[:, None]
    corner = np.floor(projected.min(axis=0)) - MARGIN
    u, v = (projected - corner).T
    width, height = int(u.max()) + MARGIN, int(v.max()) + MARGIN
    spacing = _spacing(u, v)

    front = np.full(width * height, np.inf)
    for near, pixel, _, _ in _splats(u, v, REACH * spacing, width):
        np.minimum.at(front, pixel, z[near])
    sums = np.zeros((9, width * height))
    for near, pixel, du, dv in _splats(u, v, REACH * spacing, width):
        dz = z[near] - front[pixel]
        weight = np.exp(-(du * du + dv * dv) / (2 * (BLUR * spacing) ** 2)) * (dz < LAYER_M)
        for total, term in zip(sums, (1, du, dv, dz, du * du, du * dv, dv * dv, du * dz, dv * dz), strict=True):
            np.add.at(total, pixel, weight * term)

    covered = np.flatnonzero(sums[0])
    du, dv, dz, uu, uv, vv, uz, vz = sums[1:, covered] / sums[0, covered]
    steady = (0.05 * spacing) ** 2  # keeps the plane level where the points lie in a row
    uu, uv, vv, uz, vz = uu - du * du + steady, uv - du * dv, vv - dv * dv + steady, uz - du * dz, vz - dv * dz
    level = dz - (du * (vv * uz - uv * vz) + dv * (uu * vz - uv * uz)) / (uu * vv - uv * uv)
    among = np.hypot(du, dv) < 0.6 * spacing  # otherwise the pixel lies beyond the surface's edge
    depth = np.zeros(width * height)
    depth[covered[among]] = (front[covered] + level)[among]
    return depth.reshape(height, width), int(corner[0]), int(corner[1])


def _spacing(u: F64x1, v: F64x1) -> float:
    """Pixels between neighbouring points, from the first size of square that holds several."""
    side = 4
    while (per_square := len(u) / len(np.unique(u // side + 1j * (v // side)))) < 6 and side < 4 * MAX_SPACING:
        side *= 2
    return min(max(side / math.sqrt(per_square), 1.0), MAX_SPACING)


def _splats(
    u: F64x1, v: F64x1, reach: float, width: int
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], F64x1, F64x1]]:
    """Every pair of a point and a pixel within reach, an offset at a time: both indices, and the point's offset."""
    column, row = np.rint(u).astype(np.intp), np.rint(v).astype(np.intp)
    steps = range(-round(reach), round(reach) + 1)
    for down in steps:
        for across in steps:
            du, dv = u - column - across, v - row - down
            near = np.flatnonzero(du * du + dv * dv < reach * reach)
            yield near, (row[near] + down) * width + column[near] + across, du[near], dv[near]
