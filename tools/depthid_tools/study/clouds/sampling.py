"""Uniform sampling: the centroids of a voxel grid, and patches of a grid projected along z."""

import numpy as np
from numpy.typing import NDArray

from depthid.kernels.arrays import F32x2


def voxel_centroids(rows: F32x2, leaf: float) -> F32x2:
    """The mean row of each occupied voxel, in order of z, y, x. Columns after the third are averaged too."""
    if not len(rows):
        return rows
    cell, counts = _cells(rows[:, 2::-1], leaf)
    sums = np.stack([np.bincount(cell, column) for column in rows.T], axis=1)
    return (sums / counts[:, None]).astype(np.float32)


def grid_patches(points: F32x2, size: float) -> list[NDArray[np.intp]]:
    """The indices of the points in each square of `size`. Squares with fewer points than the average are left out."""
    cell, counts = _cells(points[:, :2], size)
    return [np.flatnonzero(cell == kept) for kept in np.flatnonzero(counts >= counts.mean())]


def _cells(coordinates: F32x2, size: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    corners = np.floor(coordinates * (np.float32(1) / np.float32(size))).astype(np.int64)
    corners -= corners.min(axis=0)
    keys = np.ravel_multi_index(tuple(corners.T), tuple(corners.max(axis=0) + 1))
    _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return cell, counts
