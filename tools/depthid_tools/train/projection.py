"""The discriminant projection of each region, the nuisances that all regions share, and the cohort of strangers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from rich.progress import track
from scipy.linalg import eigh

from depthid.identity.encode import CODE_UNIT, LEAST_COVER, Projection
from depthid.identity.index import CodeIndex
from depthid.identity.people import CODE_LENGTH, REGIONS
from depthid.vision.describe import LENGTH, MEASURED, describe
from depthid_tools.train.households import ENROLLED, LATER_DAYS

_RIDGE = 0.8  # of a bin's mean variance; real faces vary in ways that simulated ones do not
_DAYS_SHARE = 0.9  # fusion averages the frames' noise away, but not what changed since the day of enrolment
_NUISANCES, _NUISANCE_POWER = 32, 0.7  # a power of 0.5 would leave them as noisy as the next direction
_NUISANCE_DAYS_SHARE = 0.6
_COHORT_GROUPS, _LEAST_GROUP = 8, 16  # a smaller group may have no view of some region


@dataclass(frozen=True, eq=False)
class Scatter:
    """Of each region's descriptors: their mean, and their covariances within and between people."""

    mean: np.ndarray
    within: np.ndarray
    between: np.ndarray

    @classmethod
    def of(cls, height_maps: np.ndarray) -> "Scatter":
        """`height_maps` are by person and frame."""
        total = np.zeros((REGIONS, LENGTH))
        by_frame, by_day, between = np.zeros((3, REGIONS, LENGTH, LENGTH))
        people, freedom = np.zeros((2, REGIONS, 1, 1))
        for descriptors, covers in _described(height_maps, "Projection"):
            for region in range(REGIONS):
                values, seen = descriptors[:, :, region], covers[:, :, region, None] >= LEAST_COVER
                means, counts = _mean(values, seen)
                frames, days = _within(values, seen)
                by_frame[region] += frames
                by_day[region] += days
                steady = means[counts[:, 0] >= 4].astype(np.float64)
                between[region] += _products(steady)
                total[region] += steady.sum(0)
                people[region] += len(steady)
                freedom[region] += np.maximum(counts - 1, 0).sum()
        mean, by_frame = total / people[:, 0], by_frame / freedom
        by_day *= (np.einsum("rii->r", by_frame) / np.einsum("rii->r", by_day))[:, None, None]
        # People's means are themselves noisy, by the frames that each was taken from.
        between = between / people - mean[:, :, None] * mean[:, None] - by_frame / height_maps.shape[1]
        return cls(mean, _DAYS_SHARE * by_day + (1 - _DAYS_SHARE) * by_frame, between)

    def discriminant(self, inputs: slice = slice(None)) -> Projection:
        """Fisher's, from the descriptor's `inputs`. An axis counts as far as it is more signal than noise."""
        axes = np.zeros((REGIONS, LENGTH, CODE_LENGTH))
        for region, (within, between) in enumerate(zip(self.within, self.between, strict=True)):
            noise = within + _RIDGE * within.diagonal().mean() * np.eye(LENGTH)
            ratios, vectors = _largest(between[inputs, inputs], noise[inputs, inputs])
            axes[region, inputs] = vectors * ratios / (ratios + 0.5)
        return self._projection(axes)

    def principal_axes(self) -> Projection:
        """Keeps plain distances between descriptors as well as so few values can, and learns nothing about people."""
        solved = [_largest(total, np.eye(LENGTH)) for total in self.within + self.between]
        return self._projection(np.array([vectors / np.sqrt(variances.mean()) for variances, vectors in solved]))

    def _projection(self, axes: np.ndarray) -> Projection:
        units = np.abs(axes).max((1, 2), keepdims=True) / np.iinfo(np.int16).max
        steps = np.rint(axes / units)
        offsets = -np.einsum("rl,rlk->rk", self.mean, CODE_UNIT * units * steps)
        scales = (CODE_UNIT * units).ravel().astype(np.float32)
        no_nuisances = np.empty((0, offsets.size), np.float32)
        return Projection(steps.astype(np.int16), scales, offsets.astype(np.float32), no_nuisances)


def with_nuisances(projection: Projection, height_maps: np.ndarray) -> Projection:
    """Finds the directions in which one person's codes vary most, and shrinks each the more, the more they do."""
    by_frame, by_day = np.zeros((2, projection.offsets.size, projection.offsets.size))
    for descriptors, covers in _described(height_maps, "Nuisances"):
        values = np.array([[projection.unrounded(frame).ravel() for frame in own] for own in descriptors])
        frames, days = _within(values, covers.max(2)[..., None] > 0)
        by_frame, by_day = by_frame + frames, by_day + days
    within = _NUISANCE_DAYS_SHARE * by_day / by_day.trace() + (1 - _NUISANCE_DAYS_SHARE) * by_frame / by_frame.trace()
    variances, vectors = eigh(within, subset_by_index=[len(within) - _NUISANCES - 1, len(within) - 1])
    shares = 1 - (variances[0] / variances[1:]) ** _NUISANCE_POWER
    return replace(projection, nuisances=np.ascontiguousarray((vectors[:, 1:] * np.sqrt(shares)).T, np.float32))


def gather_cohort(height_maps: np.ndarray, projection: Projection) -> CodeIndex:
    """One view of each person. It votes in groups, whose nearest views together make a steady measure."""
    codes = np.array([projection(*describe(height_map)) for height_map in height_maps.astype(np.float32)])
    groups = min(_COHORT_GROUPS, len(codes) // _LEAST_GROUP)
    # Neighbours share a sensor, and every group needs all kinds.
    mixed = codes[np.argsort(np.arange(len(codes)) % groups, kind="stable")]
    return CodeIndex(mixed, np.linspace(0, len(codes), groups + 1).astype(np.int32))


def _described(height_maps: np.ndarray, title: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Descriptors and their cover, by person, frame and region. A person's mirror image is another person."""
    for start in track(range(0, len(height_maps), 64), title):
        own = height_maps[start : start + 64].astype(np.float32)
        batch = np.concatenate([own, own[..., ::-1]])
        descriptors, qualities = map(np.array, zip(*map(describe, batch.reshape(-1, *batch.shape[2:])), strict=True))
        yield descriptors.reshape(*batch.shape[:2], REGIONS, -1), qualities[..., MEASURED].reshape(*batch.shape[:2], -1)


def _within(values: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums of products: of frames about their person's mean, and of later days about the day of enrolment."""
    enrolled, views = _mean(values[:, ENROLLED], seen[:, ENROLLED])
    days = (_mean(values[:, day], seen[:, day]) for day in LATER_DAYS)
    changes = np.array([(later - enrolled) * (views >= 3) * (frames >= 2) for later, frames in days])
    return _products((values - _mean(values, seen)[0][:, None]) * seen), _products(changes)


def _mean(values: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's, over the frames that saw the region, and how many did."""
    counts = seen.sum(1, dtype=np.float32)
    return (values * seen).sum(1) / np.maximum(counts, 1), counts


def _products(values: np.ndarray) -> np.ndarray:
    rows = values.reshape(-1, values.shape[-1])
    return np.asarray(rows.T @ rows)


def _largest(signal: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ratios, vectors = eigh(signal, noise, subset_by_index=[len(noise) - CODE_LENGTH, len(noise) - 1])
    return np.maximum(ratios, 1e-6), vectors
