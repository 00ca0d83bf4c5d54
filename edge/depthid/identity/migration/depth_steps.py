"""Tells from its depth steps whether a Kinect view came from raw values or from libfreenect's millimetres.

0.1.0 gave both the same label and lens, but only the raw values went through its nominal depth curve. Skin that faces
the sensor keeps to the depths that a whole raw value gives, and those lie elsewhere on the factory's curve.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from depthid.identity.people import View
from depthid.identity.surface_format import unpack
from depthid.kernels.arrays import F32x1, F32x2
from depthid.sensors import nominal_kinect
from depthid.sensors.disparity import USUAL, disparity_metres
from depthid.vision import grid
from depthid.vision.face import rotation_of

_VIEWS = 6  # of a person are enough, and each takes milliseconds
_FACING = 0.2  # radians from the optical axis, beyond which resampling blurs the steps away
_DIRECTIONS = 500  # round the axis, times the sine of the angle from it: keeps a face's depths within a quarter step
_AT_ONCE = 16  # directions, which keeps the arrays under a megabyte
_CELL_M, _FARTHEST_M = 0.0001, 2.5  # of the tables
_LEAST_MARGIN = 1.0  # raw values are far likelier, and nearer than 0.7 m the steps are too fine to tell


def came_as_millimetres(views: Sequence[View]) -> bool:
    """For one person's views with the nominal lens. One view alone says too little."""
    lens, margin, chosen = nominal_kinect.CAMERA, 0.0, views[:: math.ceil(len(views) / _VIEWS) or 1]
    for view in chosen:
        points, normals = _along_line_of_sight(view)
        # A sensor on its side swaps the focal lengths.
        nominal, factory = np.max([_agreements(view, focal, points, normals) for focal in (lens.fx, lens.fy)], axis=0)
        margin += factory - nominal
    return margin > _LEAST_MARGIN * max(len(chosen), _VIEWS / 2)


def _along_line_of_sight(view: View) -> tuple[F32x2, F32x2]:
    """The measured points about the nose, and their normals."""
    surface, (y, x) = unpack(view.surface), grid.cell_centres()
    down, right = np.gradient(surface.height, grid.SPACING)
    normals = np.stack([-right, -down, np.ones_like(down)], -1)[surface.mask > 0]
    points = np.stack([x, y, surface.height], -1)[surface.mask > 0]
    rotation = rotation_of(view.yaw, view.pitch, view.roll).astype(np.float32)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return np.einsum("ij,pj->pi", rotation, points), np.einsum("ij,pj->pi", rotation, normals)


def _agreements(view: View, focal: float, points: F32x2, normals: F32x2) -> tuple[float, float]:
    """How well the depths keep to the nominal curve's steps, and to the factory's.

    A view gives the optical axis's angle from the line of sight, but not its direction, so the best one counts.
    """
    nose_m = view.pixel_m * focal
    off_axis = math.acos(min(1.0, nose_m / view.distance_m))
    sine, cosine = math.sin(off_axis), math.cos(off_axis)
    around = np.linspace(0, 2 * np.pi, 8 + int(_DIRECTIONS * sine), endpoint=False)
    axes = np.stack([sine * np.cos(around), sine * np.sin(around), np.full_like(around, cosine)], 1).astype(np.float32)
    may_face = normals[:, 2] > math.cos(off_axis + 2 * _FACING)
    points, normals, best = points[may_face].T.copy(), normals[may_face].T.copy(), np.zeros(3)
    for some in np.array_split(axes, math.ceil(len(axes) / _AT_ONCE)):
        places = ((nose_m + np.einsum("di,ip->dp", some, points)) / _CELL_M).astype(np.intp)
        weights = np.exp((np.einsum("di,ip->dp", some, normals) - 1) / _FACING**2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True) + 1e-6
        best = np.maximum(best, [(weights * table.take(places, mode="clip")).sum(1).max() for table in _step_tables()])
    live, recorded, factory = best.tolist()
    return max(live, recorded), factory


@cache
def _step_tables() -> list[F32x1]:
    """By depth, 1 on a step and -1 midway: of raw values, of `depthid record`'s rounding, and of libfreenect's."""
    nominal, factory = nominal_kinect.depths(), disparity_metres(USUAL)
    centres = np.arange(_CELL_M / 2, _FARTHEST_M, _CELL_M)
    kinds = (nominal, np.unique(np.rint(nominal * 1000)) / 1000, np.unique(np.floor(factory * 1000)) / 1000)
    return [np.cos(2 * np.pi * np.interp(centres, steps, np.arange(len(steps)))).astype(np.float32) for steps in kinds]
