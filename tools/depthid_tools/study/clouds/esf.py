"""The ensemble of shape functions (Wohlkinger and Vincze 2011): statistics of random triangles on a whole cloud.

The cloud is scaled into a voxel grid, so size is lost. Ten histograms follow: of angles, areas and lengths, each
apart for what lies on the surface, off it, or partly on it; and of how much of a partial line lies on it. The limits
and weights are the Point Cloud Library's.
"""

import numpy as np

from depthid.kernels.arrays import F32x2, I32x1, I32x2, U8x1
from depthid_tools.jit import compiled
from depthid_tools.study.clouds.shot import half_turns

SIDE = BINS = 64
PADDED = SIDE + 2  # room for the thickening of the surface by one voxel
TRIANGLES = 20_000
ON, OFF, MIXED = range(3)
ANGLES, AREAS, LENGTHS, SHARES = 0, 3, 6, 9  # the first histogram of each kind
WEIGHTS = np.array([0.5, 0.5, 0.5, 0.5, 0.5, 1, 0.5, 2, 2, 1], np.float32)
LENGTH = len(WEIGHTS) * BINS
OFF_VOXELS = 7  # a line that meets no more of the surface than this has only its ends on it
SLIVER = 0.001  # squared area in voxels, below which a triangle is drawn again
ATTEMPTS = 20  # per triangle; only a cloud along one line uses them up

# SIDEWAYS[n, m, i]: how far a digital line that moves m across in n along has strayed after i steps.
_ALONG, _ACROSS, _STEP = np.ogrid[:SIDE, :SIDE, :SIDE]
SIDEWAYS = np.clip((2 * _STEP * _ACROSS + _ALONG - 1) // np.maximum(2 * _ALONG, 1), 0, SIDE).astype(np.uint8).ravel()


def esf(points: F32x2, seed: int = 0) -> F32x2:
    """One row of 640 values that sum to 1; NaN if the points span no triangle."""
    centred = points - points.mean(axis=0)
    reach = np.linalg.norm(centred, axis=1).max()
    if not reach > 0:
        return np.full((1, LENGTH), np.nan, np.float32)
    scaled = centred * np.float32(SIDE / 2 / reach)
    voxels = np.clip(np.floor(scaled) + SIDE // 2, 0, SIDE - 1).astype(np.int32) + np.int32(1)
    corners, sides = _triangles(scaled, seed)
    if not len(corners):
        return np.full((1, LENGTH), np.nan, np.float32)
    met, crossed = _trace(voxels, corners, _surface(voxels), SIDEWAYS)
    histograms = _count(sides, met, crossed) * WEIGHTS[:, None]
    histograms /= histograms.sum()
    return histograms.reshape(1, LENGTH)


@compiled
def _surface(voxels: I32x2) -> U8x1:
    grid = np.zeros((PADDED, PADDED, PADDED), np.uint8)
    for i in range(len(voxels)):
        for x in range(voxels[i, 0] - 1, voxels[i, 0] + 2):
            for y in range(voxels[i, 1] - 1, voxels[i, 1] + 2):
                for z in range(voxels[i, 2] - 1, voxels[i, 2] + 2):
                    grid[x, y, z] = 1
    return grid.ravel()


@compiled
def _triangles(points: F32x2, seed: int) -> tuple[I32x2, F32x2]:
    """Random corners; and as rows the sides 0-1, 0-2 and 1-2, then the area."""
    corners, sides = np.empty((TRIANGLES, 3), np.int32), np.empty((4, TRIANGLES), np.float32)
    state, count = np.uint64(seed), 0
    for _ in range(ATTEMPTS * TRIANGLES):
        for corner in range(3):
            # Knuth's 64-bit congruential generator: numba's own would take a quarter of the descriptor's time.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            corners[count, corner] = (state >> np.uint64(32)) * np.uint64(len(points)) >> np.uint64(32)
        p, q, r = corners[count, 0], corners[count, 1], corners[count, 2]
        a, b, c = _apart(points, p, q), _apart(points, p, r), _apart(points, q, r)
        half = (a + b + c) * np.float32(0.5)
        square = half * (half - a) * (half - b) * (half - c)
        if square > SLIVER and min(a, b, c) > 0:
            sides[0, count], sides[1, count], sides[2, count], sides[3, count] = a, b, c, np.sqrt(square)
            count += 1
            if count == TRIANGLES:
                break
    return corners[:count], sides[:, :count].copy()


@compiled
def _apart(points: F32x2, i: int, j: int) -> np.float32:
    x, y, z = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1], points[i, 2] - points[j, 2]
    distance: np.float32 = np.sqrt(x * x + y * y + z * z)
    return distance


@compiled
def _trace(voxels: I32x2, corners: I32x2, surface: U8x1, sideways: U8x1) -> tuple[I32x2, I32x2]:
    """For each side, how many voxels of the surface its digital line meets, and how many it crosses in all."""
    met, crossed = np.empty((3, len(corners)), np.int32), np.empty((3, len(corners)), np.int32)
    for t in range(len(corners)):
        for side in range(3):
            p, q = corners[t, side // 2], corners[t, 1 if side == 0 else 2]
            x, y, z = voxels[q, 0] - voxels[p, 0], voxels[q, 1] - voxels[p, 1], voxels[q, 2] - voxels[p, 2]
            steps = max(abs(x), abs(y), abs(z), 1)
            start = (voxels[p, 0] * PADDED + voxels[p, 1]) * PADDED + voxels[p, 2]
            by_x, by_y, by_z = np.sign(x) * PADDED * PADDED, np.sign(y) * PADDED, np.sign(z)
            xs, ys, zs = (steps * SIDE + abs(x)) * SIDE, (steps * SIDE + abs(y)) * SIDE, (steps * SIDE + abs(z)) * SIDE
            total = 0
            for i in range(steps):  # unsigned indices spare the test for a negative one
                offset = sideways[np.uint64(xs + i)] * by_x + sideways[np.uint64(ys + i)] * by_y
                total += surface[np.uint64(start + offset + sideways[np.uint64(zs + i)] * by_z)]
            met[side, t], crossed[side, t] = total, steps
    return met, crossed


@compiled
def _count(sides: F32x2, met: I32x2, crossed: I32x2) -> F32x2:
    histograms = np.zeros((len(WEIGHTS), BINS), np.float32)
    longest, largest = sides[:3].max(), sides[3].max()
    # The Point Cloud Library weighs the angles at corners 0, 2 and 1 by these sides.
    angles = (_acute(sides, 0, 1, 2), _acute(sides, 1, 2, 0), _acute(sides, 0, 2, 1))
    weighing = (2, 0, 1)
    for t in range(sides.shape[1]):
        on, total = met[0, t] + met[1, t] + met[2, t], crossed[0, t] + crossed[1, t] + crossed[2, t]
        kind = OFF if on <= 3 * OFF_VOXELS else ON if total - on <= 3 else MIXED
        histograms[AREAS + kind, _bin(np.sqrt(sides[3, t] / largest))] += 1
        for side in range(3):
            histograms[ANGLES + kind, angles[side][t]] += np.float32(crossed[weighing[side], t]) / np.float32(SIDE / 2)
            on, total = met[side, t], crossed[side, t]
            line = ON if total - on <= 1 else OFF if on <= OFF_VOXELS else MIXED
            histograms[LENGTHS + line, _bin(sides[side, t] / longest)] += 1
            histograms[SHARES, _bin(np.float32(on) / np.float32(total))] += line == MIXED
    return histograms


@compiled
def _acute(sides: F32x2, first: int, second: int, opposite: int) -> I32x1:
    """The bin of the angle between two sides, folded to under 90 degrees."""
    bins = np.empty(sides.shape[1], np.int32)
    for t in range(len(bins)):
        adjacent = abs(sides[first, t] ** 2 + sides[second, t] ** 2 - sides[opposite, t] ** 2)
        bins[t] = _bin(np.float32(2) * half_turns(np.float32(4) * sides[3, t], adjacent))
    return bins


@compiled
def _bin(share: np.float32) -> np.uint32:
    return np.uint32(share * np.float32(BINS - 1) + np.float32(0.5))
