"""Matches the views that 0.1.0 enrolled from a Kinect at their true size.

Only the codes in a roster are corrected. A gallery keeps each view as it was measured, so its revision and its adapted
weighting hold, nothing is corrected twice, and a board that still runs 0.1.0 finds the views that fit its frames.
"""

import time
from collections.abc import Sequence

from depthid.identity.encode import CodeModels, Encoder
from depthid.identity.migration.depth_steps import came_as_millimetres
from depthid.identity.migration.view_scale import has_nominal_scale
from depthid.identity.people import View
from depthid.kernels.arrays import I8x2


def matching_codes(models: CodeModels, views: Sequence[View]) -> list[I8x2]:
    """Of one person's views, whose stored codes come from these models."""
    nominal = [view for view in views if has_nominal_scale(view)]
    if not nominal or came_as_millimetres(nominal):
        return [view.codes for view in views]  # their depth is right, and stretching them would give wrong names
    encoder = Encoder(models)

    def corrected(view: View) -> I8x2:
        time.sleep(0)  # kernels hold the interpreter's lock, and the frame loop may be waiting for it
        return encoder.codes(encoder.height_map_of_view(view), view.pixel_m)

    return [corrected(view) if has_nominal_scale(view) else view.codes for view in views]
