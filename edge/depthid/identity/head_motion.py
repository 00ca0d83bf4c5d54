"""Where a person may be since their head was last found: a mixture of walking on, staying, roaming and having gone."""

import math
from typing import NamedTuple

from depthid.identity.occupant import Place
from depthid.vision.coarse_depth import Point
from depthid.vision.look import Look, Sight

WALKING_SPEED = 0.35  # the least
_COASTING_S, _DRIFTING_S = 1.5, 0.25  # for which a velocity holds for someone who walks on, and who roams
_FORGETTING_S, _SMOOTHING_S = 1.0, 0.07  # of a velocity; steps between close looks are mostly noise
_NOISE_M, _MOST_SPREAD_M = 0.045, 0.9
_WALKING_SPREAD, _STAYING_SPREAD, _ROAMING_SPREAD = 0.15, 0.03, 0.55  # metres a second
_REACH_M, _TOP_SPEED, _HIDDEN_SPEED = 0.5, 3.0, 1.0
# After so long, someone would have been seen on their way to an exit or into the open, which so count for less.
_UNNOTICED_S, _TO_EXIT, _TO_OPEN = 0.7, 0.05, 0.4
_EXIT_NEAR_M, _EXIT_FAR_M = 0.8, 3.8
# Chances in a second: to stop walking on, to start moving, and to leave from various places.
_TURN_RATE, _START_RATE = 1.0, 0.5
_EXIT_RATE, _FURNITURE_EXIT_RATE, _NEWCOMER_EXIT_RATE, _MID_ROOM_EXIT_RATE = 3.0, 0.7, 0.5, 0.03
# Chances that a look misses a head. A head that was missed in plain sight is mostly missed again.
_MISS_EMPTY, _MISS_FIRST, _MISS_AGAIN, _MISS_HIDDEN, _MISS_BESIDE_HEAD, _MISS_ROAMING = 0.05, 0.2, 0.8, 0.95, 0.4, 0.5


class Motion(NamedTuple):
    """Where and when a head was last found, and the probabilities of what the person has done since."""

    place: Place
    time: float
    velocity: Point
    walking: float  # on, at the same velocity
    staying: float
    roaming: float  # anything else within the view
    gone: float  # or was never there

    @classmethod
    def first(cls, place: Place, time: float, real: float) -> "Motion":
        return cls(place, time, (0.0, 0.0, 0.0), 0.0, 0.3 * real, 0.7 * real, 1 - real)

    @property
    def walks(self) -> bool:
        return math.hypot(self.velocity[0], self.velocity[2]) > WALKING_SPEED

    def expected(self, time: float) -> Point:
        """Where the head is if it has walked on."""
        (x, y, z), (vx, vy, vz), ahead = self.place.position, self.velocity, min(time - self.time, _COASTING_S)
        return x + ahead * vx, y + ahead * vy, z + ahead * vz

    def density(self, place: Place, time: float) -> float:
        """Of the head being at this place on the floor, in a square metre."""
        (x, _, z), (vx, _, vz), elapsed, roaming = self.place.position, self.velocity, time - self.time, self.roaming
        dx, dz = place.position[0] - x, place.position[2] - z
        if math.hypot(dx, dz) > _REACH_M + _TOP_SPEED * elapsed:
            return 0.0
        if elapsed > _UNNOTICED_S:
            roaming *= _TO_EXIT if at_exit(place) else 1.0 if place.crowded else _TO_OPEN
        ahead, drift = min(elapsed, _COASTING_S), min(elapsed / 2, _DRIFTING_S)
        spread = min(_NOISE_M + _ROAMING_SPREAD * elapsed, _MOST_SPREAD_M)
        return (
            self.walking * _student(dx - ahead * vx, dz - ahead * vz, _NOISE_M + _WALKING_SPREAD * elapsed)
            + self.staying * _student(dx, dz, _NOISE_M + _STAYING_SPREAD * elapsed)
            + roaming * _student(dx - drift * vx, dz - drift * vz, spread)
        )

    def seen(self, place: Place, time: float, *, doubtful: bool) -> "Motion":
        """`doubtful` says that what was found may be no head at all."""
        (x, y, z), (to_x, to_y, to_z), elapsed = self.place.position, place.position, time - self.time
        vx = vy = vz = 0.0
        if 0 < elapsed < _FORGETTING_S:
            (vx, vy, vz), gain = self.velocity, 1 / (elapsed + _SMOOTHING_S)
            vx, vy, vz = (
                gain * (to_x - x + _SMOOTHING_S * vx),
                gain * (to_y - y + _SMOOTHING_S * vy),
                gain * (to_z - z + _SMOOTHING_S * vz),
            )
        real = (1 - self.gone) / 2 if doubtful else 1.0
        walking, staying, roaming = (0.85, 0.03, 0.12) if math.hypot(vx, vz) > WALKING_SPEED else (0.0, 0.9, 0.1)
        return Motion(place, time, (vx, vy, vz), real * walking, real * staying, real * roaming, 1 - real)

    def missed(self, look: Look, looked_at: float, *, newcomer: bool) -> tuple[float, "Motion"]:
        """The probability that this look does not find the head, and the motion if so."""
        step, occupied = look.time - looked_at, _MISS_FIRST if looked_at == self.time else _MISS_AGAIN
        chances = _MISS_EMPTY, occupied, _MISS_HIDDEN, _MISS_HIDDEN, 1.0  # by `Sight`
        here, there = self.place.position, self.expected(look.time)
        ahead, around = look.sight(there) if self.walking else Sight.EMPTY, self._around(look, newcomer)
        walking = self.walking * (_MISS_BESIDE_HEAD if look.has_head(there) else chances[ahead])
        staying = self.staying * (_MISS_BESIDE_HEAD if look.has_head(here) else chances[look.sight(here)])

        rate = _FURNITURE_EXIT_RATE if Sight.BEHIND_FURNITURE in (ahead, around) else _MID_ROOM_EXIT_RATE
        rate = _EXIT_RATE if at_exit(self.place) or (around is Sight.EMPTY and look.blank) else rate
        rate = min(rate, _NEWCOMER_EXIT_RATE) if newcomer and around is Sight.BEHIND_PERSON else rate
        left = self.roaming * min(1.0, rate * step)
        chance = _MISS_ROAMING if around is Sight.EMPTY else (_MISS_ROAMING + occupied) / 2
        roaming = (self.roaming - left) * (_MISS_HIDDEN if around is Sight.BEHIND_PERSON else chance)
        if ahead is Sight.OUT_OF_VIEW:
            left, walking = left + 0.8 * walking, 0.2 * walking

        turned, started = walking * min(1.0, _TURN_RATE * step), staying * min(1.0, _START_RATE * step)
        shares = walking - turned, staying - started + turned / 3, roaming + started + 2 * turned / 3, self.gone + left
        total = sum(shares)
        return total, Motion(self.place, self.time, self.velocity, *(share / total for share in shares))

    def _around(self, look: Look, newcomer: bool) -> Sight:
        """What there is to roam behind. Someone may also have gone on in the shadow of whoever hid them."""
        (x, y, z), elapsed = self.place.position, look.time - self.time
        reach_m = min(0.2 + _ROAMING_SPREAD * elapsed, _MOST_SPREAD_M)
        if not (newcomer or at_exit(self.place)):
            further = min(z + _HIDDEN_SPEED * elapsed, _EXIT_FAR_M) / z
            if look.sight((further * x, further * y, further * z), reach_m) is Sight.BEHIND_PERSON:
                return Sight.BEHIND_PERSON
        return look.sight(self.place.position, reach_m)


def at_exit(place: Place) -> bool:
    """Whether people come into view here, and leave it."""
    return bool(place.side) or not _EXIT_NEAR_M < place.position[2] < _EXIT_FAR_M


def _student(dx: float, dz: float, spread: float) -> float:
    """Student's density in two dimensions, whose long tails forgive a jump."""
    variance = spread * spread
    return (1 + (dx * dx + dz * dz) / (6 * variance)) ** -4 / (2 * math.pi * variance)
