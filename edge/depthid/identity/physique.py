"""Height and build, which tell people in view apart when their paths do not. They never give anyone a name."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from depthid.identity.floor_slope import FloorSlope
from depthid.identity.head_motion import WALKING_SPEED, Motion
from depthid.vision.coarse_depth import Point

_MEMORY = 20  # looks
_HEIGHT_NOISE_M, _STATURE_NOISE_M, _USUAL_SPREAD_M = 0.025, 0.03, 0.25
_BENDING, _BENDING_SPEED, _MOST_BEND_M = 0.1, 0.4, 0.35
_UPRIGHT_M, _LEVEL_STEP_M = 0.06, 0.08
_OFF_WALKING, _OFF_STILL = 0.02, 0.5  # the odds of a head away from its upright height: people sit, but walk upright
_BUILD_NOISE, _LEAST_BUILD_FIT = 0.5, -3.0
_STATURE_WEIGHT, _BUILD_WEIGHT = 0.5, 0.3  # under 1, since one look's error is much like the next one's


class Physique(NamedTuple):
    """The running means of what has been measured of one person."""

    upright: Point = (0.0, 0.0, 0.0)  # a place of the head while walking, which gives its height
    upright_looks: int = 0
    build: Sequence[float] = ()
    build_looks: int = 0

    def fit(self, motion: Motion, position: Point, build: Sequence[float], time: float, slope: FloorSlope) -> float:
        """The log density of this person's head being at this height, with the log odds for this build."""
        last, elapsed = motion.place.position, time - motion.time
        rise, doubt = slope.rise(last, position)
        bending = min(_BENDING * (1 + 2 * elapsed) * (1 + 20 * abs(motion.velocity[1])), 0.5)
        bend_m = min(2 * _HEIGHT_NOISE_M + _BENDING_SPEED * elapsed, _MOST_BEND_M)
        level = _student(rise, 2 * _HEIGHT_NOISE_M**2 + doubt)
        fit = math.log((1 - bending) * level + bending * _student(rise, bend_m**2 + doubt))
        if self.upright_looks:
            rise, doubt = slope.rise(self.upright, position)
            upright = _USUAL_SPREAD_M * _student(rise, _STATURE_NOISE_M**2 * (1 + 1 / self.upright_looks) + doubt)
            walks = math.dist(last[::2], position[::2]) > 2 * WALKING_SPEED * elapsed
            fit += _STATURE_WEIGHT * math.log(upright + (_OFF_WALKING if walks or rise > 0 else _OFF_STILL))
        if self.build and build:
            variance = _BUILD_NOISE**2 * (1 + 1 / self.build_looks)
            own = math.dist(build, self.build) ** 2 / variance + len(build) * math.log(variance)
            fit += _BUILD_WEIGHT * max(_LEAST_BUILD_FIT, (math.hypot(*build) ** 2 - own) / 2)
        return fit

    def with_height(self, last: Point, motion: Motion, slope: FloorSlope) -> "Physique":
        """After a step from `last`, which counts if it is at the upright height, or a level one of a walk."""
        position = motion.place.position
        rise, doubt = slope.rise(self.upright, position)
        upright = self.upright_looks > 2 and rise * rise < _UPRIGHT_M**2 + 4 * doubt
        if not (upright or (motion.walks and abs(slope.rise(last, position)[0]) < _LEVEL_STEP_M)):
            return self
        looks = min(self.upright_looks + 1, _MEMORY)
        x, y, z = _mean(self.upright, position, looks)
        return Physique((x, y, z), looks, self.build, self.build_looks)

    def with_build(self, build: Sequence[float]) -> "Physique":
        if not build:
            return self
        looks = min(self.build_looks + 1, _MEMORY)
        return Physique(self.upright, self.upright_looks, _mean(self.build or build, build, looks), looks)


def _mean(mean: Sequence[float], value: Sequence[float], count: int) -> list[float]:
    return [old + (new - old) / count for old, new in zip(mean, value, strict=True)]


def _student(offset: float, variance: float) -> float:
    """Student's density with five degrees of freedom."""
    return 0.38 * (1 + offset * offset / (5 * variance)) ** -3 / math.sqrt(variance)
