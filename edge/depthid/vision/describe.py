"""Stages 4 and 5: a descriptor for each cell of a 2 cm grid over the face.

It is SHOT with the face's frame as its reference frame, followed by the heights that SHOT's histograms sum away.
Since keypoints and samples lie on one grid, every sample's sector and shell are known beforehand.
"""

import numpy as np

from depthid.kernels import simd
from depthid.kernels.arrays import F32x2, F32x3, I32x2, f32, u32
from depthid.kernels.kernel import Kernel, inline
from depthid.kernels.simd import WIDTH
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
_Z, _COSINE = QUALITIES, QUALITIES + 1  # what else is known of each cell, after its share of the qualities


def describe(height_map: F32x3) -> tuple[F32x2, F32x2]:
    """Each region's descriptor and qualities."""
    descriptors, qualities = np.empty((len(CELLS), LENGTH), np.float32), np.empty((len(CELLS), QUALITIES), np.float32)
    describe_regions(height_map, CELLS, _SECTORS, _SHARES, descriptors, qualities)
    return descriptors, qualities


@inline
def _measure_cells(height_map: F32x3, z: F32x2, facts: F32x2) -> None:
    """`z` is scratch, with a border. Each row of `facts` gets one cell's qualities, height and place among the bins."""
    measured, cover, fitted = height_map[HEIGHT], height_map[COVER], height_map[FITTED]
    for i in range(-1, COARSE_ROWS + 1):
        start = min(max(i, 0), COARSE_ROWS - 1) * COARSE_COLUMNS
        for j in range(0, COARSE_COLUMNS, WIDTH):
            mirror = COARSE_COLUMNS - 1 - j - simd.lanes()
            own = (1 - MIRROR_SHARE) * (simd.load(cover, start + j) + 0.01)
            other = MIRROR_SHARE * (simd.gather(cover, start, mirror) + 0.01)
            mixed = own * simd.load(measured, start + j) + other * simd.gather(measured, start, mirror)
            simd.store(z[i + 1], j + 1, mixed / (own + other))
        z[i + 1, 0], z[i + 1, -1] = z[i + 1, 1], z[i + 1, -2]
    for i in range(COARSE_ROWS):
        for j in range(COARSE_COLUMNS):
            left, right = u32(max(j - 1, 0)), u32(min(j + 1, COARSE_COLUMNS - 1))
            across, down = z[i + 1, j + 2] - z[i + 1, j], z[i + 2, j + 1] - z[i, j + 1]
            cosine = f32(1) / np.sqrt(f32(1) + (across**2 + down**2) * f32((2 * COARSE_SPACING) ** -2))
            cell, departure = facts[i * COARSE_COLUMNS + j], measured[i, j] - fitted[i, j]
            beside = measured[i, right] - fitted[i, right] + measured[i, left] - fitted[i, left]
            cell[MEASURED], cell[DEPARTURE] = cover[i, j], abs(departure) * cosine * f32(1000)
            cell[ROUGHNESS] = abs(departure - beside * f32(0.5)) * cosine * f32(1000)
            cell[_Z], cell[_COSINE] = z[i + 1, j + 1], cosine * f32(COSINE_BINS - 1.001)


@Kernel
def describe_regions(
    height_map: F32x3, cells: I32x2, sectors: I32x2, shares: F32x2, descriptors: F32x2, qualities: F32x2
) -> None:
    """Square roots of the histogram of the normals' cosines to z, in 8 sectors x 2 shells x 2 elevations.

    A face's normals all point forwards, so the 11 bins span cosines 0 to 1. Every axis is interpolated linearly.
    A sample adds one vector to each of its two sectors: 2 neighbouring bins x 2 shells x 2 elevations.
    """
    facts, totals = np.zeros((COARSE_ROWS * COARSE_COLUMNS, WIDTH), np.float32), np.empty(WIDTH, np.float32)
    _measure_cells(height_map, np.empty((COARSE_ROWS + 2, COARSE_COLUMNS + 2), np.float32), facts)
    # 1 in the lanes for the lower bin, the inner shell and the lower elevation. Each takes 1 minus the other's share.
    first_bin = simd.lanes() < 4
    inner = simd.lanes() - 4 * (1 - first_bin) < 2
    lower = simd.lanes() - 2 * simd.floor(simd.lanes() / 2) < 1
    samples, sums = cells.shape[1], np.empty((SECTORS, COSINE_BINS + 1, WIDTH), np.float32)  # bins count from 1
    in_shells = np.empty((samples, 2, WIDTH), np.float32)
    for s in range(samples):
        in_shell = simd.absolute(inner - shares[s, 1]) / samples
        simd.store(in_shells[s, 0], 0, in_shell * (1 - shares[s, 0]))
        simd.store(in_shells[s, 1], 0, in_shell * shares[s, 0])
    for region in range(len(cells)):
        out, own, centre, total = descriptors[region], cells[region], f32(0), simd.zeros()
        for s in range(4):
            centre += facts[own[s], _Z] / f32(4)
        sums[:] = 0
        for s in range(samples):
            cell = u32(own[s])
            out[SHOT_LENGTH + s], place = facts[cell, _Z], facts[cell, _COSINE]
            first, rise = u32(np.int32(place)), (facts[cell, _Z] - centre) * f32(1 / _ELEVATION_BLEND)
            in_bin = simd.absolute(first_bin - (place - f32(np.int32(place))))
            weights = in_bin * simd.absolute(lower - simd.clip(simd.zeros() + rise + 0.5, 0, 1))
            total += simd.load(facts, cell * WIDTH)
            for side in range(2):
                at = (sectors[s, side] * (COSINE_BINS + 1) + first + 1) * WIDTH
                simd.store(sums, at, simd.load(sums, at) + weights * simd.load(in_shells, (2 * s + side) * WIDTH))
        for sector in range(SECTORS):
            for k in range(COSINE_BINS):
                for volume in range(4):
                    index = (4 * sector + volume) * COSINE_BINS + k
                    out[index] = sums[sector, k + 1, volume] + sums[sector, k, 4 + volume]
        for index in range(0, SHOT_LENGTH, WIDTH):
            simd.store(out, index, simd.sqrt(simd.load(out, index)))
        simd.store(totals, 0, total)
        mean, cover = totals[_Z] / f32(samples), totals[MEASURED]
        for s in range(samples):
            out[SHOT_LENGTH + s] = (out[SHOT_LENGTH + s] - mean) * f32(1 / _HEIGHT_UNIT)
        qualities[region, MEASURED] = cover / samples
        for quality in (DEPARTURE, ROUGHNESS):
            qualities[region, quality] = totals[quality] / (cover + 1)
