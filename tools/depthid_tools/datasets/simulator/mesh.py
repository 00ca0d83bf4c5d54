"""Triangle meshes, the few solids that scenes are made of, and the rasteriser."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from depthid.kernels.arrays import F32x2, F64x2, I32x2, U8x1
from depthid.sensors.frame import Intrinsics
from depthid_tools.jit import compiled

NEAR_PLANE = 0.1


class Material(IntEnum):
    """What decides how a sensor sees a surface."""

    PLAIN = 0
    HAIR = 1
    EYE = 2
    LENS = 3


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle mesh, in metres."""

    vertices: F32x2
    triangles: I32x2
    materials: U8x1  # one for each vertex

    def moved(self, rotation: F64x2, shift: ArrayLike) -> "Mesh":
        return replace(self, vertices=self.vertices @ rotation.T.astype(np.float32) + np.asarray(shift, np.float32))

    def made_of(self, material: Material) -> "Mesh":
        return replace(self, materials=np.full(len(self.vertices), material, np.uint8))


def joined(meshes: Sequence[Mesh]) -> Mesh:
    firsts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])], dtype=np.int32)
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.triangles + first for mesh, first in zip(meshes, firsts, strict=True)]),
        np.concatenate([mesh.materials for mesh in meshes]),
    )


def sheet(points: ArrayLike) -> Mesh:
    """The surface through a rows x columns x 3 lattice of points."""
    lattice = np.asarray(points, np.float32)
    rows, columns, _ = lattice.shape
    return Mesh(lattice.reshape(-1, 3), _lattice_triangles(rows, columns), np.zeros(rows * columns, np.uint8))


def superellipsoid(centre: ArrayLike, radii: ArrayLike, squareness: float = 1.0, detail: int = 20) -> Mesh:
    """A superellipsoid: an ellipsoid at squareness 1, and ever more a box towards 0."""
    sphere = _sphere(detail)
    return sheet(np.sign(sphere) * np.abs(sphere) ** squareness * np.asarray(radii) + np.asarray(centre))


def capsule(start: ArrayLike, end: ArrayLike, radius: float, detail: int = 8) -> Mesh:
    """A cylinder with round ends."""
    axis = np.subtract(end, start)
    sphere = _sphere(detail)
    frame = np.linalg.svd(axis[None])[2][[1, 0, 2]]
    frame[1] *= np.sign(frame[1] @ axis)
    return sheet(radius * sphere @ frame + np.asarray(start) + (sphere[..., 1:2] > 0) * axis)


def rasterise(meshes: Sequence[Mesh], camera: Intrinsics, shape: tuple[int, int]) -> tuple[F32x2, np.ndarray]:
    """Exact depth (0 where there is nothing) and material of each pixel."""
    nearness, materials = np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
    intrinsics = camera.fx, camera.fy, camera.cx, camera.cy
    for mesh in meshes:
        _draw(mesh.vertices, mesh.triangles, mesh.materials, *intrinsics, nearness, materials)
    return np.divide(1, nearness, out=nearness, where=nearness > 0), materials


@cache
def _sphere(detail: int) -> F64x2:
    latitude, longitude = np.meshgrid(
        np.linspace(-np.pi / 2, np.pi / 2, detail), np.linspace(0, 2 * np.pi, detail + 1), indexing="ij"
    )
    return np.stack([np.cos(latitude) * np.cos(longitude), np.sin(latitude), np.cos(latitude) * np.sin(longitude)], -1)


@cache
def _lattice_triangles(rows: int, columns: int) -> I32x2:
    corner = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return (corner + np.array([0, 1, columns, 1, columns + 1, columns], np.int32)).reshape(-1, 3)


@compiled
def _draw(
    vertices: F32x2, triangles: I32x2, kinds: U8x1, fx: float, fy: float, cx: float, cy: float,
    nearness: F32x2, materials: np.ndarray,
) -> None:  # fmt: skip
    """A z-buffer on 1 / z, which is linear across a triangle's image."""
    rows, columns = nearness.shape
    w = 1 / vertices[:, 2]
    u, v = vertices[:, 0] * w * fx + cx, vertices[:, 1] * w * fy + cy
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        left, right = max(np.ceil(min(u[a], u[b], u[c])), 0), min(np.floor(max(u[a], u[b], u[c])), columns - 1)
        top, bottom = max(np.ceil(min(v[a], v[b], v[c])), 0), min(np.floor(max(v[a], v[b], v[c])), rows - 1)
        if left > right or top > bottom or min(vertices[a, 2], vertices[b, 2], vertices[c, 2]) < NEAR_PLANE:
            continue
        scale = 1 / ((u[b] - u[a]) * (v[c] - v[a]) - (u[c] - u[a]) * (v[b] - v[a]))
        for row in range(int(top), int(bottom) + 1):
            for column in range(int(left), int(right) + 1):
                to_b = ((column - u[a]) * (v[c] - v[a]) - (u[c] - u[a]) * (row - v[a])) * scale
                to_c = ((u[b] - u[a]) * (row - v[a]) - (column - u[a]) * (v[b] - v[a])) * scale
                if to_b >= -1e-6 and to_c >= -1e-6 and to_b + to_c <= 1 + 1e-6:
                    near = w[a] + to_b * (w[b] - w[a]) + to_c * (w[c] - w[a])
                    if near > nearness[row, column]:
                        nearness[row, column], materials[row, column] = near, kinds[a]
