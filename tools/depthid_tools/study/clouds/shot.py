"""Signatures of histograms of orientations (Tombari et al. 2010), each in a reference frame of its own.

The ball around a keypoint has 8 sectors x 2 shells x 2 halves. Each holds an 11-bin histogram of the cosine between
the normals in it and the frame's z. The numbering and the interpolation are the Point Cloud Library's, which the
thesis used.
"""

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F32x3, F64x1, I32x1
from depthid_tools.jit import compiled
from depthid_tools.study.clouds.neighbours import by_height, within
from depthid_tools.study.clouds.normals import diagonalise

SECTORS, BINS = 8, 11
HALF, SHELL, SECTOR = BINS, 2 * BINS, 4 * BINS  # strides in the descriptor
LENGTH = SECTORS * SECTOR
FEWEST_NEIGHBOURS = 5  # also how many, around the median distance, settle an axis whose two sides tie


def shot(points: F32x2, normals: F32x2, keypoints: F32x2, radius: float) -> tuple[F32x2, F32x3]:
    """Each keypoint's descriptor, of unit length, and its frame as rows x, y, z; NaN with under five neighbours."""
    columns, directions = by_height(points, normals)
    return _describe(columns, directions, np.ascontiguousarray(keypoints), radius)


@compiled
def _describe(columns: F32x2, normals: F32x2, keypoints: F32x2, radius: float) -> tuple[F32x2, F32x3]:
    descriptors = np.full((len(keypoints), LENGTH), np.nan, np.float32)
    frames = np.full((len(keypoints), 3, 3), np.nan, np.float32)
    size = columns.shape[1]
    found, squares, offsets = np.empty(size, np.int32), np.empty(size, np.float32), np.empty((4, size), np.float32)
    for k, keypoint in enumerate(keypoints):
        count = 0
        for i in range(within(columns, keypoint, radius, found, squares)):
            if squares[i] > 0:
                for axis in range(3):
                    offsets[axis, count] = columns[axis, found[i]] - keypoint[axis]
                found[count], offsets[3, count] = found[i], np.sqrt(squares[i])
                count += 1
        if count >= FEWEST_NEIGHBOURS:
            _reference_frame(offsets, count, radius, frames[k])
            histogram = _histogram(offsets, normals, found[:count], frames[k], np.float32(radius))
            descriptors[k] = histogram / np.sqrt(np.sum(histogram * histogram))
    return descriptors, frames


@compiled
def _reference_frame(offsets: F32x2, count: int, radius: float, frame: F32x2) -> None:
    """x and z are the longest and shortest axes of the scatter about the keypoint, weighted by radius - distance."""
    scatter, axes = np.empty((3, 3)), np.empty((3, 3))
    for a in range(3):
        for b in range(a + 1):
            total = 0.0
            for i in range(count):
                total += (radius - offsets[3, i]) * offsets[a, i] * offsets[b, i]
            scatter[a, b] = scatter[b, a] = total
    least, most = diagonalise(scatter, axes)
    frame[0] = axes[most] * _fuller_side(offsets, count, axes[most])
    frame[2] = axes[least] * _fuller_side(offsets, count, axes[least])
    frame[1] = np.cross(frame[2], frame[0])


@compiled
def _fuller_side(offsets: F32x2, count: int, axis: F64x1) -> int:
    along = offsets[0, :count] * axis[0] + offsets[1, :count] * axis[1] + offsets[2, :count] * axis[2]
    surplus = 2 * np.count_nonzero(along >= 0) - count
    if surplus == 0:
        first = count // 2 - FEWEST_NEIGHBOURS // 2
        middle = np.argsort(offsets[3, :count])[first : first + FEWEST_NEIGHBOURS]
        surplus = 2 * np.count_nonzero(along[middle] > 0) - FEWEST_NEIGHBOURS
    return 1 if surplus > 0 else -1


@compiled
def _histogram(offsets: F32x2, normals: F32x2, found: I32x1, frame: F32x2, radius: np.float32) -> F32x1:
    """A point has one vote on each of four axes, and shares each between its own bin and the next nearest."""
    count, one, half = len(found), np.float32(1), np.float32(0.5)
    azimuths, elevations = np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(count):
        x = offsets[0, i] * frame[0, 0] + offsets[1, i] * frame[0, 1] + offsets[2, i] * frame[0, 2]
        y = offsets[0, i] * frame[1, 0] + offsets[1, i] * frame[1, 1] + offsets[2, i] * frame[1, 2]
        z = offsets[0, i] * frame[2, 0] + offsets[1, i] * frame[2, 1] + offsets[2, i] * frame[2, 2]
        azimuths[i] = (half_turns(y, x) + one) * np.float32(SECTORS / 2)
        elevations[i] = half_turns(z, np.sqrt(x * x + y * y)) * np.float32(2)

    votes = np.zeros(LENGTH, np.float32)
    for i, j in enumerate(found):
        cosine = normals[0, j] * frame[2, 0] + normals[1, j] * frame[2, 1] + normals[2, j] * frame[2, 2]
        if np.isnan(cosine):
            continue
        slope = (one + min(one, max(-one, cosine))) * np.float32((BINS - 1) / 2)
        reach = offsets[3, i] / (half * radius)
        step, sector = int(slope + half), min(int(azimuths[i]), SECTORS - 1)
        outer, upper = reach > one, elevations[i] > 0
        volume = sector * SECTOR + outer * SHELL + upper * HALF

        off_step, off_sector = slope - np.float32(step), azimuths[i] - np.float32(sector) - half
        # Both are positive towards the other shell or half. Away from it, the share is lost.
        off_shell, off_half = half - abs(reach - one), half - abs(elevations[i])
        # The spill wraps at 10 bins, not 11, as it does in the Point Cloud Library.
        votes[volume + (step + (1 if off_step > 0 else BINS - 2)) % (BINS - 1)] += abs(off_step)
        votes[(volume + (SECTOR if off_sector > 0 else LENGTH - SECTOR)) % LENGTH + step] += abs(off_sector)
        votes[volume + (-SHELL if outer else SHELL) + step] += max(off_shell, np.float32(0))
        votes[volume + (-HALF if upper else HALF) + step] += max(off_half, np.float32(0))
        votes[volume + step] += np.float32(4) - abs(off_step) - abs(off_sector) - abs(off_shell) - abs(off_half)
    return votes


# atan(t) / (pi t) as a polynomial in t squared, on 0 <= t <= 1; highest power first.
_NODES = (1 - np.cos(np.linspace(0.05, np.pi, 40))) / 2
ARCTANGENT = tuple(np.polyfit(_NODES**2, np.arctan(_NODES) / (np.pi * _NODES), 6).astype(np.float32))


@compiled
def half_turns(y: np.float32, x: np.float32) -> np.float32:
    """atan2(y, x) / pi to 1e-6. The C library's cannot be vectorised, and would take most of the time."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), np.float32(1e-30))
    a, b, c, d, e, f, g = ARCTANGENT
    t = ratio * ratio
    angle = ratio * ((((((a * t + b) * t + c) * t + d) * t + e) * t + f) * t + g)
    angle = np.float32(0.5) - angle if abs(y) > abs(x) else angle
    angle = np.float32(1) - angle if x < 0 else angle
    signed: np.float32 = -angle if y < 0 else angle
    return signed
