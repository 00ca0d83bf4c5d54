import numpy as np
import pytest

from depthid.identity.floor_slope import FloorSlope


def test_walks_show_the_tilt_though_some_end_in_sitting_down():
    rng, slope = np.random.default_rng(0), FloorSlope()

    def head(x, z, lower=0.0):
        return x, 0.03 * x - 0.25 * z + lower, z

    for n in range(100):
        start = rng.uniform([-1, 1], [1, 3])
        slope.learn(head(*start), head(*(start + rng.normal(0, 0.5, 2)), rng.normal(0.45 * (n % 10 == 9), 0.02)))
    assert slope.rise(head(-1, 1), head(1, 4, -0.1))[0] == pytest.approx(0.1, abs=0.025)
