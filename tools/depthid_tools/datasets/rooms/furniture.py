"""What stands in a home and is no person. Each thing rests on the origin, with its front towards -z."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from depthid.vision.face import rotation_of
from depthid_tools.datasets.rooms.solids import blob, box, heading, panel, rods, turned
from depthid_tools.datasets.simulator.mesh import Material, Mesh, joined

DOOR_WIDTH_M, DOOR_HEIGHT_M, CEILING_M = 0.9, 2.05, 2.6


def coat(rng: Generator) -> Mesh:
    """Hanging from the origin, by its collar or its hood, or on a hanger."""
    uniform = rng.uniform
    width, length = uniform(0.14, 0.26), uniform(0.65, 1.15)
    hood = uniform(0.12, 0.25) * (rng.random() < 0.4)
    drop = uniform(0.05, 0.1) if rng.random() < 0.4 and not hood else uniform(0.15, 0.35)
    profile = [(0, 0.01), (0.02 + hood / 2, 0.04 + hood / 5), (0.04 + hood, 0.06 + hood / 6), (hood + drop, width)]
    cloth = turned([*profile, (0.6 * length + hood, 1.1 * width), (length + hood, width)], uniform(0.3, 0.6))
    cloth.vertices[:] += rng.normal(0, 0.012, cloth.vertices.shape)
    tops = np.array([[-width, hood + drop + 0.04, 0], [width, hood + drop + 0.04, 0]])
    return joined([cloth, rods(tops, tops + rng.normal([0, 0.55, 0], 0.03, (2, 3)), [0.045, 0.045])])


def coat_stand(rng: Generator) -> Mesh:
    height = rng.uniform(1.55, 1.9)
    parts = [rods([[0, 0, 0]], [[0, -height, 0]], [0.02])]
    for angle in rng.uniform(0, 360, rng.integers(1, 5)):
        parts.append(coat(rng).moved(np.eye(3), [0, rng.uniform(0.05, 0.3) - height, -0.1]).moved(heading(angle), 0))
    if rng.random() < 0.3:
        hat = turned([(-0.11, 0), (-0.1, 0.08), (0, 0.095), (0.01, 0.16)])
        parts.append(hat.moved(rotation_of(*rng.normal(0, 20, 3)), [0, -height, 0]))
    return joined(parts)


def chair(rng: Generator) -> Mesh:
    width, back = rng.uniform(0.19, 0.3), rng.uniform(0.15, 0.36)
    feet = np.array([[x, 0, z] for x in (-0.2, 0.2) for z in (-0.2, 0.2)])
    top = -rng.uniform(0.45, 0.6) - 2 * back
    parts = [blob([0, -0.42, 0], [width, 0.05, 0.24], 0.4), rods(feet, feet - [0, 0.4, 0], [0.02] * 4)]
    parts.append(blob([0, top + back, 0.22], [width, back, rng.uniform(0.025, 0.07)], rng.uniform(0.2, 0.9)))
    parts.append(rods([[0, -0.4, 0.24]], [[0, top, 0.24]], [0.025]))
    if rng.random() < 0.4:  # a headrest
        radii = [rng.uniform(0.1, 0.17), rng.uniform(0.06, 0.1), 0.04]
        parts.append(blob([0, top - rng.uniform(0.06, 0.13), 0.2], radii, rng.uniform(0.3, 0.9)))
    elif rng.random() < 0.3:
        parts.append(coat(rng).moved(np.eye(3), [0, top - 0.05, 0.22]))
    return joined(parts)


def sofa(rng: Generator) -> Mesh:
    half = rng.uniform(0.4, 1)
    parts = [blob([0, -0.22, 0], [half, 0.22, 0.42], 0.25), blob([0, -0.5, 0.36], [half, 0.42, 0.12], 0.3)]
    for x in rng.uniform(-half, half, rng.integers(4)):
        cushion = blob([0, 0, 0], rng.uniform([0.13, 0.13, 0.05], [0.25, 0.25, 0.1]), rng.uniform(0.4, 1))
        parts.append(cushion.moved(rotation_of(*rng.normal(0, 25, 3)), [x, -rng.uniform(0.6, 0.95), 0.2]))
    return joined(parts)


def lamp(rng: Generator) -> Mesh:
    top, radius, tall = -rng.uniform(1, 1.9), rng.uniform(0.08, 0.22), rng.uniform(0.15, 0.3)
    shade = turned([(top, radius * rng.uniform(0.4, 1)), (top + tall, radius)])
    globe = blob([0, top + radius / 2, 0], [radius] * 3)
    return joined(
        [shade if rng.random() < 0.6 else globe, rods([[0, 0, 0]], [[0, top, 0]], [rng.uniform(0.004, 0.03)])]
    )


def plant(rng: Generator) -> Mesh:
    height, spread, count = rng.uniform(0.6, 1.6), rng.uniform(0.06, 0.25), rng.integers(8, 40)
    leaves = rng.normal([0, -height, 0], [spread, 1.5 * spread, spread], (count, 3))
    crown = rods(leaves, leaves + rng.normal(0, 0.08, (count, 3)), rng.uniform(0.015, 0.06, count))
    return joined([crown, turned([(-0.35, 0.18), (0, 0.13)]), rods([[0, 0, 0]], [[0, -height, 0]], [0.02])])


def pile(rng: Generator) -> Mesh:
    """Boxes, tins, bottles, bowls and bags, one on another."""
    parts, top = [], 0.0
    for level in range(rng.integers(1, 4)):
        radii = rng.uniform(0.025, [0.2, 0.16, 0.14] if level == 0 else [0.12, 0.14, 0.1])
        kind, (width, half, _) = rng.random(), radii
        if kind < 0.45:
            thing = box([0, -half, 0], radii)
        elif kind < 0.85:
            widths = min(width, 0.12) * (np.ones(4) if kind < 0.7 else rng.uniform(0.3, 1.2, 4))
            thing = turned([*zip(np.linspace(0, -2 * half, 4), widths, strict=True), (-2 * half, 0)])
        else:
            thing = blob([0, -half, 0], radii, rng.uniform(0.3, 1))
        parts.append(thing.moved(heading(rng.uniform(0, 360)), [rng.normal(0, 0.02), top, rng.normal(0, 0.03)]))
        top -= 2 * half
    return joined(parts)


def table(rng: Generator) -> Mesh:
    """Or a cupboard, with things on it."""
    half, height = rng.uniform(0.25, 0.8), rng.uniform(0.6, 1.3)
    thick = rng.choice([0.02, height / 2])
    feet = np.array([[x, 0, z] for x in (-half, half) for z in (-0.25, 0.25)])
    parts = [box([0, thick - height, 0], [half, thick, 0.3]), rods(feet, feet - [0, height - 0.03, 0], [0.025] * 4)]
    spots = rng.uniform([-half, -0.2], [half, 0.2], (rng.integers(5), 2))
    return joined([*parts, *(pile(rng).moved(np.eye(3), [x, -height, z]) for x, z in spots)])


def shelves(rng: Generator) -> Mesh:
    """Or stairs."""
    half, rise, run = rng.uniform(0.2, 0.5), rng.uniform(0.18, 0.4), rng.choice([0, 0.2])
    levels = range(1, rng.integers(3, 7))
    parts = [box([0, -rise * n, run * n], [half, 0.015, 0.15]) for n in levels]
    parts += [box([x, -rise * len(levels) / 2, 0], [0.02, rise * len(levels) / 2, 0.15]) for x in (-half, half)]
    return joined(
        [*parts, *(pile(rng).moved(np.eye(3), [rng.uniform(-half, half), -rise * n, 0]) for n in levels[::2])]
    )


FURNITURE: tuple[Callable[[Generator], Mesh], ...] = (
    coat_stand,
    chair,
    chair,
    sofa,
    lamp,
    plant,
    table,
    table,
    shelves,
)


@dataclass(frozen=True)
class Pet:
    """A cat or a dog."""

    height_m: float  # of its back
    girth: float
    muzzle: float

    @classmethod
    def draw(cls, rng: Generator) -> "Pet":
        return cls(rng.uniform(0.2, 0.7), rng.uniform(0.2, 0.3), rng.uniform(0.3, 1.2))

    def posed(self, sitting: float, stride: float, look: float) -> Mesh:
        h = self.height_m
        chest, rump = (
            np.array([0, -0.8 * h, -0.4 * h]),
            np.array([0, (0.55 * sitting - 0.8) * h, (0.5 - 0.4 * sitting) * h]),
        )
        head, skull = chest + h * np.array([0, -0.45, -0.25 + 0.15 * sitting]), 0.025 + 0.1 * h
        turn = heading(look)
        bones = [(chest, rump, self.girth * h), (chest, head, 0.8 * skull), (head, head, skull)]
        bones.append((head, head + turn @ [0, 0.02, -1.5 * self.muzzle * skull], skull / 2))
        bones.append((rump, rump + h * np.array([0.2 * stride, -0.4, 0.4]), 0.02))
        for side in (-1, 1):
            bones.append((head, head + turn @ [0.8 * side * skull, -1.2 * skull, 0], skull / 3))
            for joint, swing in ((chest, side), (rump, -side)):
                top = joint + [0.13 * side * h, 0, 0]
                bones.append((top, top * [1, 0, 1] + [0, 0, 0.25 * h * swing * stride], 0.07 * h))
        return rods(*zip(*bones, strict=True)).made_of(Material.HAIR if self.muzzle < 0.5 else Material.PLAIN)


def door_leaf(rng: Generator) -> Mesh:
    """Hinged at the origin and shut along +x, at times with a coat on it."""
    leaf = box([DOOR_WIDTH_M / 2, -DOOR_HEIGHT_M / 2, 0], [DOOR_WIDTH_M / 2, DOOR_HEIGHT_M / 2, 0.02])
    return joined([leaf, coat(rng).moved(np.eye(3), [0.45, -1.8, -0.1])]) if rng.random() < 0.4 else leaf


def walls(half_width: float, length: float, door_x: float) -> Mesh:
    """With floor and ceiling, and a doorway in the far wall whose left side is at `door_x`."""
    up, deep, right = [0, -CEILING_M, 0], [0, 0, length], door_x + DOOR_WIDTH_M
    parts = [panel([-half_width, y, -0.5], [2 * half_width, 0, 0], [0, 0, 7], 16) for y in (0, -CEILING_M)]
    parts += [panel([x, 0, 0], up, deep, 10) for x in (-half_width, half_width)]
    parts.append(panel([-half_width, 0, length], [door_x + half_width, 0, 0], up))
    parts.append(panel([right, 0, length], [half_width - right, 0, 0], up))
    parts.append(panel([door_x, -DOOR_HEIGHT_M, length], [DOOR_WIDTH_M, 0, 0], [0, DOOR_HEIGHT_M - CEILING_M, 0]))
    return joined([*parts, panel([-4, 0, length + 1.5], [8, 0, 0], up)])
