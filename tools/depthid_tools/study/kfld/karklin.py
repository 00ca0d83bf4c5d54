"""Karklin and Lewicki's model: the variances of a patch's independent components have causes of their own.

    x = A u,    p(u_i | v) ~ exp(-|u_i / s_i|^q) / s_i,    log(s / c) = B v,    v sparse

With the thesis's q = 2, c is the square root of 2, and each u_i is Gaussian with standard deviation exp([B v]_i).
"""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from depthid_tools.study.arrays import Floats

INDEPENDENT_COMPONENTS, DENSITY_COMPONENTS = 25, 4
MEAN_LOG_GAUSSIAN = -(np.euler_gamma + np.log(2)) / 2  # of the size of a standard Gaussian
ROUNDING = 0.1  # of the corner of v's Laplacian prior, so that it has a gradient at zero
DECAY = 0.1  # the precision of B's Gaussian prior, which equation 5.4 counts once for each example
LEARNING_STEPS, LEARNING_RATE, MOMENTUM = 250, 0.3, 0.85
LONGEST_STEP = 0.5  # of B: a rare large u makes the gradient steep
INFERENCE_STEPS, REFRESH_STEPS = 200, 2  # from zero; and from the last v, while B is being learnt
FIRST_STRIDE, LONGER, SHORTER = 0.05, 1.3, 0.4  # each example's own step, after a gain and after a loss


@dataclass(frozen=True)
class Karklin:
    """Karklin and Lewicki's model, as learnt from one eye's patches."""

    mean: Floats
    unmixing: Floats  # pixels x independent components
    density: Floats  # B: independent x density components

    @classmethod
    def learn(cls, patches: Floats, seed: int) -> "Karklin":
        """With few patches there are fewer independent components: at most one less than the patches."""
        centred = patches - patches.mean(axis=0)
        count = min(INDEPENDENT_COMPONENTS, np.linalg.matrix_rank(centred @ centred.T, hermitian=True))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # nearly Gaussian ones never settle
            ica = FastICA(count, whiten="unit-variance", random_state=seed).fit(patches)
        # ICA leaves each component's scale free. At this one v has mean zero, as its prior says.
        u = ica.transform(patches)
        scale = np.exp(np.log(np.abs(u) + 1e-9).mean(axis=0) - MEAN_LOG_GAUSSIAN)
        return cls(ica.mean_, ica.components_.T / scale, learn_density(u / scale, DENSITY_COMPONENTS, seed))

    def causes(self, patches: Floats) -> Floats:
        """Each patch's most probable v."""
        return infer((patches - self.mean) @ self.unmixing, self.density)


def log_posterior(u: Floats, density: Floats, v: Floats) -> Floats:
    """log p(u | B, v) p(v) p(B) for each example, up to a constant."""
    scales = v @ density.T
    fit = (scales + u**2 * np.exp(-2 * scales) / 2).sum(axis=1)
    total: Floats = -fit - np.hypot(v, ROUNDING).sum(axis=1) - DECAY / 2 * np.sum(density**2)
    return total


def gradient_v(u: Floats, density: Floats, v: Floats) -> Floats:
    gradient: Floats = _surprise(u, density, v) @ density - v / np.hypot(v, ROUNDING)
    return gradient


def gradient_density(u: Floats, density: Floats, v: Floats) -> Floats:
    """Of the mean over the examples."""
    return _surprise(u, density, v).T @ v / len(u) - DECAY * density


def infer(u: Floats, density: Floats) -> Floats:
    """The MAP v by gradient ascent. The posterior is concave in v, so there is one maximum."""
    v = np.zeros((len(u), density.shape[1]))
    _ascend(u, density, v, np.full(len(u), FIRST_STRIDE), INFERENCE_STEPS)
    return v


def learn_density(u: Floats, count: int, seed: int, steps: int = LEARNING_STEPS) -> Floats:
    """B by gradient ascent, with v kept at its MAP value."""
    density = np.random.default_rng(seed).normal(0, 0.2, (u.shape[1], count))
    v, strides, speed = infer(u, density), np.full(len(u), FIRST_STRIDE), np.zeros_like(density)
    for _ in range(steps):
        speed = MOMENTUM * speed + LEARNING_RATE * gradient_density(u, density, v)
        speed /= max(1.0, float(np.linalg.norm(speed)) / LONGEST_STEP)
        density = density + speed
        _ascend(u, density, v, strides, REFRESH_STEPS)
    return density


def _ascend(u: Floats, density: Floats, v: Floats, strides: Floats, steps: int) -> None:
    height = log_posterior(u, density, v)
    for _ in range(steps):
        trial = v + np.clip(strides[:, None] * gradient_v(u, density, v), -1, 1)
        reached = log_posterior(u, density, trial)
        gained = reached >= height
        v[gained], height[gained] = trial[gained], reached[gained]
        strides *= np.where(gained, LONGER, SHORTER)
        np.minimum(strides, 1, out=strides)


def _surprise(u: Floats, density: Floats, v: Floats) -> Floats:
    """The derivative of the log likelihood by B v: how much each u's square exceeds its variance."""
    excess: Floats = u**2 * np.exp(-2 * v @ density.T) - 1
    return excess
