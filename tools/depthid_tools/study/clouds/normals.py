"""The plane through each point's neighbours: its normal, and how far they stray from it."""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F64x2
from depthid_tools.jit import compiled
from depthid_tools.study.clouds.neighbours import by_height, within

NORMAL_RADIUS = 0.01
PLANE_POINTS = 3  # the fewest that span a plane
JACOBI_SWEEPS = 4  # the error squares with each; four reach double precision on a 3 x 3 matrix


def normals_and_curvature(
    points: F32x2, radius: float = NORMAL_RADIUS, viewpoint: tuple[float, float, float] = (0, 0, 0)
) -> tuple[F32x2, F32x1]:
    """Unit normals that face `viewpoint`, and the smallest eigenvalue's share of the scatter; NaN for lone points."""
    normals, curvature = _planes(by_height(points)[0], points, radius)
    normals[np.einsum("ij,ij->i", normals, np.array(viewpoint, np.float32) - points) < 0] *= -1
    return normals, curvature


@compiled
def _planes(columns: F32x2, points: F32x2, radius: float) -> tuple[F32x2, F32x1]:
    size = len(points)
    normals, curvature = np.full((size, 3), np.nan, np.float32), np.full(size, np.nan, np.float32)
    found, squares = np.empty(size, np.int32), np.empty(size, np.float32)
    scatter, axes = np.empty((3, 3)), np.empty((3, 3))
    for i in range(size):
        count = within(columns, points[i], radius, found, squares)
        if count < PLANE_POINTS:
            continue
        sx = sy = sz = xx = xy = xz = yy = yz = zz = 0.0
        for j in found[:count]:
            x, y, z = columns[0, j] - points[i, 0], columns[1, j] - points[i, 1], columns[2, j] - points[i, 2]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
        scatter[0, 0], scatter[1, 1], scatter[2, 2] = xx - sx * sx / count, yy - sy * sy / count, zz - sz * sz / count
        scatter[0, 1] = scatter[1, 0] = xy - sx * sy / count
        scatter[0, 2] = scatter[2, 0] = xz - sx * sz / count
        scatter[1, 2] = scatter[2, 1] = yz - sy * sz / count
        least, _ = diagonalise(scatter, axes)
        normals[i] = axes[least]
        curvature[i] = abs(scatter[least, least]) / (scatter[0, 0] + scatter[1, 1] + scatter[2, 2])
    return normals, curvature


@compiled
def diagonalise(matrix: F64x2, axes: F64x2) -> tuple[int, int]:
    """Jacobi's method on a symmetric 3 x 3 matrix, many times quicker than a call to LAPACK.

    Leaves the eigenvalues on the diagonal and the eigenvectors in the rows of `axes`. Returns the rows of the smallest
    and of the largest.
    """
    axes[:] = 0
    axes[0, 0] = axes[1, 1] = axes[2, 2] = 1
    for step in range(3 * JACOBI_SWEEPS):
        p, q, r = step % 3, (step + 1) % 3, (step + 2) % 3
        off, gap = matrix[p, q], matrix[q, q] - matrix[p, p]
        if abs(off) <= 1e-12 * abs(gap):
            continue
        tangent = 2 * off / (gap + np.copysign(np.sqrt(gap * gap + 4 * off * off), gap))
        cosine = 1 / np.sqrt(1 + tangent * tangent)
        sine = tangent * cosine
        matrix[p, p] -= tangent * off
        matrix[q, q] += tangent * off
        matrix[p, q] = matrix[q, p] = 0
        with_p, with_q = matrix[r, p], matrix[r, q]
        matrix[r, p] = matrix[p, r] = cosine * with_p - sine * with_q
        matrix[r, q] = matrix[q, r] = sine * with_p + cosine * with_q
        for k in range(3):
            axes[p, k], axes[q, k] = cosine * axes[p, k] - sine * axes[q, k], sine * axes[p, k] + cosine * axes[q, k]
    least = most = 0
    for k in (1, 2):
        least = k if matrix[k, k] < matrix[least, least] else least
        most = k if matrix[k, k] >= matrix[most, most] else most
    return least, most
