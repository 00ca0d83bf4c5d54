"""Single frames of rooms, with people in every posture and without, to train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from depthid.kernels.arrays import F64x1
from depthid.vision.coarse_depth import CoarseDepth, Point
from depthid_tools.datasets.rooms.figure import HANGING, Figure, Posture
from depthid_tools.datasets.rooms.furniture import Pet, chair, coat, pile, sofa
from depthid_tools.datasets.rooms.room import MountedSensor, Room
from depthid_tools.datasets.rooms.solids import box, heading, panel
from depthid_tools.datasets.simulator.head_model import HeadModel
from depthid_tools.datasets.simulator.mesh import Mesh

_STILLS, _FIGURES = 8, 50  # of each room, and the people who appear in a batch
_CLEARANCE_M = 0.45  # between a person and the middle of a piece of furniture


@dataclass(frozen=True, eq=False)
class Still:
    """One frame, and the truth about the heads in it."""

    depth: CoarseDepth
    heads: list[Point]
    turns: list[float]  # degrees between where each looks and the sensor
    builds: list[F64x1]


def still_batch(model: HeadModel, rng: Generator, rooms: int, _code: str) -> list[Still]:
    """In half precision, to keep many. `_code` only keys a cache."""
    figures = [Figure.draw(model, rng) for _ in range(_FIGURES)]
    stills = []
    for _ in range(rooms):
        room = Room.draw(rng)
        for still in (*(room_still(room, figures, rng) for _ in range(_STILLS)), tabletop_still(rng)):
            stills.append(replace(still, depth=replace(still.depth, metres=still.depth.metres.astype(np.float16))))
    return stills


def room_still(room: Room, figures: Sequence[Figure], rng: Generator) -> Still:
    meshes, people, builds = room.meshes(rng.uniform(-100, 100)), [], []
    x = z = 0.0
    for number in range(rng.choice([0, 1, 2, 3, 3, 4, 4, 5])):
        if number and rng.random() < 0.25:  # partly behind the last
            further = min(z + rng.uniform(0.3, 2), room.length - 0.15)
            x, z = (x + rng.normal(0, 0.2)) * further / z, further
        elif number and rng.random() < 0.35:
            angle, gap = rng.uniform(0, 2 * np.pi), rng.uniform(0.3, 0.7)
            x, z = x + gap * np.cos(angle), float(np.clip(z + gap * np.sin(angle), 0.6, room.length - 0.15))
        else:
            z = rng.uniform(0.6, 1.5) if rng.random() < 0.25 else rng.uniform(1, min(4.7, room.length - 0.15))
            x = float(np.clip(rng.uniform(-0.58, 0.58) * z, 0.25 - room.half_width, room.half_width - 0.25))
        if np.hypot(*(room.spots - [x, z]).T).min() < _CLEARANCE_M:
            continue
        posture = _any_posture(x, z, rng)
        figure = figures[int(rng.integers(len(figures)))]
        people.append(figure.posed(posture))
        builds.append(figure.build)
        meshes += people[-1].meshes
        if posture.sitting == 1 and rng.random() < 0.7:
            meshes.append((chair if rng.random() < 0.6 else sofa)(rng).moved(heading(posture.heading), [x, 0, z]))
    for _ in range(rng.integers(1, 5) if len(people) < 3 else 0):
        meshes += _any_pet(room, rng)
    for _ in range(rng.choice([0, 0, 1, 2])):
        meshes.append(coat(rng).moved(heading(rng.normal(0, 40)), rng.uniform([-1, -1.9, 1], [1, -1.3, room.length])))
    height = rng.uniform(0.7, 2.3)
    aim = min((person.head for person in people), key=lambda head: head[2], default=np.array([0, -1.1, 2.5]))
    tilt = np.clip(np.degrees(np.arctan2(height + aim[1], aim[2])) + rng.normal(5, 8), -25, 40)
    mounted = MountedSensor.draw(rng, height, tilt)
    heads = [mounted.head_position(person.head) for person in people]
    turns = [mounted.turn(person.head, person.rotation) for person in people]
    return Still(CoarseDepth.of(mounted.capture(meshes, rng)), heads, turns, builds)


def tabletop_still(rng: Generator) -> Still:
    """Things on a table near the sensor, where they are as large in the image as heads are."""
    distance, height = rng.uniform(0.6, 1.4), rng.uniform(0.1, 0.9)
    meshes = [panel([-0.7, 0, 0.2], [1.4, 0, 0], [0, 0, distance + rng.uniform(0.1, 0.8)], 8)]
    for x, z in rng.normal([0, distance], [0.22, 0.15], (rng.integers(2, 10), 2)):
        meshes.append(pile(rng).moved(np.eye(3), [x, 0, z]))
    mounted = MountedSensor.draw(rng, height, np.degrees(np.arctan2(height - 0.15, distance)))
    return Still(CoarseDepth.of(mounted.capture(meshes, rng)), [], [], [])


def any_arm(rng: Generator) -> np.ndarray:
    """Mostly hanging; else pointing anywhere, or with the hand before the face."""
    kind = rng.random()
    if kind < 0.6:
        return rng.normal(HANGING, [[0.12], [0.4]])
    if kind < 0.85:
        return rng.normal([[0.4, 0.3, -0.4], [-0.2, -0.3, -0.4]], 0.6)
    return rng.normal([[0, 0.2, -1], [-0.6, -0.9, 0.2]], 0.25)


def _any_posture(x: float, z: float, rng: Generator) -> Posture:
    sitting = rng.choice([0, 1, rng.random()], p=[0.62, 0.3, 0.08])
    facing = rng.normal(0, 25) if rng.random() < 0.3 else rng.uniform(0, 360)
    loose = rng.choice([1, 2.2], p=[0.7, 0.3])
    lean = rng.normal(4, 7 * loose), rng.normal(0, 4 * loose)
    look = rng.normal(0, 22), rng.normal(-3, 10 * loose), rng.normal(0, 5 * loose)
    arms = np.array([any_arm(rng), any_arm(rng)])
    return Posture(x, z, facing, sitting, rng.uniform(-1, 1) * (sitting == 0), lean, look, arms)


def _any_pet(room: Room, rng: Generator) -> list[Mesh]:
    """On the floor, or on a piece of furniture."""
    z, perch = rng.uniform(0.8, room.length - 0.3), rng.choice([0.01, rng.uniform(0.3, 0.9)])
    x = rng.uniform(-0.45, 0.45) * z
    pet = Pet.draw(rng).posed(rng.choice([0, 1, rng.random()]), rng.uniform(-1, 1), rng.normal(0, 35))
    stand = [box([x, -perch / 2, z], [0.35, perch / 2, 0.3])] if rng.random() < 0.6 else []  # else it is jumping
    return [pet.moved(heading(rng.uniform(0, 360)), [x, -perch, z]), *stand]
