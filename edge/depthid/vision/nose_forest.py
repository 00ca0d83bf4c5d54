"""Stage 1: a forest looks at seed pixels about 2 cm apart, and those near a nose vote for where it is."""

from dataclasses import dataclass

import numpy as np

from depthid.kernels.arrays import F32x1, F32x2, F64x2, I32x1, I32x2, U16x2, f32, u32
from depthid.kernels.kernel import Kernel, inline
from depthid.sensors.frame import Frame

NEAREST, FARTHEST = 0.3, 2.0
SEED_SPACING = 0.018
PROBE_LIMIT = 0.1  # further behind a seed than this is background, as is no reading
THRESHOLD_UNIT = 1e-5  # metres, so that a node is four integers
LEAF = -1

_BULGE_REACH, _BULGE_M = 0.075, 0.035
_MOST_SEEDS = 1 << 15
_MOST_CANDIDATES = 24
_EARLY_EXIT_VOTE = 0.08  # a mean vote below which the remaining trees are not asked
_LEAST_VOTE = 0.17
_CLUSTER_RADIUS = 0.03


@dataclass(frozen=True, eq=False)
class NoseForest:
    """A random forest that finds the places in a frame that may be noses."""

    probes: F32x2  # pairs of offsets from the seed in metres: x, y, x, y
    nodes: I32x2  # probe, threshold, lower child, higher child; or LEAF, leaf's row, 0, 0
    roots: I32x1
    leaves: F32x2  # the probability of being near a nose, and the way from the seed to it

    def candidates(self, frame: Frame, where: U16x2 | None = None) -> F64x2:
        """Places that may be noses, likeliest first. `where` is a coarse mask of the frame that limits the search."""
        seeds, camera = seed_pixels(frame), frame.camera
        if where is not None:
            rows, columns = (seeds * where.shape // frame.values.shape).T
            seeds = seeds[where[rows, columns] > 0]
        votes = np.empty((len(seeds), 4), np.float32)
        count = forest_votes(
            frame.values, frame.metres, camera.fx, camera.fy, camera.cx, camera.cy,
            seeds, self.probes, self.nodes, self.roots, self.leaves, votes,
        )  # fmt: skip
        noses = np.empty((_MOST_CANDIDATES, 3))
        return noses[: cluster_votes(votes[np.argsort(-votes[:count, 3], kind="stable")], noses)]


def seed_pixels(frame: Frame) -> I32x2:
    seeds = np.empty((_MOST_SEEDS, 2), np.int32)
    return seeds[: place_seeds(frame.values, frame.metres, frame.camera.fx, seeds)]


@inline
def _behind(values: U16x2, metres: F32x1, row: float, column: float, z: float) -> float:
    """How far a pixel lies behind depth `z`, within the probes' limit."""
    limit, zero = f32(PROBE_LIMIT), f32(0)
    i, j = max(zero, min(row, f32(values.shape[0] - 1))), max(zero, min(column, f32(values.shape[1] - 1)))
    depth = metres[values[u32(i), u32(j)]]
    # Arithmetic in place of branches, which no processor could predict.
    missing = (depth == 0) | (row < 0) | (column < 0) | (row >= values.shape[0]) | (column >= values.shape[1])
    return max(-limit, min(limit, depth - z + f32(missing) * f32(2 * FARTHEST)))


@inline
def _bulges(values: U16x2, metres: F32x1, row: int, column: int, z: float, focal: float) -> bool:
    """Whether the surface falls away to both sides, or above and below. Walls and floors never reach the forest."""
    y, x, reach = f32(row + 0.5), f32(column + 0.5), f32(_BULGE_REACH * focal / z)
    if _behind(values, metres, y, x - reach, z) + _behind(values, metres, y, x + reach, z) > _BULGE_M:
        return True
    return _behind(values, metres, y - reach, x, z) + _behind(values, metres, y + reach, x, z) > _BULGE_M


@Kernel
def place_seeds(values: U16x2, metres: F32x1, focal: float, seeds: I32x2) -> int:
    """Rows and columns on a lattice whose stride, a multiple of a base, shrinks with depth."""
    base = max(1, int(SEED_SPACING * focal / 2.5))
    reach = f32(SEED_SPACING * focal / base)
    count = 0
    for i in range(-(-values.shape[0] // base)):
        for j in range(-(-values.shape[1] // base)):
            z = metres[values[i * base, j * base]]
            if NEAREST < z < FARTHEST and count < len(seeds):
                stride = u32(max(reach / z + f32(0.5), f32(1)))
                on_lattice = u32(i) % stride == 0 and u32(j) % stride == 0
                if on_lattice and _bulges(values, metres, i * base, j * base, z, focal):
                    seeds[count, 0], seeds[count, 1] = i * base, j * base
                    count += 1
    return count


@inline
def _probe(values: U16x2, metres: F32x1, row: int, column: int, z: float, scale: float, probes: F32x2, k: int) -> float:
    y, x = f32(row + 0.5), f32(column + 0.5)
    first = _behind(values, metres, y + scale * probes[k, 1], x + scale * probes[k, 0], z)
    return first - _behind(values, metres, y + scale * probes[k, 3], x + scale * probes[k, 2], z)


@Kernel
def probe_seeds(values: U16x2, metres: F32x1, focal: float, seeds: I32x2, probes: F32x2, features: F32x2) -> None:
    """Every probe of every seed, for training; a search takes only those that its path asks for."""
    for s in range(len(seeds)):
        row, column = seeds[s, 0], seeds[s, 1]
        z = metres[values[row, column]]
        for k in range(len(probes)):
            features[s, k] = _probe(values, metres, row, column, z, f32(focal) / z, probes, k)


@Kernel
def forest_votes(
    values: U16x2, metres: F32x1, fx: float, fy: float, cx: float, cy: float,
    seeds: I32x2, probes: F32x2, nodes: I32x2, roots: I32x1, leaves: F32x2, votes: F32x2,
) -> int:  # fmt: skip
    """For each seed that the trees accept: the nose that it points to, and their mean probability.

    All seeds descend a tree together, a level at a time: one seed's descent would wait on memory at every node.
    """
    depths, sums = np.empty(len(seeds), np.float32), np.zeros((len(seeds), 4), np.float32)
    for s in range(len(seeds)):
        depths[s] = metres[values[seeds[s, 0], seeds[s, 1]]]
    scales, active = f32(fx) / depths, np.ones(len(seeds), np.bool_)
    descending, at = np.empty(len(seeds), np.uint32), np.empty(len(seeds), np.uint32)
    for tree in range(len(roots)):
        remaining = 0
        for s in range(len(seeds)):
            descending[remaining], at[s] = s, roots[tree]
            remaining += active[s] and nodes[roots[tree], 0] != LEAF
        while remaining:
            still = 0
            for w in range(remaining):
                s, node = descending[w], at[descending[w]]
                k = u32(nodes[node, 0])
                difference = _probe(values, metres, seeds[s, 0], seeds[s, 1], depths[s], scales[s], probes, k)
                at[s] = nodes[node, 2 + (difference > f32(THRESHOLD_UNIT) * f32(nodes[node, 1]))]
                descending[still] = s
                still += nodes[at[s], 0] != LEAF
            remaining = still
        for s in range(len(seeds)):
            if active[s]:
                leaf = nodes[at[s], 1]
                for axis in range(3):
                    sums[s, axis] += leaves[leaf, 0] * leaves[leaf, 1 + axis]
                sums[s, 3] += leaves[leaf, 0]
                active[s] = sums[s, 3] >= _EARLY_EXIT_VOTE * tree
    count = 0
    for s in range(len(seeds)):
        z, probability = depths[s], sums[s, 3]
        if active[s] and probability >= _LEAST_VOTE * len(roots):
            votes[count, 0] = (seeds[s, 1] - cx) * z / fx + sums[s, 0] / probability
            votes[count, 1] = (seeds[s, 0] - cy) * z / fy + sums[s, 1] / probability
            votes[count, 2], votes[count, 3] = z + sums[s, 2] / probability, probability / len(roots)
            count += 1
    return count


@Kernel
def cluster_votes(votes: F32x2, noses: F64x2) -> int:
    """Each strongest vote left gathers those near it into a weighted mean. `votes` come strongest first."""
    taken = np.zeros(len(votes), np.bool_)
    count = 0
    for first in range(len(votes)):
        if taken[first] or count == len(noses):
            continue
        x = y = z = total = 0.0
        for other in range(first, len(votes)):
            gap = 0.0
            for axis in range(3):
                gap += (votes[other, axis] - votes[first, axis]) ** 2
            if not taken[other] and gap < _CLUSTER_RADIUS**2:
                taken[other] = True
                weight = votes[other, 3] ** 2
                x, y, z = x + weight * votes[other, 0], y + weight * votes[other, 1], z + weight * votes[other, 2]
                total += weight
        noses[count, 0], noses[count, 1], noses[count, 2] = x / total, y / total, z / total
        count += 1
    return count
