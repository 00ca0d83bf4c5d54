"""The discriminant projection of each region, and the crowd of strangers."""

import numpy as np
from rich.progress import track
from scipy.linalg import eigh

from depthid.identity.encode import CODE_UNIT, LEAST_COVER, Projection, codes_of
from depthid.identity.people import CODE_LENGTH, REGIONS
from depthid.identity.vote import Ballot
from depthid.vision.describe import LENGTH, SHOT_LENGTH, describe

_RIDGE = 0.3  # of a bin's mean variance; real faces vary in ways that simulated ones do not
_HEIGHT_RIDGE = 1.2e-4  # about (0.5 mm)^2, in the descriptor's units
_CROWD, _CROWD_GROUPS = 512, 8


def train_projection(reliefs: np.ndarray, inputs: slice = slice(None)) -> Projection:
    """Fisher's discriminant of `reliefs`, by person and frame. `inputs` are the descriptor's values that it may use."""
    mean, within, between = _scatter(reliefs)
    axes = np.zeros((REGIONS, LENGTH, CODE_LENGTH), np.float32)
    for region in range(REGIONS):
        ridge = np.full(LENGTH, _HEIGHT_RIDGE)
        ridge[:SHOT_LENGTH] = _RIDGE * within[region].diagonal()[:SHOT_LENGTH].mean()
        noise = (within[region] + np.diag(ridge))[inputs, inputs]
        # People's means are themselves noisy, by the frames that each was taken from.
        signal = (between[region] - within[region] / reliefs.shape[1])[inputs, inputs]
        ratios, vectors = eigh(signal, noise, subset_by_index=[len(noise) - CODE_LENGTH, len(noise) - 1])
        ratios = np.maximum(ratios, 1e-3)
        # With this scale, squared distance is the log likelihood ratio of a Gaussian model of people.
        axes[region, inputs] = CODE_UNIT * vectors * np.sqrt(2 * ratios / (2 * ratios + 1))
    return Projection(axes, -np.einsum("rl,rlk->rk", mean, axes).astype(np.float32))


def gather_crowd(reliefs: np.ndarray, projection: Projection) -> Ballot:
    """One view of each person. It votes in groups, whose nearest views together make a steady measure."""
    codes = np.array([codes_of(relief.astype(np.float32), projection) for relief in reliefs[:_CROWD, 0]])
    return Ballot(codes, np.linspace(0, len(codes), _CROWD_GROUPS + 1).astype(np.int32))


def _scatter(reliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    total, within, between = np.zeros((REGIONS, LENGTH)), *np.zeros((2, REGIONS, LENGTH, LENGTH))
    people, freedom = np.zeros((2, REGIONS, 1, 1))
    for start in track(range(0, len(reliefs), 64), "Projection"):
        # A person's mirror image is another person.
        batch = np.concatenate([reliefs[start : start + 64], reliefs[start : start + 64, ..., ::-1]]).astype(np.float32)
        described = [describe(relief) for relief in batch.reshape(-1, *batch.shape[2:])]
        for region in range(REGIONS):
            values = np.array([descriptors[region] for descriptors, _ in described]).reshape(*batch.shape[:2], LENGTH)
            seen = np.array([qualities[region, 0] >= LEAST_COVER for _, qualities in described]).reshape(
                len(batch), -1, 1
            )
            counts = seen.sum(1, dtype=np.float32)
            means = (values * seen).sum(1) / np.maximum(counts, 1)
            departures = ((values - means[:, None]) * seen).reshape(-1, LENGTH)
            steady = means[counts[:, 0] >= 4].astype(np.float64)
            within[region] += departures.T @ departures
            between[region] += steady.T @ steady
            total[region] += steady.sum(0)
            people[region] += len(steady)
            freedom[region] += np.maximum(counts - 1, 0).sum()
    mean = total / people[:, 0]
    return mean, within / freedom, between / people - mean[:, :, None] * mean[:, None]
