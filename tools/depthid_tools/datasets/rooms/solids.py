"""Solids of few triangles, quick enough to build anew for every frame."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from depthid.kernels.arrays import F64x2
from depthid.vision.face import rotation_of
from depthid_tools.datasets.simulator.mesh import Mesh, joined, sheet, superellipsoid


def rods(starts: ArrayLike, ends: ArrayLike, radii: ArrayLike) -> Mesh:
    """Many capsules at once."""
    first, last = np.asarray(starts, float), np.asarray(ends, float)
    sphere, all_rods = _spheres(1).vertices, _spheres(len(first))
    axis = last - first + 1e-6
    along = axis / np.linalg.norm(axis, axis=1, keepdims=True)
    side = along[:, [1, 0, 2]] * [1, -1, 0]
    side /= np.linalg.norm(side, axis=1, keepdims=True)
    third = along[:, [1, 2, 0]] * side[:, [2, 0, 1]] - along[:, [2, 0, 1]] * side[:, [1, 2, 0]]
    frames = np.stack([side, along, third], 1) * np.reshape(radii, (-1, 1, 1))
    vertices = sphere @ frames + first[:, None] + (sphere[:, 1:2] > 0) * axis[:, None]
    return Mesh(vertices.reshape(-1, 3).astype(np.float32), all_rods.triangles, all_rods.materials)


def blob(centre: ArrayLike, radii: ArrayLike, squareness: float = 1.0) -> Mesh:
    return superellipsoid(centre, radii, squareness, 12)


def box(centre: ArrayLike, radii: ArrayLike) -> Mesh:
    ring = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    lattice = [[(x * size, y, z * size) for x, z in ring] for y, size in ((-1, 0), (-1, 1), (1, 1), (1, 0))]
    return sheet(np.array(lattice) * np.asarray(radii) + np.asarray(centre))


def turned(profile: ArrayLike, depth: float = 1.0) -> Mesh:
    """A solid of revolution about the y axis, from rows of y and radius. `depth` flattens it along z."""
    y, radius = np.asarray(profile, float).T[..., None]
    angle = np.linspace(0, 2 * np.pi, 17)
    return sheet(np.stack([radius * np.cos(angle), y + 0 * angle, depth * radius * np.sin(angle)], -1))


def panel(corner: ArrayLike, across: ArrayLike, along: ArrayLike, cuts: int = 2) -> Mesh:
    """A parallelogram. The rasteriser drops triangles that reach behind the sensor, so large ones need `cuts`."""
    u, v = np.meshgrid(np.linspace(0, 1, cuts), np.linspace(0, 1, cuts))
    return sheet(np.asarray(corner) + u[..., None] * np.asarray(across) + v[..., None] * np.asarray(along))


def heading(degrees: float) -> F64x2:
    """Turns what faces the sensor towards the room's right."""
    return rotation_of(degrees, 0, 0)


@cache
def _spheres(count: int) -> Mesh:
    return joined([superellipsoid([0, 0, 0], [1, 1, 1], detail=8)] * count)
