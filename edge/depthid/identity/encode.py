"""Stage 6: each region's descriptor becomes 32 bytes, along the axes that best tell people apart."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from depthid.identity.index import UNSEEN, CodeIndex
from depthid.identity.migration.view_scale import true_points
from depthid.identity.people import CODE_LENGTH, REGIONS, View
from depthid.identity.surface_format import measured_points, pack, unpack
from depthid.kernels import simd
from depthid.kernels.arrays import F32x1, F32x2, F32x3, I8x2, I16x3, f32
from depthid.kernels.kernel import Kernel
from depthid.kernels.simd import WIDTH
from depthid.vision import grid
from depthid.vision.crop import Cloud
from depthid.vision.describe import DEPARTURE, KEYPOINTS, MEASURED, ROUGHNESS, describe
from depthid.vision.face import Face, Pose
from depthid.vision.face_detector import VisionModels
from depthid.vision.height_map import height_map_of
from depthid.vision.sharpen import Sharpener

LEAST_COVER = 0.6  # a region measured less than this has no code
CODE_UNIT = 9.0  # int8 steps in one standard deviation of a person about their own mean
TYPICAL_DISTANCE = 0.6 * CODE_LENGTH * CODE_UNIT**2  # squared, to the nearest of a few dozen strangers

# The weighting network's inputs that do not depend on the gallery, in the order that it was trained with.
CONDITIONS = 14
_COVER, _DEPARTURE, _ROUGHNESS, _COHORT_MEAN, _COHORT_NEAREST, _SEEN = range(6)  # of one region
_MEAN_COVER, _MEAN_DEPARTURE, _MEAN_ROUGHNESS, _MEAN_COHORT = range(6, 10)  # of the first four, over the face
_YAW, _SIDE_YAW, _PITCH, _PIXEL_WIDTH = range(10, CONDITIONS)  # _SIDE_YAW tells the near side from the far side
_SIDES = np.sign(KEYPOINTS[:, 0]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Projection:
    """The learned linear map from the regions' descriptors to their codes.

    Each region is projected by itself. A wrong scale, a nod or a smile then moves all the codes together, along a few
    directions, so most of the movement along those is taken back.
    """

    axes: I16x3  # regions x descriptor length x code length; half the memory of floats, and half the time to read
    units: F32x1  # of each region's axes
    offsets: F32x2
    nuisances: F32x2  # orthogonal directions among all the codes; each one's squared length is the share taken back

    def __call__(self, descriptors: F32x2, qualities: F32x2) -> I8x2:
        codes = np.empty(self.offsets.shape, np.int8)
        round_codes(self.unrounded(descriptors), qualities, codes)
        return codes

    def unrounded(self, descriptors: F32x2) -> F32x2:
        values = np.empty(self.offsets.shape, np.float32)
        project(descriptors, self.axes, self.units, self.offsets, self.nuisances, values)
        return values


@dataclass(frozen=True, slots=True, eq=False)
class Probe:
    """A face ready to be matched against any gallery."""

    codes: I8x2
    cohort: F32x1  # in each region, the squared distance at which the cohort of strangers votes
    conditions: F32x2  # of each region, for the weighting network
    rescaled: Iterable["Probe"] = ()  # the same face at other sizes


class CodeModels(Protocol):
    """The trained parts that codes depend on."""

    @property
    def vision(self) -> VisionModels: ...
    @property
    def sharpener(self) -> Sharpener: ...
    @property
    def projection(self) -> Projection: ...
    @property
    def cohort(self) -> CodeIndex: ...


class Encoder:
    """Turns a face into a probe to match, or a view to store."""

    def __init__(self, models: CodeModels) -> None:
        self._shape, self._sharpener = models.vision.shape, models.sharpener
        self._projection, self._cohort = models.projection, models.cohort

    def encode(self, face: Face) -> Probe:
        yaw, pitch, _ = face.pose.angles()
        return self.probe(height_map_of(face.surface, face.fitted), yaw, pitch, face.pixel_m)

    def probe(
        self, height_map: F32x3, yaw: float, pitch: float, pixel_m: float, *, rescaled: Iterable[Probe] = ()
    ) -> Probe:
        descriptors, qualities = describe(self._sharpener(height_map, pixel_m))
        codes = self._projection(descriptors, qualities)
        level, conditions = np.empty(REGIONS, np.float32), np.empty((REGIONS, CONDITIONS), np.float32)
        fill_conditions(qualities, self._cohort.nearest(codes), _SIDES, yaw, pitch, pixel_m, level, conditions)
        return Probe(codes, level, conditions, rescaled)

    def codes(self, height_map: F32x3, pixel_m: float) -> I8x2:
        return self._projection(*describe(self._sharpener(height_map, pixel_m)))

    def view(self, face: Face) -> View:
        codes = self.codes(height_map_of(face.surface, face.fitted), face.pixel_m)
        return View(codes, pack(face.surface), *face.pose.angles(), face.pose.distance, face.pixel_m, face.sensor)

    def renew(self, view: View) -> View:
        """The view with codes from these models. Its stored surface stays as it was measured."""
        height_map = self._registered_again(measured_points(unpack(view.surface)))
        return replace(view, codes=self.codes(height_map, view.pixel_m))

    def height_map_of_view(self, view: View) -> F32x3:
        """The view's height map at its true scale."""
        return self._registered_again(true_points(view))

    def _registered_again(self, points: F32x2) -> F32x3:
        cloud = Cloud(points, grid.SPACING)
        _, fitted, surface = self._shape.register(cloud, Pose(np.eye(3), np.zeros(3)), close=True)
        return height_map_of(surface, fitted)


@Kernel
def project(descriptors: F32x2, axes: I16x3, units: F32x1, offsets: F32x2, nuisances: F32x2, values: F32x2) -> None:
    """Many of SHOT's bins are empty, and their rows of `axes` are never read."""
    for region in range(len(values)):
        a = b = c = d = simd.zeros()
        own = axes[region]
        for row in range(descriptors.shape[1]):
            value, at = descriptors[region, row], row * CODE_LENGTH
            if value != 0:
                a, b = a + value * simd.load(own, at), b + value * simd.load(own, at + WIDTH)
                c, d = c + value * simd.load(own, at + 2 * WIDTH), d + value * simd.load(own, at + 3 * WIDTH)
        for k, total in enumerate((a, b, c, d)):
            at = region * CODE_LENGTH + k * WIDTH
            simd.store(values, at, total * units[region] + simd.load(offsets, at))
    flat = values.ravel()
    for direction in nuisances:
        along = f32(0)
        for k in range(len(flat)):
            along += direction[k] * flat[k]
        for k in range(len(flat)):
            flat[k] -= along * direction[k]


@Kernel
def round_codes(values: F32x2, qualities: F32x2, codes: I8x2) -> None:
    for region in range(len(codes)):
        for k in range(codes.shape[1]):
            codes[region, k] = np.rint(max(f32(-127), min(f32(127), values[region, k])))
        if qualities[region, MEASURED] < LEAST_COVER:
            codes[region, 0] = UNSEEN


@Kernel
def fill_conditions(
    qualities: F32x2, distances: F32x2, sides: F32x1, yaw: float, pitch: float, pixel_m: float,
    level: F32x1, conditions: F32x2,
) -> None:  # fmt: skip
    """Each is scaled to about -1 to 1. `level` gets the geometric mean of the cohort's nearest distances."""
    totals, seen_regions = np.zeros(_COHORT_MEAN + 1), 0
    for region in range(REGIONS):
        row, seen = conditions[region], qualities[region, MEASURED] >= LEAST_COVER
        product, least = 1.0, 1.0
        for group in range(len(distances) if seen else 0):
            distance = distances[group, region] / TYPICAL_DISTANCE
            product, least = product * distance, min(least, distance) if group else distance
        mean = np.log(product) / max(len(distances), 1)
        level[region] = TYPICAL_DISTANCE * np.exp(mean)
        row[_COVER], row[_SEEN] = 2 * qualities[region, MEASURED] - 1, seen
        row[_DEPARTURE] = seen * np.log(0.1 + qualities[region, DEPARTURE])
        row[_ROUGHNESS] = seen * np.log(0.1 + 3 * qualities[region, ROUGHNESS])
        row[_COHORT_MEAN], row[_COHORT_NEAREST] = 2 * mean, 3 * (mean - np.log(least))
        seen_regions += seen
        for k in range(len(totals)):
            totals[k] += row[k]
    for region in range(REGIONS):
        row, count = conditions[region], max(seen_regions, 1)
        row[_MEAN_COVER], row[_MEAN_DEPARTURE] = totals[_COVER] / REGIONS, totals[_DEPARTURE] / count
        row[_MEAN_ROUGHNESS], row[_MEAN_COHORT] = totals[_ROUGHNESS] / count, totals[_COHORT_MEAN] / count
        row[_YAW], row[_SIDE_YAW] = abs(yaw) / 25, sides[region] * yaw / 25
        row[_PITCH], row[_PIXEL_WIDTH] = pitch / 20, pixel_m / 0.001 - 2
