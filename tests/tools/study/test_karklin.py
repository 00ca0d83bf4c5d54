import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, linear_sum_assignment
from scipy.stats import gennorm

from depthid_tools.study.kfld import karklin
from depthid_tools.study.kfld.karklin import Karklin, gradient_density, gradient_v, infer, learn_density, log_posterior


def planted(seed, count):
    random = np.random.default_rng(seed)
    density = random.normal(0, 0.3, (25, 4))
    v = random.laplace(size=(count, 4)) * (random.random((count, 4)) < 0.5)
    return random.normal(size=(count, 25)) * np.exp(v @ density.T), density, v


def paired_correlations(first, second):
    """Components are known only up to order, sign and scale."""
    correlations = np.abs(np.corrcoef(first.T, second.T)[:4, 4:])
    return correlations[linear_sum_assignment(-correlations)]


@given(st.integers(0, 10_000))
def test_gradients_agree_with_finite_differences(seed):
    u, density, v = planted(seed, 3)
    by_v = approx_fprime(v.ravel(), lambda flat: log_posterior(u, density, flat.reshape(v.shape)).sum())
    by_density = approx_fprime(density.ravel(), lambda flat: log_posterior(u, flat.reshape(25, 4), v).mean())
    np.testing.assert_allclose(gradient_v(u, density, v).ravel(), by_v, atol=1e-4)
    np.testing.assert_allclose(gradient_density(u, density, v).ravel(), by_density, atol=1e-4)


def test_the_likelihood_is_the_thesis_generalised_gaussian():
    u, density, v = planted(0, 20)
    expected = gennorm.logpdf(u, 2, scale=np.sqrt(2) * np.exp(v @ density.T)).sum(axis=1)
    prior = -np.hypot(v, karklin.ROUNDING).sum(axis=1)
    assert np.ptp(log_posterior(u, density, v) - expected - prior) < 1e-9


def test_inference_reaches_the_maximum_even_for_an_outlier():
    u, density, v = planted(0, 200)
    u[0] *= 10
    found = infer(u, density)
    assert np.abs(gradient_v(u, density, found)).max() < 0.01
    assert paired_correlations(found[1:], v[1:]).min() > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_planted_density_components_are_recovered(seed):
    u, density, _ = planted(seed, 1500)
    assert paired_correlations(learn_density(u, 4, seed + 10), density).min() > 0.95


def test_planted_causes_are_recovered_from_mixed_pixels():
    u, _, v = planted(0, 1500)
    pixels = u @ np.random.default_rng(1).normal(size=(25, 40)) + 5
    assert paired_correlations(Karklin.learn(pixels, 1).causes(pixels), v).min() > 0.6
