"""The machine code of every vector operation against its statement in numpy."""

import numpy as np
import pytest

from depthid.kernels import simd
from depthid.kernels.arrays import F32x1, F32x2, I16x3, I32x1
from depthid.kernels.kernel import Kernel


def every_operation(floats: F32x1, shorts: I16x3, results: F32x2, whole: I32x1) -> float:
    a, b = simd.load(floats, 3), simd.load(shorts, 5)
    looked_up = simd.gather(floats, 2, simd.lanes() * 1.5) + simd.gather(shorts, 1, simd.absolute(a))
    arithmetic = (2 - a) * b / 7 + simd.sqrt(simd.absolute(b)) - simd.floor(a)
    compared = (a < b) * 1.0 + (a <= 0.5) * 2.0 + (a > 0.5) * 4.0 + (b >= a) * 8.0
    not_numbers = simd.clip(simd.load(floats, 20), -1, 2)
    for row, vector in enumerate((looked_up, arithmetic, compared, not_numbers)):
        simd.store(results, row * simd.WIDTH, vector)
    simd.store(whole, 1, a)
    return simd.total(simd.minimum(a, b) + simd.zeros())


def test_compiled_vectors_do_as_stated():
    rng = np.random.default_rng(0)
    floats, shorts = rng.uniform(-9, 9, 28).astype(np.float32), rng.integers(-20, 20, (2, 2, 4), np.int16)
    floats[4], floats[20:23] = 0.5, [np.nan, np.inf, -np.inf]
    outcomes = []
    for function in (every_operation, Kernel(every_operation).jit):
        results, whole = np.zeros((4, simd.WIDTH), np.float32), np.zeros(10, np.int32)
        outcomes.append([function(floats, shorts, results, whole), *results.ravel(), *whole])
    assert outcomes[1] == pytest.approx(outcomes[0], rel=1e-5)
