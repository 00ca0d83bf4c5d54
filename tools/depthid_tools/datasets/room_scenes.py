"""Scripted scenes: people who come, meet and go, and rooms in which only pets, coats and doors move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.random import Generator

from depthid.kernels.arrays import F64x1
from depthid.sensors.frame import Frame
from depthid.vision.face import rotation_of
from depthid_tools.datasets.rooms.figure import HANGING, Figure, PosedFigure, Posture
from depthid_tools.datasets.rooms.furniture import DOOR_WIDTH_M, Pet, coat
from depthid_tools.datasets.rooms.room import MountedSensor, Room
from depthid_tools.datasets.rooms.solids import heading
from depthid_tools.datasets.rooms.stills import any_arm

FRAME_S = 0.2  # only the frames in which heads are sought are rendered
WAYS = ("left", "right", "near", "away")
_AISLE_M = 1.1  # to either side of the sensor's axis, free of furniture
_PERSONAL_M = 0.32  # between the middles of two bodies
_EMBRACING = np.array([[0.3, 0.3, -1], [-0.8, 0, -0.6]])


class Actor:
    """One person's part in a scene, as key frames that are added in order."""

    def __init__(self, figure: Figure, room: Room, rng: Generator, start: float) -> None:
        self.figure, self._room, self._rng = figure, room, rng
        self.came_from, self.went_to = (str(way) for way in rng.choice(WAYS, 2))
        self._speed, self._phase = rng.uniform(0.7, 1.4), rng.uniform(0, 7)
        self._arms = np.array([any_arm(rng), any_arm(rng)])
        outside, inside = self._way(self.came_from)
        self._keys = [np.array([start, *outside, _bearing(inside - outside), 0, 0])]  # time, x, z, heading, sit, hug
        self.walk(inside)

    @property
    def time(self) -> float:
        return float(self._keys[-1][0])

    @property
    def spot(self) -> F64x1:
        return self._keys[-1][1:3]

    def walk(self, to: F64x1) -> None:
        bearing = _bearing(to - self.spot)
        self.stay(0.3, bearing)
        self._add(float(np.linalg.norm(to - self.spot)) / self._speed + 0.1, to, bearing)

    def stay(self, seconds: float, facing: float | None = None, sitting: float = 0, hugging: float = 0) -> None:
        self._add(seconds, self.spot, self._keys[-1][3] if facing is None else facing, sitting, hugging)

    def wait_until(self, time: float) -> None:
        self.stay(max(time - self.time, 0.01))

    def show_face(self) -> None:
        self.walk(self._rng.uniform([-0.25, 0.95], [0.25, 1.2]))
        self.stay(0.4, _bearing(-self.spot))
        self.stay(0.8)

    def sit(self) -> None:
        self.stay(0.4, self._rng.uniform(0, 360))
        for seconds, sitting in ((0.9, 1), (self._rng.uniform(1, 2), 1), (0.9, 0)):
            self.stay(seconds, sitting=sitting)

    def hug(self, middle: F64x1, angles: F64x1) -> None:
        for seconds, angle in zip([0.8] + [0.5] * (len(angles) - 1), angles, strict=True):
            offset = _PERSONAL_M / 2 * np.array([np.cos(angle), np.sin(angle)])
            self._add(seconds, middle + offset, _bearing(-offset), hugging=1)

    def leave(self) -> None:
        outside, inside = self._way(self.went_to)
        self.walk(inside)
        self.walk(outside)

    def posture(self, time: float) -> Posture | None:
        """None before they come and after they have gone."""
        index = next((index for index, key in enumerate(self._keys) if key[0] > time), 0)
        if not index:
            return None
        before, after = self._keys[index - 1 : index + 1]
        rate = (after - before) / (after[0] - before[0])
        _, x, z, facing, sitting, hugging = (before + rate * (time - before[0])).tolist()
        walking, phase = min(1.0, float(np.hypot(*rate[1:3]))), time + self._phase
        gesture = (1 - walking) * max(0.0, np.sin(0.9 * phase))
        arms = HANGING + gesture * (self._arms - HANGING)
        arms += hugging * (_EMBRACING - arms)
        lean = 4 * walking + 80 * sitting * (1 - sitting), 2 * np.sin(phase)
        look = 15 * np.sin(1.3 * phase) + 30 * hugging, 7 * np.sin(0.7 * phase) - 3, 3 * np.sin(phase)
        return Posture(x, z, facing, sitting, walking * np.sin(5.5 * phase), lean, look, arms)

    def _add(self, seconds: float, spot: F64x1, facing: float, sitting: float = 0, hugging: float = 0) -> None:
        last = self._keys[-1][3]
        turned = last + (facing - last + 180) % 360 - 180
        self._keys.append(np.array([self.time + seconds, *spot, turned, sitting, hugging]))

    def _way(self, way: str) -> tuple[F64x1, F64x1]:
        """A spot out of view, and the one in the room to which it leads."""
        rng, room = self._rng, self._room
        if way == "away":
            x = room.door_x + DOOR_WIDTH_M / 2
            return np.array([x, room.length + 0.5]), np.array([x + rng.normal(0, 0.15), 3.0])
        if way == "near":
            x = rng.choice([-1, 1]) * rng.uniform(0.2, 0.35)
            return np.array([1.3 * x, 0.1]), np.array([x, 1.5])
        side, z = (-1 if way == "left" else 1), rng.uniform(1.3, 1.8)
        return np.array([side * (z + 0.4), z]), np.array([side * 0.3, z + rng.uniform(0, 0.4)])


@dataclass(frozen=True, eq=False)
class Scene:
    """A room, its sensor and its actors."""

    room: Room
    mounted: MountedSensor
    actors: Sequence[Actor]

    @classmethod
    def draw(cls, figures: Sequence[Figure], rng: Generator) -> "Scene":
        """Each shows their face. Then they cross, hug, sit or swap places, and leave one by one."""
        room = Room.draw(rng, clear_m=_AISLE_M, least_length_m=4.4)
        actors: list[Actor] = []
        start = 1.5
        for figure in figures:
            actors.append(actor := Actor(figure, room, rng, start))
            actor.show_face()
            start = actor.time - 1.5
            actor.walk(_any_spot(rng))
        for _ in range(2):
            if len(actors) > 1:
                one, other = rng.permutation(len(actors))[:2]
                _meet(actors[one], actors[other], rng)
            elif rng.random() < 0.5:
                actors[0].sit()
            else:
                actors[0].walk(_any_spot(rng))
        due = max(actor.time for actor in actors)
        for index in rng.permutation(len(actors)):
            actors[index].wait_until(due)
            actors[index].leave()
            due = actors[index].time - rng.uniform(0, 1.5)
        return cls(room, MountedSensor.draw(rng, rng.uniform(1.3, 1.7), rng.uniform(-2, 8)), actors)

    def frames(self, rng: Generator) -> Iterator[tuple[Frame, dict[int, PosedFigure]]]:
        """Each with the actors who are on the scene, by their index."""
        scenery = self.room.meshes(-90)
        for time in np.arange(0, max(actor.time for actor in self.actors) + 1, FRAME_S).tolist():
            postures = {n: posture for n, actor in enumerate(self.actors) if (posture := actor.posture(time))}
            posed = {n: self.actors[n].figure.posed(posture) for n, posture in _kept_apart(postures).items()}
            meshes = [*scenery, *(mesh for figure in posed.values() for mesh in figure.meshes)]
            yield self.mounted.capture(meshes, rng, time), posed


def without_people(rng: Generator, seconds: float) -> Iterator[Frame]:
    """A pet roams, sits and jumps on things, while the door and a hanging coat swing."""
    room, pet, cloth = Room.draw(rng, least_length_m=2.5), Pet.draw(rng), coat(rng)
    mounted = MountedSensor.draw(rng, height := rng.uniform(1, 2), 15 * (height - 1) + rng.uniform(0, 8))
    hook = rng.uniform([-0.8, -1.9, 1.5], [0.8, -1.5, room.length - 0.2])
    stops = round(seconds / 6) + 2
    path = rng.uniform([-0.9, 0, 0.9], [0.9, 0, room.length - 0.3], (stops, 3))
    path[:, 1] = -rng.choice([0, 0, 0.45, 0.75 * (pet.height_m < 0.35)], stops)
    doors = rng.uniform(-30, 100, stops)
    for time in np.arange(0, seconds, FRAME_S).tolist():
        stop, since = int(time // 6), time % 6
        way, share = path[stop + 1] - path[stop], min(since / 3, 1)
        animal = pet.posed(
            float(np.clip(since - 3.3, 0, 1)) * (stop % 2), np.sin(9 * time) * (share < 1), 40 * np.sin(time)
        )
        meshes = room.meshes(doors[stop] + share * (doors[stop + 1] - doors[stop]))
        meshes.append(animal.moved(heading(_bearing(way[::2])), path[stop] + share * way))
        meshes.append(cloth.moved(rotation_of(40 * np.sin(0.3 * time), 0, 4 * np.sin(3 * time)), hook))
        yield mounted.capture(meshes, rng, time)


def _meet(one: Actor, other: Actor, rng: Generator) -> None:
    _together(one, other)
    act, here, there = rng.choice(["cross", "hug", "sit", "swap"]), one.spot, other.spot
    if act == "hug":
        middle, line = (here + there) / 2, (here - there) / np.linalg.norm(here - there)
        one.walk(middle + 0.3 * line)
        other.walk(middle - 0.3 * line)
        _together(one, other)
        angles = np.arctan2(line[1], line[0]) + np.linspace(0, rng.choice([0, np.pi]), 4)
        one.hug(middle, angles)
        other.hug(middle, angles + np.pi)
        one.walk(_any_spot(rng))
        other.walk(_any_spot(rng))
    elif act == "cross":
        one.walk(there * [1, 0] + here * [0, 1])
        other.walk(here * [1, 0] + there * [0, 1])
    elif act == "swap":
        one.walk(there)
        other.walk(here)
    else:
        one.sit()
        other.walk(here + [0.5, 0.1])


def _together(one: Actor, other: Actor) -> None:
    time = max(one.time, other.time)
    one.wait_until(time)
    other.wait_until(time)


def _kept_apart(postures: dict[int, Posture]) -> dict[int, Posture]:
    """People step round one another."""
    spots = {n: np.array([posture.x, posture.z]) for n, posture in postures.items()}
    for one, other in combinations(spots.values(), 2):
        gap = float(np.linalg.norm(one - other)) + 1e-9
        push = (one - other) / gap * max(_PERSONAL_M - gap, 0) / 2
        one += push
        other -= push
    return {n: replace(posture, x=spots[n][0], z=spots[n][1]) for n, posture in postures.items()}


def _any_spot(rng: Generator) -> F64x1:
    z = rng.uniform(1.7, 3.6)
    return np.array([rng.uniform(-1, 1) * min(0.35 * z, _AISLE_M - 0.3), z])


def _bearing(way: F64x1) -> float:
    """The heading of someone who looks along `way`, given as x and z."""
    return float(np.degrees(np.arctan2(way[0], -way[1])))
