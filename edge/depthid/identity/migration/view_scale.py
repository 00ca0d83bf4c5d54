"""Which stored views were measured with the nominal Kinect constants of 0.1.0, and their points at true scale."""

import numpy as np

from depthid.identity.people import View
from depthid.identity.surface_format import measured_points, unpack
from depthid.kernels.arrays import F32x2
from depthid.sensors import nominal_kinect
from depthid.sensors.calibration import NOMINAL_KINECT_LABEL
from depthid.sensors.disparity import USUAL
from depthid.vision.face import rotation_of

_LENS = nominal_kinect.CAMERA
_CORNER = 1.25  # a point's distance over its depth, at most, anywhere in the Kinect's image
_STEP_M = 0.01


def has_nominal_scale(view: View) -> bool:
    """0.1.0 gave the same label to OpenNI's and BIWI's frames, whose depth is right and whose lenses are shorter.

    A view's distance over its pixel's width is the focal length on the optical axis, and grows away from it.
    """
    least, most = _LENS.fy - 0.01, _LENS.fx * _CORNER
    return view.sensor == NOMINAL_KINECT_LABEL and 0 < least * view.pixel_m <= view.distance_m <= most * view.pixel_m


def true_points(view: View) -> F32x2:
    """The measured points in the face's frame, stretched across and along the line of sight where they need it."""
    points = measured_points(unpack(view.surface))
    if not has_nominal_scale(view):
        return points
    nominal_m = view.pixel_m * _LENS.fx
    nose_m, behind_m = 1 / nominal_kinect.factory_inverse_depth(np.array([nominal_m, nominal_m + _STEP_M]))
    # A view does not say how the sensor was turned, so both directions across get the mean of the two focal lengths.
    across = nose_m / nominal_m * (_LENS.fx + _LENS.fy) / 2 / USUAL.camera.fx
    rotation = rotation_of(view.yaw, view.pitch, view.roll)
    stretch = rotation.T @ np.diag([across, across, (behind_m - nose_m) / _STEP_M]) @ rotation
    return np.ascontiguousarray(np.einsum("ij,pj->pi", stretch, points), np.float32)
