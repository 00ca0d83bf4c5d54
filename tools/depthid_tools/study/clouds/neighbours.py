"""Radius search for use inside kernels, where SciPy's trees cannot be called.

Points are sorted along y, so a ball lies within one run of them, which is scanned with vector instructions.
"""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, I32x1
from depthid_tools.jit import compiled


def by_height(points: F32x2, *others: F32x2) -> tuple[F32x2, ...]:
    """The points, and any other rows that go with them, sorted along y and transposed: what `within` searches."""
    order = np.argsort(points[:, 1], kind="stable")
    return tuple(np.ascontiguousarray(rows[order].T, np.float32) for rows in (points, *others))


@compiled
def within(columns: F32x2, centre: F32x1, radius: float, found: I32x1, squares: F32x1) -> int:
    """Put the indices and squared distances of the points nearer than `radius` in `found` and `squares`; count them."""
    first = np.searchsorted(columns[1], centre[1] - radius)
    last = np.searchsorted(columns[1], centre[1] + radius, side="right")
    xs, ys, zs = columns[0, first:last], columns[1, first:last], columns[2, first:last]
    x, y, z = centre[0], centre[1], centre[2]
    for i in range(len(xs)):
        squares[i] = (xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2
    limit, count = np.float32(radius * radius), 0
    for i in range(len(xs)):
        square = squares[i]
        if square < limit:
            found[count], squares[count] = first + i, square
            count += 1
    return count
