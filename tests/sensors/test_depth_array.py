from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from depthid.sensors.depth_array import array_frame
from depthid.sensors.frame import Intrinsics

CAMERA = Intrinsics(500, 500, 20, 15)
spans = st.builds(range, st.integers(-9, 50), st.integers(-9, 50))


@given(spans, spans, st.sampled_from(["f4", "f8"]), st.sampled_from([1, 1000]))
def test_a_deferred_frame_equals_the_plain_one_in_a_window_and_then_everywhere(rows, columns, kind, per_metre):
    depth = (per_metre * np.random.default_rng(0).uniform(0.5, 3, (30, 40))).astype(kind)
    plain, deferred = (array_frame(depth, 0.001, CAMERA, defer=defer) for defer in (False, True))
    window = tuple(slice(max(span.start, 0), max(span.stop, 0)) for span in (rows, columns))
    assert deferred.shape == (30, 40)
    assert np.array_equal(deferred.window(rows, columns)[window], plain.values[window])
    assert np.array_equal(replace(deferred, time=1).window(rows, columns), plain.values)
    assert np.array_equal(deferred.turned(90).values, plain.turned(90).values)
