"""Where a person came from and went to, from the two ends of their path."""

import math
from collections import deque

from depthid.identity.occupant import Place
from depthid.service.visit import Direction

_STEP_S = 0.15  # between the places that are kept
_END_S = 2.0  # of the path that counts as coming or going
_LEAST_M, _ENOUGH_M = 0.15, 0.5  # of movement within that time
_BACK_OF_ROOM_M = 2.0  # further off, whoever comes from behind another person mostly did come from away
_BESIDE_SENSOR_M = 0.9  # the view is so narrow here that whoever walks past the sensor leaves it by an edge


class Route:
    """The first and last moments of one person's path."""

    def __init__(self, origin: Place, time: float) -> None:
        self._first, self._began = [origin], time
        self.start_known = self.end_known = True  # false where that end may be another person's
        self._last = deque([(time, origin)], maxlen=math.ceil(_END_S / _STEP_S))

    def add(self, place: Place, time: float) -> None:
        while len(self._last) > 1 and self._last[-1][0] > time + _STEP_S:  # those places were another person's
            self._last.pop()
        latest, last = self._last[-1]
        if time - latest >= _STEP_S or (time <= latest + _STEP_S / 10 and place != last):
            self._last.append((time, place))
            if time - self._began <= _END_S:
                self._first.append(place)

    def continue_with(self, later: "Route") -> None:
        self._last, self.end_known = later._last, later.end_known

    @property
    def came_from(self) -> Direction | None:
        return _direction(self._first) if self.start_known else None

    @property
    def went_to(self) -> Direction | None:
        if not self.end_known:
            return None
        return _direction([place for time, place in reversed(self._last) if self._last[-1][0] - time <= _END_S])


def _direction(path: list[Place]) -> Direction | None:
    """The way out, for a path that is listed from its outer end inwards."""
    (x, _, z), side = path[0].position, path[0].side
    if path[0].crowded and _BESIDE_SENSOR_M < z < _BACK_OF_ROOM_M:
        return None  # they stepped behind someone, or out from there
    across = along = 0.0
    for place in path:
        across, along = x - place.position[0], z - place.position[2]
        if math.hypot(across, along) >= _ENOUGH_M:
            break
    if math.hypot(across, along) < _LEAST_M:
        return None
    if abs(along) > abs(across) and (not side or (along < 0 and z < _BESIDE_SENSOR_M)):
        return Direction.AWAY if along > 0 else Direction.NEAR
    return Direction.RIGHT if (side or across) > 0 else Direction.LEFT
