"""Stage 6: each region's descriptor becomes 32 bytes, along the axes that best tell people apart."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from depthid.identity.index import UNSEEN, CodeIndex
from depthid.identity.migration.view_scale import true_points
from depthid.identity.people import CODE_LENGTH, REGIONS, View
from depthid.identity.surface_format import measured_points, pack, unpack
from depthid.kernels.arrays import F32x1, F32x2, F32x3, I8x2, I16x3, f32
from depthid.kernels.kernel import Kernel
from depthid.vision import grid
from depthid.vision.crop import Cloud
from depthid.vision.describe import KEYPOINTS, describe
from depthid.vision.face import Face, Pose
from depthid.vision.face_detector import VisionModels
from depthid.vision.height_map import height_map_of

LEAST_COVER = 0.6  # a region measured less than this has no code
CODE_UNIT = 9.0  # int8 steps in one standard deviation of a person about their own mean
TYPICAL_DISTANCE = 0.6 * CODE_LENGTH * CODE_UNIT**2  # squared, to the nearest of a few dozen strangers
CONDITIONS = 14
_SIDES = np.sign(KEYPOINTS[:, 0]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Projection:
    axes: I16x3  # regions x descriptor length x code length; half the memory of floats, and half the time to read
    units: F32x1  # of each region's axes
    offsets: F32x2

    def __call__(self, descriptors: F32x2, cover: F32x1) -> I8x2:
        codes = np.empty(self.offsets.shape, np.int8)
        project(descriptors, self.axes, self.units, self.offsets, codes)
        codes[cover < LEAST_COVER, 0] = UNSEEN
        return codes


@dataclass(frozen=True, slots=True, eq=False)
class Probe:
    """A face ready to be matched against any gallery."""

    codes: I8x2
    cohort: F32x1  # in each region, the squared distance at which the cohort of strangers votes
    conditions: F32x2  # of each region, for the weighting network


class CodeModels(Protocol):
    @property
    def vision(self) -> VisionModels: ...
    @property
    def projection(self) -> Projection: ...
    @property
    def cohort(self) -> CodeIndex: ...


class Encoder:
    def __init__(self, models: CodeModels) -> None:
        self._shape, self._projection, self._cohort = models.vision.shape, models.projection, models.cohort

    def encode(self, face: Face) -> Probe:
        yaw, pitch, _ = face.pose.angles()
        return self.probe(height_map_of(face.surface, face.fitted), yaw, pitch, face.pixel_m)

    def probe(self, height_map: F32x3, yaw: float, pitch: float, pixel_m: float) -> Probe:
        descriptors, qualities = describe(height_map)
        codes = self._projection(descriptors, qualities[:, 0])
        level, conditions = np.empty(REGIONS, np.float32), np.empty((REGIONS, CONDITIONS), np.float32)
        fill_conditions(qualities, self._cohort.nearest(codes), _SIDES, yaw, pitch, pixel_m, level, conditions)
        return Probe(codes, level, conditions)

    def view(self, face: Face) -> View:
        codes = codes_of(height_map_of(face.surface, face.fitted), self._projection)
        return View(codes, pack(face.surface), *face.pose.angles(), face.pose.distance, face.pixel_m, face.sensor)

    def renew(self, view: View) -> View:
        """The view with codes from these models. Its stored surface stays as it was measured."""
        height_map = self._registered_again(measured_points(unpack(view.surface)))
        return replace(view, codes=codes_of(height_map, self._projection))

    def true_codes(self, view: View) -> I8x2:
        """Codes for matching only, of the view at its true scale."""
        return codes_of(self.height_map_of_view(view), self._projection)

    def height_map_of_view(self, view: View) -> F32x3:
        """The view's height map at its true scale."""
        return self._registered_again(true_points(view))

    def probe_of_view(self, view: View) -> Probe:
        return self.probe(self.height_map_of_view(view), view.yaw, view.pitch, view.pixel_m)

    def _registered_again(self, points: F32x2) -> F32x3:
        cloud = Cloud(points, grid.SPACING)
        _, fitted, surface = self._shape.register(cloud, Pose(np.eye(3), np.zeros(3)), close=True)
        return height_map_of(surface, fitted)


def codes_of(height_map: F32x3, projection: Projection) -> I8x2:
    descriptors, qualities = describe(height_map)
    return projection(descriptors, qualities[:, 0])


@Kernel
def project(descriptors: F32x2, axes: I16x3, units: F32x1, offsets: F32x2, codes: I8x2) -> None:
    """Many of SHOT's bins are empty, and their rows of `axes` are never read."""
    total = np.empty(offsets.shape[1], np.float32)
    for region in range(len(codes)):
        total[:] = 0
        for row in range(descriptors.shape[1]):
            value = descriptors[region, row]
            if value != 0:
                for k in range(len(total)):
                    total[k] += value * f32(axes[region, row, k])
        for k in range(len(total)):
            codes[region, k] = np.rint(max(-127.0, min(127.0, total[k] * units[region] + offsets[region, k])))


@Kernel
def fill_conditions(
    qualities: F32x2, distances: F32x2, sides: F32x1, yaw: float, pitch: float, pixel_m: float,
    level: F32x1, conditions: F32x2,
) -> None:  # fmt: skip
    """All scaled to about -1 to 1, and `level`: the geometric mean of the cohort's groups' nearest distances.

    Of a region: its cover, departure from the fit, roughness, the cohort's level, the cohort's nearest, and whether it
    was seen. Of the face: the means of the first four, then its turn, the region's part in that, pitch and range.
    """
    face, seen_regions = np.zeros(4), 0
    for region in range(REGIONS):
        own, seen = conditions[region], qualities[region, 0] >= LEAST_COVER
        product, least = 1.0, 1.0
        for group in range(len(distances) if seen else 0):
            distance = distances[group, region] / TYPICAL_DISTANCE
            product, least = product * distance, min(least, distance) if group else distance
        mean = np.log(product) / max(len(distances), 1)
        level[region] = TYPICAL_DISTANCE * np.exp(mean)
        own[0], own[5] = 2 * qualities[region, 0] - 1, seen
        own[1], own[2] = seen * np.log(0.1 + qualities[region, 1]), seen * np.log(0.1 + 3 * qualities[region, 2])
        own[3], own[4] = 2 * mean, 3 * (mean - np.log(least))
        seen_regions += seen
        for k in range(4):
            face[k] += own[k]
    for region in range(REGIONS):
        own = conditions[region]
        for k in range(4):
            own[6 + k] = face[k] / (max(seen_regions, 1) if k else REGIONS)
        own[10], own[11], own[12], own[13] = abs(yaw) / 25, sides[region] * yaw / 25, pitch / 20, pixel_m / 0.001 - 2
