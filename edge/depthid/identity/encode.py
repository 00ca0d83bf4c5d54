"""Stage 6: each region's descriptor becomes 32 bytes, along the axes that best tell people apart."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from depthid.identity.packing import measured_points, pack, unpack
from depthid.identity.people import CODE_LENGTH, REGIONS, View
from depthid.identity.vote import UNSEEN, Ballot
from depthid.kernels.arrays import F32x1, F32x2, F32x3, I8x2
from depthid.kernels.kernel import Kernel
from depthid.vision import grid
from depthid.vision.crop import Cloud
from depthid.vision.describe import describe
from depthid.vision.face import Face, Pose
from depthid.vision.relief import relief_of

if TYPE_CHECKING:
    from depthid.identity.models import Models

LEAST_COVER = 0.6  # a region measured less than this has no code


@dataclass(frozen=True, eq=False)
class Projection:
    axes: F32x3  # regions x descriptor length x code length, scaled to the range of int8
    offsets: F32x2

    def __call__(self, descriptors: F32x2, cover: F32x1) -> I8x2:
        codes = np.empty(self.offsets.shape, np.int8)
        project(descriptors, self.axes, self.offsets, codes)
        codes[cover < LEAST_COVER, 0] = UNSEEN
        return codes


@dataclass(frozen=True, slots=True, eq=False)
class Probe:
    """A face ready to be matched against any gallery."""

    codes: I8x2
    crowd: F32x1  # in each region, the squared distance at which the crowd of strangers votes
    conditions: F32x1  # the weighting network's inputs


class Encoder:
    def __init__(self, models: "Models") -> None:
        self._models = models

    def encode(self, face: Face) -> Probe:
        yaw, pitch, _ = face.pose.angles()
        return self.probe(relief_of(face.surface, face.fitted), yaw, pitch, face.pixel_m)

    def probe(self, relief: F32x3, yaw: float, pitch: float, pixel_m: float, frames: int = 1) -> Probe:
        return probe_of(relief, self._models.projection, self._models.crowd, (yaw, pitch, pixel_m, frames))

    def view(self, face: Face) -> View:
        codes = codes_of(relief_of(face.surface, face.fitted), self._models.projection)
        return View(codes, pack(face.surface), *face.pose.angles(), face.pose.distance, face.pixel_m, face.sensor)

    def renew(self, view: View) -> View:
        """The view with codes from these models. Its stored surface stays as it was measured."""
        return replace(view, codes=codes_of(self._registered_again(view), self._models.projection))

    def probe_of_view(self, view: View) -> Probe:
        return self.probe(self._registered_again(view), view.yaw, view.pitch, view.pixel_m)

    def _registered_again(self, view: View) -> F32x3:
        cloud = Cloud(measured_points(unpack(view.surface)), grid.SPACING)
        _, fitted, surface = self._models.vision.shape.register(cloud, Pose(np.eye(3), np.zeros(3)), close=True)
        return relief_of(surface, fitted)


def codes_of(relief: F32x3, projection: Projection) -> I8x2:
    descriptors, qualities = describe(relief)
    return projection(descriptors, qualities[:, 0])


def probe_of(relief: F32x3, projection: Projection, crowd: Ballot, seen: tuple[float, float, float, int]) -> Probe:
    """`seen` is yaw, pitch, the width of a pixel, and how many frames were fused."""
    descriptors, qualities = describe(relief)
    codes = projection(descriptors, qualities[:, 0])
    level, conditions = np.empty(REGIONS, np.float32), np.empty(CONDITIONS, np.float32)
    yaw, pitch, pixel_m, frames = seen
    conditions[-4:] = yaw / 25, pitch / 20, pixel_m / 0.001 - 2, (frames > 1) * 2 - 1
    state_conditions(qualities, crowd.nearest(codes), level, conditions)
    return Probe(codes, level, conditions)


PER_REGION = 6
CONDITIONS = PER_REGION * REGIONS + 4


@Kernel
def project(descriptors: F32x2, axes: F32x3, offsets: F32x2, codes: I8x2) -> None:
    """Most of SHOT's bins are empty, and their rows of `axes` are never read."""
    total = np.empty(offsets.shape[1], np.float32)
    for region in range(len(codes)):
        total[:] = offsets[region]
        for row in range(descriptors.shape[1]):
            value = descriptors[region, row]
            if value != 0:
                for k in range(len(total)):
                    total[k] += value * axes[region, row, k]
        for k in range(len(total)):
            codes[region, k] = np.rint(max(-127.0, min(127.0, total[k])))


@Kernel
def state_conditions(qualities: F32x2, distances: F32x2, level: F32x1, conditions: F32x1) -> None:
    """Each region's qualities and the shape of the crowd's vote there, all scaled to about -1 to 1."""
    for region in range(REGIONS):
        seen = qualities[region, 0] >= LEAST_COVER
        mean, least = 0.0, np.inf
        for group in range(len(distances)):
            distance = np.log(distances[group, region] / TYPICAL_DISTANCE) if seen else 0.0
            mean, least = mean + distance / len(distances), min(least, distance)
        level[region] = TYPICAL_DISTANCE * np.exp(mean)
        conditions[region] = 2 * qualities[region, 0] - 1
        conditions[REGIONS + region] = seen * np.log(0.1 + qualities[region, 1])
        conditions[2 * REGIONS + region] = seen * np.log(0.1 + 3 * qualities[region, 2])
        conditions[3 * REGIONS + region] = 2 * mean
        conditions[4 * REGIONS + region] = 3 * (mean - least)
        conditions[5 * REGIONS + region] = seen


CODE_UNIT = 7.0  # int8 steps in one standard deviation of a person about their own mean
TYPICAL_DISTANCE = 2 * CODE_LENGTH * CODE_UNIT**2
