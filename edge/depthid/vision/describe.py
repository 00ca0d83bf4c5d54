"""Stages 4 and 5: a descriptor for each cell of a 2 cm grid over the face.

It is SHOT with the face's frame as its reference frame, followed by the heights that SHOT's histograms sum away.
Since keypoints and samples lie on one grid, every sample's sector and shell are known beforehand.
"""

import numpy as np

from depthid.kernels.arrays import F32x2, F32x3, I32x2, f32, u32
from depthid.kernels.kernel import Kernel
from depthid.vision.grid import COARSE_COLUMNS, COARSE_LEFT, COARSE_ROWS, COARSE_SPACING, COARSE_TOP
from depthid.vision.height_map import COVER, FITTED, HEIGHT

RADIUS = 0.03
SECTORS, COSINE_BINS = 8, 11
SHOT_LENGTH = SECTORS * 2 * 2 * COSINE_BINS
_ELEVATION_BLEND = 0.008  # over this height a sample passes from the lower volumes to the upper
_HEIGHT_UNIT = 0.1  # makes heights vary about as much as SHOT's bins
# Each height is mixed with its mirror image's. Faces are nearly symmetric, while the errors of a sensor that sees a
# turned head are opposite on the two sides, so most of them cancel.
MIRROR_SHARE = 0.35

# x and y of each region's centre: rows across forehead, brows, eyes, cheeks, nose, lip, mouth and chin.
_HALF_WIDTHS = {-4: 1, -3: 2, -2: 2, -1: 2, 0: 2, 1: 2, 2: 1, 3: 0}
KEYPOINTS = 0.02 * np.array([(x, y) for y, half in _HALF_WIDTHS.items() for x in range(-half, half + 1)])


def _sample_tables() -> tuple[I32x2, I32x2, F32x2]:
    """Each region's cells, then for each sample its first sector and the shares of the next sector and outer shell.

    Keypoints lie on the corners between cells, so all regions have the same pattern of samples.
    """
    steps = (np.arange(-8, 8) + 0.5) * COARSE_SPACING
    dy, dx = (axis.ravel() for axis in np.meshgrid(steps, steps, indexing="ij"))
    distance = np.hypot(dx, dy)
    nearest_first = np.argsort(distance, kind="stable")[: np.sum(distance <= RADIUS)]
    dx, dy, distance = dx[nearest_first], dy[nearest_first], distance[nearest_first]
    rows = np.rint((KEYPOINTS[:, 1:] + dy - COARSE_TOP) / COARSE_SPACING).clip(0, COARSE_ROWS - 1)
    columns = np.rint((KEYPOINTS[:, :1] + dx - COARSE_LEFT) / COARSE_SPACING).clip(0, COARSE_COLUMNS - 1)
    sector = np.arctan2(dy, dx) / (2 * np.pi) * SECTORS - 0.5
    sectors = np.column_stack([np.floor(sector), np.floor(sector) + 1]) % SECTORS
    shares = np.column_stack([sector % 1, np.clip(2 * distance / RADIUS - 0.5, 0, 1)])
    return (rows * COARSE_COLUMNS + columns).astype(np.int32), sectors.astype(np.int32), shares.astype(np.float32)


CELLS, _SECTORS, _SHARES = _sample_tables()
LENGTH = SHOT_LENGTH + CELLS.shape[1]
QUALITIES = 3
MEASURED, DEPARTURE, ROUGHNESS = range(QUALITIES)  # of a region: the share measured, then two errors of the fit in mm


def describe(height_map: F32x3) -> tuple[F32x2, F32x2]:
    """Each region's descriptor and qualities."""
    descriptors, qualities = np.zeros((len(CELLS), LENGTH), np.float32), np.empty((len(CELLS), QUALITIES), np.float32)
    describe_regions(height_map, CELLS, _SECTORS, _SHARES, descriptors, qualities)
    return descriptors, qualities


@Kernel
def describe_regions(
    height_map: F32x3, cells: I32x2, sectors: I32x2, shares: F32x2, descriptors: F32x2, qualities: F32x2
) -> None:
    """Square roots of the histogram of the normals' cosines to z, in 8 sectors x 2 shells x 2 elevations.

    A face's normals all point forwards, so the 11 bins span cosines 0 to 1. Every axis is interpolated linearly.
    """
    one = f32(1)
    bins = np.empty(COARSE_ROWS * COARSE_COLUMNS, np.float32)
    errors = np.empty((COARSE_ROWS * COARSE_COLUMNS, QUALITIES), np.float32)
    measured, z = height_map[HEIGHT], np.empty((COARSE_ROWS, COARSE_COLUMNS), np.float32)
    for i in range(COARSE_ROWS):
        for j in range(COARSE_COLUMNS):
            mirror = COARSE_COLUMNS - 1 - j
            own = f32(1 - MIRROR_SHARE) * (height_map[COVER, i, j] + f32(0.01))
            other = f32(MIRROR_SHARE) * (height_map[COVER, i, mirror] + f32(0.01))
            z[i, j] = (own * measured[i, j] + other * measured[i, mirror]) / (own + other)
    for i in range(COARSE_ROWS):
        above, below = max(i - 1, 0), min(i + 1, COARSE_ROWS - 1)
        for j in range(COARSE_COLUMNS):
            left, right = max(j - 1, 0), min(j + 1, COARSE_COLUMNS - 1)
            across, down = z[i, right] - z[i, left], z[below, j] - z[above, j]
            slope = (across**2 + down**2) / f32((2 * COARSE_SPACING) ** 2)
            cosine = one / np.sqrt(one + slope)
            cell, departure = i * COARSE_COLUMNS + j, measured[i, j] - height_map[FITTED, i, j]
            beside = measured[i, right] - height_map[FITTED, i, right] + measured[i, left] - height_map[FITTED, i, left]
            bins[cell] = cosine * f32(COSINE_BINS - 1.001)
            errors[cell, MEASURED] = height_map[COVER, i, j]
            errors[cell, DEPARTURE] = abs(departure) * cosine * f32(1000)
            errors[cell, ROUGHNESS] = abs(departure - beside / f32(2)) * cosine * f32(1000)
    heights, samples = z.ravel(), cells.shape[1]
    for region in range(len(cells)):
        out = descriptors[region]
        centre = f32(0)
        for s in range(4):
            centre += heights[cells[region, s]] / f32(4)
        mean = cover = departure = roughness = f32(0)
        for s in range(samples):
            cell = u32(cells[region, s])
            rise = heights[cell] - centre
            mean += heights[cell] / f32(samples)
            cover += errors[cell, MEASURED]
            departure += errors[cell, DEPARTURE]
            roughness += errors[cell, ROUGHNESS]
            first = u32(bins[cell])
            next_bin = bins[cell] - f32(first)
            upper = max(f32(0), min(one, f32(0.5) + rise / f32(_ELEVATION_BLEND)))
            for side in range(2):
                in_sector = shares[s, 0] if side else one - shares[s, 0]
                for shell in range(2):
                    in_shell = in_sector * (shares[s, 1] if shell else one - shares[s, 1])
                    for elevation in range(2):
                        weight = in_shell * (upper if elevation else one - upper)
                        index = u32((4 * sectors[s, side] + 2 * shell + elevation) * COSINE_BINS + first)
                        out[index] += weight * (one - next_bin)
                        out[index + 1] += weight * next_bin
        for index in range(SHOT_LENGTH):
            out[index] = np.sqrt(out[index] / f32(samples))
        for s in range(samples):
            out[SHOT_LENGTH + s] = (heights[u32(cells[region, s])] - mean) / f32(_HEIGHT_UNIT)
        qualities[region, MEASURED] = cover / samples
        qualities[region, DEPARTURE], qualities[region, ROUGHNESS] = departure / (cover + 1), roughness / (cover + 1)
