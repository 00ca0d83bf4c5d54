"""Learns how the sensor is tilted from people who walk, so that heights can be compared across the room."""

import math

from depthid.vision.coarse_depth import Point

_ROLL, _TILT = 0.04, 0.3  # the spread of the slopes before anyone has walked
_STEP_NOISE_M = 0.04  # of the rise between two places on one path
_LEAST_VARIANCE = 2e-6  # added with each step, so that a sensor that is knocked is learned again
_OUTLIER = 2.0  # standard deviations; someone who sits down counts for little


class FloorSlope:
    """A Kalman filter on how far the floor falls, in the camera's frame, with each metre across and away."""

    def __init__(self) -> None:
        self._across = self._away = 0.0
        self._xx, self._xz, self._zz = _ROLL**2, 0.0, _TILT**2

    def rise(self, start: Point, end: Point) -> tuple[float, float]:
        """How much higher above the floor `end` is, and the variance that the doubt about the slope gives that."""
        dx, dz = end[0] - start[0], end[2] - start[2]
        variance = self._xx * dx * dx + 2 * self._xz * dx * dz + self._zz * dz * dz
        return self._across * dx + self._away * dz - (end[1] - start[1]), variance

    def learn(self, start: Point, end: Point) -> None:
        """From two places of one walking head."""
        (rise, variance), dx, dz = self.rise(start, end), end[0] - start[0], end[2] - start[2]
        variance += _STEP_NOISE_M**2
        variance *= max(1.0, abs(rise) / (_OUTLIER * math.sqrt(variance))) ** 4
        by_x, by_z = self._xx * dx + self._xz * dz, self._xz * dx + self._zz * dz
        self._across -= by_x * rise / variance
        self._away -= by_z * rise / variance
        self._xx += _LEAST_VARIANCE - by_x * by_x / variance
        self._xz -= by_x * by_z / variance
        self._zz += _LEAST_VARIANCE - by_z * by_z / variance
