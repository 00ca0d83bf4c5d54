"""Point clouds, as the depth images that they came from or would give."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F32x2, F64x1, F64x2
from depthid.sensors.formats.cloud_files import read_pcd
from depthid.sensors.formats.cloud_render import FOCAL_LENGTH, render
from depthid.sensors.formats.messages import reporting_damage, say_once
from depthid.sensors.frame import LARGEST_SCENE_M, Frame, Intrinsics

# Each turn takes points to x right, y down, z forward. None mirrors them.
AXES = {
    "": np.eye(3),
    "y up and z backwards": np.diag([1.0, -1, -1]),  # OpenGL, Open3D's viewer, RealSense Viewer
    "x forward and z up": np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]),  # ROS
    "y forward and z up": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),  # Blender
}
NEAREST_M, WIDEST_SLOPE = 0.2, 2.0  # of a sensor's view
USUAL_RANGE_M = 0.7  # where a cloud is put that was moved out of view, as face crops are to the origin
STRAY_SHARE = 0.02  # of the points may fit neither the view nor the grid
STRAY_DISTANCE = 3.0  # times as far from a crop's middle as nearly all of its points
NEAREST_MM = 150  # a view that begins nearer than this counts in centimetres
_FITTED_POINTS = 20_000  # of an organised cloud, to find its camera; all of them are then checked against it
PINHOLE_ERROR = 0.5  # pixels; an organised cloud that strays further was moved or undistorted
# Finding the grid of a cloud that lists only its readings.
GRID_ERROR, GRID_FOCAL_LENGTHS, GRID_FILL, FEWEST_IN_LINE = 0.1, (300, 2000), 0.75, 5
GRID_PADDING = 80  # pixels; half of the usual images' sides is a multiple of it

Pixels = NDArray[np.intp]


def read_points(path: str | Path) -> F32x2:
    """The x, y, z of every finite point of a PCD file, as stored."""
    with Path(path).open("rb") as file, reporting_damage(path):
        points = read_pcd(file, Path(path)).reshape(-1, 3)
    return points[np.isfinite(points).all(axis=1)]


def cloud_frame(cloud: NDArray[Any], name: str, source: object) -> Frame:
    """From rows by columns by x, y, z. What is inferred of its unit and axes is said once for each `source`."""
    with np.errstate(invalid="ignore", over="ignore"):
        # An axis at a time: numpy is ten times slower along a row of three.
        extent = np.maximum(np.maximum(np.abs(cloud[..., 0]), np.abs(cloud[..., 1])), np.abs(cloud[..., 2]))
        seen = (extent > 0) & (extent < np.float32(1e9))
    points = _chosen(cloud.reshape(-1, 3), seen.ravel()).astype(np.float64)
    if not len(points):  # a sensor can see nothing; with no reading, any intrinsics serve
        return Frame.of_depth(np.zeros(np.maximum(seen.shape, 1)), Intrinsics(FOCAL_LENGTH, FOCAL_LENGTH, 0, 0), name)
    points = _in_camera_terms(points, source)
    if min(seen.shape) > 1 and (frame := _organised_frame(points, seen, name)):
        return frame
    points = _in_view(points)
    return _grid_frame(points, name) or _centred(*render(points), FOCAL_LENGTH, FOCAL_LENGTH, name)


def _in_camera_terms(points: F64x2, source: object) -> F64x2:
    """In metres, looking along z. A sensor's view shows both: it lies ahead, at the distances of a room."""
    sample = points[:: len(points) // 4096 + 1]
    metric = np.median(np.linalg.norm(sample, axis=1)) <= LARGEST_SCENE_M
    unit_m, unit = (1.0, "") if metric else (0.001, "millimetres")
    views = {axes: sample @ turn.T for axes, turn in AXES.items()}
    ahead = [axes for axes, view in views.items() if _nearly_all(_visible(view, NEAREST_M if metric else 20))]
    axes = max(ahead, key=lambda each: float(np.median(views[each][:, 2])), default="")
    if ahead and not metric and np.quantile(views[axes][:, 2], 2 * STRAY_SHARE) < NEAREST_MM:
        unit_m, unit = 0.01, "centimetres"
    if np.median(np.linalg.norm(sample, axis=1)) * unit_m > LARGEST_SCENE_M:
        raise ValueError(f"even in millimetres it lies over {LARGEST_SCENE_M} m away; scale it to metres")
    if unit or axes:
        say_once(f"{source}: took the points as {', '.join(filter(None, (unit, axes)))}.")
    turned: F64x2 = ((unit_m * AXES[axes]) @ points.T).T  # each axis is now contiguous, as the later steps like it
    return turned


def _chosen(points: NDArray[Any], chosen: NDArray[np.bool_]) -> NDArray[Any]:
    return points if chosen.all() else points.compress(chosen, axis=0)


def _visible(points: F64x2, nearest: float = NEAREST_M) -> NDArray[np.bool_]:
    x, y, z = points.T
    return np.asarray((z >= nearest) & (np.maximum(np.abs(x), np.abs(y)) <= WIDEST_SLOPE * z))


def _nearly_all(chosen: NDArray[np.bool_]) -> bool:
    return bool(chosen.mean() >= 1 - STRAY_SHARE)


def _organised_frame(points: F64x2, seen: NDArray[np.bool_], name: str) -> Frame | None:
    """The cloud's own image, if one camera puts nearly every point on its own row and column."""
    fits = _visible(points, 1e-3)
    if not _nearly_all(fits):
        return None
    rows, columns = np.nonzero(seen)
    lines, z = [], np.where(fits, points[:, 2], 1)
    for axis, pixels in enumerate((columns, rows)):
        slopes, some = points[:, axis] / z, np.flatnonzero(fits)[:: len(points) // _FITTED_POINTS + 1]
        across, at = slopes[some], pixels[some]
        focal, centre = _line(across, at)
        error = np.abs(focal * across + centre - at)
        closest = error <= np.quantile(error, 1 - STRAY_SHARE)
        focal, centre = _line(across[closest], at[closest])
        fits &= np.abs(focal * slopes + centre - pixels) <= PINHOLE_ERROR
        if abs(focal) < 1 or not _nearly_all(fits):
            return None
        lines.append((round(focal, 2), round(centre, 2)))
    (fx, cx), (fy, cy) = lines
    depth: F64x2 = np.zeros(seen.shape)
    depth[seen] = np.where(fits, z, 0)
    # With y up, as in Unity and Microsoft's SDK, the grid is the sensor's image.
    # With only x reversed, someone has unmirrored the points.
    if fx < 0 < fy:
        depth, cx = depth[:, ::-1], seen.shape[1] - 1 - cx
    return Frame.of_depth(depth, Intrinsics(abs(fx), abs(fy), cx, cy), name)


def _line(slopes: F64x1, pixels: NDArray[Any]) -> tuple[float, float]:
    """The focal length and centre that fit best."""
    across = slopes - slopes.mean()
    focal = float(np.sum(across * pixels) / (np.sum(across * across) + 1e-12))
    return focal, float(pixels.mean() - focal * slopes.mean())


def _in_view(points: F64x2) -> F64x2:
    """Without stray points, and in front of the lens."""
    if _nearly_all(visible := _visible(points)):
        return _chosen(points, visible)
    spread = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    points = points[spread <= STRAY_DISTANCE * np.quantile(spread, 1 - STRAY_SHARE)]
    low, high = points.min(axis=0), points.max(axis=0)
    distance = max(USUAL_RANGE_M, *(high - low)[:2])
    moved: F64x2 = points - [*(low + high)[:2] / 2, low[2] - distance]
    return moved


def _grid_frame(points: F64x2, name: str) -> Frame | None:
    """The image that an unorganised cloud was made from, if its points still lie on their pixels' rays."""
    z = points[:, 2]
    if not (across := _grid_lines(points[:, 0] / z)) or not (down := _grid_lines(points[:, 1] / z)):
        return None
    (fx, u), (fy, v) = across, down
    (left, columns, on_column), (top, rows, on_row) = _snapped(u), _snapped(v)
    if not _nearly_all(fits := on_column & on_row) or (columns.max() + 1) * (rows.max() + 1) > 4 << 20:
        return None
    depth = np.full((rows.max() + 1, columns.max() + 1), np.inf)
    np.minimum.at(depth.ravel(), (rows * depth.shape[1] + columns)[fits], z[fits])
    filled = np.isfinite(depth)
    if (filled[1:, 1:] & filled[:-1, :-1]).sum() < GRID_FILL * filled.sum():  # thinned out; rendering closes the gaps
        return None
    return _centred(depth, left, top, round(fx, 1), round(fy, 1), name, GRID_PADDING)


def _grid_lines(slopes: F64x1) -> tuple[float, F64x1] | None:
    """The focal length at which the slopes lie whole pixels apart, and the slopes in those pixels."""
    ordered = np.sort(slopes)
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > GRID_ERROR / GRID_FOCAL_LENGTHS[1])
    counts = np.diff(starts, append=len(ordered))
    lines = ordered[starts + counts // 2][counts >= FEWEST_IN_LINE]
    if len(lines) < FEWEST_IN_LINE:
        return None
    gaps = np.diff(lines, prepend=lines[0])
    focal, _ = _line(lines, np.cumsum(np.rint(gaps / np.median(gaps))))
    return (focal, focal * slopes) if GRID_FOCAL_LENGTHS[0] <= focal <= GRID_FOCAL_LENGTHS[1] else None


def _snapped(positions: F64x1) -> tuple[float, Pixels, NDArray[np.bool_]]:
    """Where the first line of pixels lies, each position's line, and whether it lies on it."""
    phase = float(np.angle(np.exp(2j * np.pi * positions[:: len(positions) // 4096 + 1]).sum()) / (2 * np.pi))
    lines = np.rint(positions - phase)
    return lines.min() + phase, (lines - lines.min()).astype(np.intp), np.abs(positions - phase - lines) < GRID_ERROR


def _centred(depth: F64x2, left: float, top: float, fx: float, fy: float, name: str, step: int = 1) -> Frame:
    """Padded until the axis is central, so that every cloud of a clip has the same camera.toml when recorded.

    `left` and `top` are the first column and row, counted from the axis. They may move by a quarter of a pixel.
    """
    centre, padding = [], []
    for first, size in zip((round(2 * top) / 2, round(2 * left) / 2), depth.shape, strict=True):
        half = math.ceil(max(-first, first + size - 1) / step) * step + first % 1
        centre.append(half)
        padding.append((int(half + first), int(half - first - size + 1)))
    frame = Frame.of_depth(depth, Intrinsics(fx, fy, centre[1], centre[0]), name)
    return replace(frame, values=np.pad(frame.values, padding))
