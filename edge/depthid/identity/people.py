"""Who is enrolled: in full, as a gallery holds them, and as the little that recognition needs."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from depthid.kernels.arrays import I8x2, I8x3, I32x1, I32x2

REGIONS = 32
CODE_LENGTH = 32
MAX_VIEWS = 16  # keeps a person within 20 KB of memory
# Enrolled from fewer views than this, or from one direction, real people at times score no higher than strangers do.
_ENOUGH_VIEWS, _ENOUGH_TURN = 10, 20.0


@dataclass(frozen=True, slots=True)
class Member:
    """Who a person is, without their face."""

    id: str  # random and permanent; a name can change
    name: str
    never_name: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """One stored measurement of a person's face."""

    codes: I8x2  # regions x code length; meaningful only with the models that made them
    surface: bytes  # from `depthid.identity.surface_format.pack`; holds its own grid's size and spacing
    yaw: float
    pitch: float
    roll: float
    distance_m: float
    pixel_m: float
    sensor: str
    day: int = 0  # of its enrolment, as `date.toordinal`; 0 if unknown

    @property
    def key(self) -> tuple[int, int]:
        """A checksum of the surface, and the day. New models change neither."""
        return zlib.crc32(self.surface) >> 1, self.day


@dataclass(frozen=True, slots=True, eq=False)
class Person:
    """A member with their views."""

    member: Member
    views: tuple[View, ...]

    @property
    def thin(self) -> bool:
        """Whether the views are too few or too alike to say that a face is *not* this person's."""
        turn = max(np.ptp([view.yaw for view in self.views]), np.ptp([view.pitch for view in self.views]))
        return len(self.views) < _ENOUGH_VIEWS or bool(turn < _ENOUGH_TURN)


@dataclass(slots=True, eq=False)
class LearnedCodes:
    """A second set of codes for some members, by their place in the roster.

    A `Learner` assigns a new mapping while the roster is in use, so nobody in view loses their name to a swap.
    """

    by_place: Mapping[int, I8x3] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, eq=False)
class Roster:
    """Everyone's codes in one array: member `i` owns `codes[starts[i]:starts[i + 1]]`."""

    members: tuple[Member, ...]
    codes: I8x3  # views x regions x code length
    starts: I32x1
    adaptation: bytes | None = None  # the weighting and threshold from `depthid train --data`
    thin: frozenset[str] = frozenset()  # the ids of those whose enrolment is thin
    keys: I32x2 = field(default_factory=lambda: np.empty((0, 2), np.int32))  # each view's `key`, in the codes' order
    learned: LearnedCodes = field(default_factory=LearnedCodes)

    @classmethod
    def of(cls, people: Sequence[Person] = (), adaptation: bytes | None = None) -> "Roster":
        codes = np.array([view.codes for person in people for view in person.views], np.int8)
        starts = np.cumsum([0, *(len(person.views) for person in people)], dtype=np.int32)
        members = tuple(person.member for person in people)
        thin = frozenset(person.member.id for person in people if person.thin)
        keys = np.array([view.key for person in people for view in person.views], np.int32).reshape(-1, 2)
        return cls(members, codes.reshape(-1, REGIONS, CODE_LENGTH), starts, adaptation, thin, keys)
