"""Stage 1: boosted trees look at seed pixels about 2 cm apart, and those near a nose vote for where it is."""

from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F32x3, F64x2, I32x2, U16x2, f32, i64, u32, u64
from depthid.kernels.kernel import Kernel, inline
from depthid.sensors.frame import Frame

NEAREST, FARTHEST = 0.3, 2.0
SEED_SPACING = 0.018
PROBE_LIMIT = 0.1  # further behind a seed than this is background, as is no reading
LEVELS = 7  # of every tree
EVERYWHERE = np.ones((1, 1), np.uint16)

_BULGE_REACH, _BULGE_M = 0.075, 0.035
_MOST_SEEDS = 1 << 15
_MOST_CANDIDATES = 24
_HOPELESS_ODDS, _LEAST_ODDS = -2.6, -1.5  # a seed is dropped under these log odds: after any tree, and after the last
_CLUSTER_RADIUS = 0.03


@dataclass(frozen=True, eq=False)
class NoseForest:
    """A cascade of boosted decision trees that finds the places in a frame that may be noses."""

    # Trees x nodes. Node n leads to 2n + 1, or to 2n + 2 if the surface at its x and y from the seed lies further
    # behind the seed than its third value. All are in metres.
    nodes: F32x3
    leaves: F32x3  # what each adds to the way from the seed to the nose, and to the log odds that there is one

    def candidates(self, frame: Frame, where: U16x2 = EVERYWHERE) -> F64x2:
        """Places that may be noses, likeliest first. `where` is a coarse mask of the frame that limits the search."""
        seeds, camera = seed_pixels(frame, where), frame.camera
        votes = np.empty((len(seeds), 4), np.float32)
        count = forest_votes(
            frame.values, frame.metres, camera.fx, camera.fy, camera.cx, camera.cy,
            seeds, self.nodes, self.leaves, votes,
        )  # fmt: skip
        noses = np.empty((_MOST_CANDIDATES, 3))
        return noses[: cluster_votes(votes[:count], noses)]


def seed_pixels(frame: Frame, where: U16x2 = EVERYWHERE) -> I32x2:
    seeds = np.empty((_MOST_SEEDS, 2), np.int32)
    return seeds[: place_seeds(frame.values, frame.metres, frame.camera.fx, where, seeds)]


@inline
def _behind(values: U16x2, metres: F32x1, row: float, column: float, z: float) -> float:
    """How far a pixel lies behind depth `z`, within the probes' limit."""
    limit = f32(PROBE_LIMIT)
    # Shifted by one, a place outside the image truncates to a negative index, which is huge when unsigned.
    i, j = u64(i64(row + f32(1)) - 1), u64(i64(column + f32(1)) - 1)
    if i >= u64(values.shape[0]) or j >= u64(values.shape[1]):
        return limit
    depth = metres[values[i, j]]
    return max(-limit, min(limit, depth - z + f32(depth == 0) * f32(2 * FARTHEST)))


@inline
def _bulges(values: U16x2, metres: F32x1, row: int, column: int, z: float, focal: float) -> bool:
    """Whether the surface falls away to both sides, or above and below. Walls and floors never reach the forest."""
    y, x, reach = f32(row + 0.5), f32(column + 0.5), f32(_BULGE_REACH * focal / z)
    if _behind(values, metres, y, x - reach, z) + _behind(values, metres, y, x + reach, z) > _BULGE_M:
        return True
    return _behind(values, metres, y - reach, x, z) + _behind(values, metres, y + reach, x, z) > _BULGE_M


@Kernel
def place_seeds(values: U16x2, metres: F32x1, focal: float, where: U16x2, seeds: I32x2) -> int:
    """Rows and columns on a lattice whose stride, a multiple of a base, shrinks with depth."""
    rows, columns = values.shape
    base = max(1, int(SEED_SPACING * focal / 2.5))
    reach, across = f32(SEED_SPACING * focal / base), -(-columns // base)
    count = 0
    for i in range(-(-rows // base)):
        line, wanted = values[i * base], where[i * base * where.shape[0] // rows]
        for part in range(len(wanted)):
            if not wanted[part]:
                continue
            for j in range(part * across // len(wanted), (part + 1) * across // len(wanted)):
                z = metres[line[u32(j * base)]]
                if NEAREST < z < FARTHEST and count < len(seeds):
                    stride = u32(max(reach / z + f32(0.5), f32(1)))
                    on_lattice = u32(i) % stride == 0 and u32(j) % stride == 0
                    if on_lattice and _bulges(values, metres, i * base, j * base, z, focal):
                        seeds[count, 0], seeds[count, 1] = i * base, j * base
                        count += 1
    return count


@Kernel
def probe_seeds(values: U16x2, metres: F32x1, focal: float, seeds: I32x2, probes: F32x2, features: F32x2) -> None:
    """How far the surface lies behind every seed at every probe's x and y, for training."""
    for s in range(len(seeds)):
        z = metres[values[seeds[s, 0], seeds[s, 1]]]
        y, x, scale = f32(seeds[s, 0] + 0.5), f32(seeds[s, 1] + 0.5), f32(focal) / z
        for k in range(len(probes)):
            features[s, k] = _behind(values, metres, y + scale * probes[k, 1], x + scale * probes[k, 0], z)


@Kernel
def forest_votes(
    values: U16x2, metres: F32x1, fx: float, fy: float, cx: float, cy: float,
    seeds: I32x2, nodes: F32x3, leaves: F32x3, votes: F32x2,
) -> int:  # fmt: skip
    """For each seed that passes every tree: the nose that it points to, and its probability.

    All seeds descend a tree together, a level at a time: one seed's descent would wait on memory at every node.
    """
    count = len(seeds)
    places, at = np.empty((count, 4), np.float32), np.empty(count, np.uint32)
    for s in range(count):
        row, column = seeds[s, 0], seeds[s, 1]
        z = metres[values[row, column]]
        places[s, 0], places[s, 1], places[s, 2], places[s, 3] = column + 0.5, row + 0.5, z, f32(fx) / z
        votes[s, 0], votes[s, 1], votes[s, 2], votes[s, 3] = (column - cx) * z / fx, (row - cy) * z / fy, z, 0
    for tree in range(len(nodes)):
        at[:count], own = 0, nodes[tree]
        for _ in range(LEVELS):
            for s in range(count):
                node, scale = at[s], places[s, 3]
                x, y = places[s, 0] + scale * own[node, 0], places[s, 1] + scale * own[node, 1]
                at[s] = 2 * node + 1 + (_behind(values, metres, y, x, places[s, 2]) > own[node, 2])
        kept, least = 0, _HOPELESS_ODDS if tree < len(nodes) - 1 else _LEAST_ODDS
        for s in range(count):
            leaf, to = u32(at[s] - len(own)), u32(kept)
            for k in range(4):
                places[to, k], votes[to, k] = places[s, k], votes[s, k] + leaves[tree, leaf, k]
            kept += votes[to, 3] >= least
        count = kept
    for s in range(count):
        votes[s, 3] = 1 / (1 + np.exp(-votes[s, 3]))
    return count


@Kernel
def cluster_votes(votes: F32x2, noses: F64x2) -> int:
    """Each strongest vote left gathers those near it into a weighted mean."""
    left = votes[:, 3].copy()
    for count in range(len(noses)):
        if not left.any():
            return count
        first = left.argmax()
        x = y = z = total = 0.0
        for other in range(len(votes)):
            gap = 0.0
            for axis in range(3):
                gap += (votes[other, axis] - votes[first, axis]) ** 2
            if gap < _CLUSTER_RADIUS**2:
                weight, left[other] = left[other] ** 2, 0
                x, y, z = x + weight * votes[other, 0], y + weight * votes[other, 1], z + weight * votes[other, 2]
                total += weight
        noses[count, 0], noses[count, 1], noses[count, 2] = x / total, y / total, z / total
    return len(noses)
