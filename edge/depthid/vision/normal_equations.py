"""Sums and solves the normal equations of a least-squares step, in single precision."""

from depthid.kernels import simd
from depthid.kernels.arrays import F32x1, F32x2, F64x1, f32, u32
from depthid.kernels.kernel import inline
from depthid.kernels.simd import WIDTH, Vector

UNKNOWNS = 4 * WIDTH  # the equations have a row for each, and then the right-hand side


@inline
def _add(array: F32x2, start: int, vector: Vector) -> None:
    simd.store(array, start, simd.load(array, start) + vector)


@inline
def accumulate(jacobian: F32x1, distances: F32x1, count: int, normal: F32x2) -> None:
    """Adds J'J to the upper triangle of `normal`, and J'd to its last row. Eight sums at once keep a core busy."""
    for b in range(0, UNKNOWNS, 2 * WIDTH):
        for a in range(0, b + 2 * WIDTH, 4):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = simd.zeros()
            for p in range(0, count * UNKNOWNS, UNKNOWNS):
                s, t, row = simd.load(jacobian, p + b), simd.load(jacobian, p + b + WIDTH), u32(p + a)
                r0, r1, r2, r3 = jacobian[row], jacobian[row + u32(1)], jacobian[row + u32(2)], jacobian[row + u32(3)]
                s0, t0, s1, t1 = s0 + s * r0, t0 + t * r0, s1 + s * r1, t1 + t * r1
                s2, t2, s3, t3 = s2 + s * r2, t2 + t * r2, s3 + s * r3, t3 + t * r3
            for k, sums in enumerate((s0, t0, s1, t1, s2, t2, s3, t3)):
                _add(normal, (a + k // 2) * UNKNOWNS + b + k % 2 * WIDTH, sums)
    s0 = s1 = s2 = s3 = simd.zeros()
    for p in range(count):
        at, distance = p * UNKNOWNS, distances[u32(p)]
        s0, s1 = s0 + distance * simd.load(jacobian, at), s1 + distance * simd.load(jacobian, at + WIDTH)
        s2, s3 = (
            s2 + distance * simd.load(jacobian, at + 2 * WIDTH),
            s3 + distance * simd.load(jacobian, at + 3 * WIDTH),
        )
    for k, sums in enumerate((s0, s1, s2, s3)):
        _add(normal, UNKNOWNS * UNKNOWNS + k * WIDTH, sums)


@inline
def solve(normal: F32x2, step: F64x1) -> None:
    """Gaussian elimination on the upper triangle, which is lost. The last row is the right-hand side.

    The caller's prior must add at least 1 to the diagonal. A smaller pivot can then only be an error of rounding.
    """
    for j in range(UNKNOWNS):
        pivot = normal[j, j] = max(normal[j, j], f32(1))
        step[j] = normal[UNKNOWNS, j]
        for i in range(j + 1, UNKNOWNS + 1):
            factor = -(normal[j, i] if i < UNKNOWNS else f32(step[j])) / pivot
            for b in range((i if i < UNKNOWNS else j) // WIDTH * WIDTH, UNKNOWNS, WIDTH):
                _add(normal, i * UNKNOWNS + b, factor * simd.load(normal, j * UNKNOWNS + b))
    for j in range(UNKNOWNS - 1, -1, -1):
        rest = step[j]
        for k in range(j + 1, UNKNOWNS):
            rest -= normal[j, u32(k)] * step[u32(k)]
        step[j] = rest / normal[j, j]
