"""A whole person of few triangles, who can walk, sit, lean and move their arms."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from depthid.kernels.arrays import F64x1, F64x2, I32x2
from depthid.vision.face import rotation_of
from depthid_tools.datasets.rooms.solids import blob, heading, rods, turned
from depthid_tools.datasets.simulator.anatomy import Anatomy
from depthid_tools.datasets.simulator.appearance import Appearance
from depthid_tools.datasets.simulator.body import NECK
from depthid_tools.datasets.simulator.head_model import SKIN_VERTICES, HeadModel
from depthid_tools.datasets.simulator.mesh import Mesh, joined

HEAD_MIDDLE = np.array([0, -0.02, 0.11])  # in the face's frame
SEAT_M = 0.5
_CELL_M = 0.014  # the head's vertices are merged within cells of this size
_SIDES = np.array([[-1.0, 1, 1], [1, 1, 1]])
HANGING = np.array([[0.12, 1, 0], [0, 1, -0.25]])  # the right upper arm and forearm; the left are mirrored


@dataclass(frozen=True, eq=False)
class Posture:
    """Where a figure is and what it does. Angles are degrees; at heading 0 it faces the sensor's wall."""

    x: float
    z: float
    heading: float = 0.0
    sitting: float = 0.0  # from 0 to 1
    stride: float = 0.0  # from -1 to 1
    lean: tuple[float, float] = (0.0, 0.0)  # forwards and sideways
    look: tuple[float, float, float] = (0.0, 0.0, 0.0)  # the head's yaw, pitch and roll on the trunk
    arms: np.ndarray = field(default_factory=lambda: np.array([HANGING, HANGING]))


@dataclass(frozen=True, eq=False)
class PosedFigure:
    """A figure in one frame, in room coordinates."""

    meshes: list[Mesh]
    head: F64x1  # its middle
    rotation: F64x2  # of the face's frame


@dataclass(frozen=True, eq=False)
class Figure:
    """One simulated person's head, trunk and build."""

    head: Mesh  # about the neck's pivot
    trunk: Mesh  # about the middle of the hips
    size: float  # of the body; 1 is 1.75 m tall
    shoulder_m: float  # half the width
    neck_m: float  # the pivot's height above the hips
    limb_m: float

    @classmethod
    def draw(cls, model: HeadModel, rng: Generator) -> "Figure":
        uniform = rng.uniform
        size = uniform(0.62, 0.85) if rng.random() < 0.15 else uniform(0.88, 1.1)
        shoulder, padded = size * uniform(0.16, 0.24), uniform(0.9, 1.25)
        top, slope, neck = -0.57 * size, uniform(0.03, 0.1) * size, uniform(0.045, 0.085)
        waist, hem = shoulder * uniform(0.72, 1), rng.choice([0.1, 0.1, 0.45]) * size
        profile = [(top - 0.04, 0), (top, neck * 1.3), (top + 0.6 * slope, 0.75 * shoulder)]
        profile += [(top + slope + 0.04, shoulder), (0.62 * top, 0.93 * shoulder), (0.25 * top, waist)]
        trunk = turned([*profile, (0.03, 0.9 * shoulder), (hem, 0.9 * shoulder), (hem, 0)], uniform(0.5, 0.8))
        trunk.vertices[:] += rng.normal(0, 0.004, trunk.vertices.shape)
        parts = [trunk, rods([[0, top + 0.03, 0.01]], [[0, top - 0.06, 0]], [neck])]
        if rng.random() < 0.1:
            parts.append(blob([0, 0.6 * top, 0.18 * size], size * np.array([0.15, 0.22, 0.1]), 0.6))  # a rucksack
        if rng.random() < 0.15:
            parts.append(blob([0, top, 0.06], [0.11, 0.06, 0.1]))  # a lowered hood, or a scarf
        head = _head(model, rng).moved((0.65 + 0.35 * size) * np.eye(3), 0)
        return cls(head, joined(parts), size, shoulder, uniform(0.025, 0.08) - top, 0.046 * size * padded)

    @property
    def build(self) -> F64x1:
        """The widths of shoulders and head, the depths of trunk and head, and the heights of body and head."""
        head, trunk = np.ptp(self.head.vertices, axis=0), np.ptp(self.trunk.vertices, axis=0)
        return np.array([self.shoulder_m, head[0], trunk[2], head[2], self.size, -self.head.vertices[:, 1].min()])

    def posed(self, posture: Posture) -> PosedFigure:
        size, body = self.size, heading(posture.heading)
        hips = np.array([posture.x, -(0.95 * size * (1 - posture.sitting) + SEAT_M * posture.sitting), posture.z])
        trunk = body @ rotation_of(0, -posture.lean[0], posture.lean[1])
        rotation = trunk @ rotation_of(*posture.look)
        pivot = hips + trunk @ [0, -self.neck_m, -0.015]

        swing = posture.stride * np.array([[0, 0, 0.35], [0, 0, -0.35]])
        arms = posture.arms * _SIDES[:, None] + swing[:, None]
        arms = size * arms / np.linalg.norm(arms, axis=2, keepdims=True) @ trunk.T
        shoulders = hips + _SIDES * [self.shoulder_m - 0.02, -0.45 * size, 0] @ trunk.T
        elbows = shoulders + 0.29 * arms[:, 0]
        wrists = elbows + 0.27 * arms[:, 1]
        joints = hips + _SIDES * [0.09 * size, 0.03, 0] @ body.T
        bend = posture.sitting * np.pi / 2
        knees = joints + 0.44 * size * (np.array([0, np.cos(bend), -np.sin(bend)]) - swing) @ body.T
        feet = knees + 0.44 * size * (np.array([0, 1, 0]) - 0.6 * swing) @ body.T
        starts, ends = [shoulders, elbows, wrists, joints, knees], [elbows, wrists, wrists + 0.1 * arms[:, 1], knees]
        radii = np.repeat(self.limb_m * np.array([1.05, 0.8, 0.85, 1.65, 1.2]), 2)
        limbs = rods(np.concatenate(starts), np.concatenate([*ends, feet]), radii)
        meshes = [self.head.moved(rotation, pivot), self.trunk.moved(trunk, hips), limbs]
        return PosedFigure(meshes, pivot + rotation @ (HEAD_MIDDLE - NECK), rotation)


def _head(model: HeadModel, rng: Generator) -> Mesh:
    anatomy = Anatomy.draw(rng)
    head, worn = replace(Appearance.draw(rng), glasses=False).meshes(model, anatomy.vertices(model))
    kept, triangles = _simplified(model)
    parts = [Mesh(head.vertices[kept], triangles, head.materials[kept]), *worn]
    wears = rng.random()
    if wears < 0.12:  # a cap, or a hat with a brim
        peak = ([0, -0.075, 0.02], [0.08, 0.012, 0.09]) if wears < 0.08 else ([0, -0.08, 0.11], [0.15, 0.012, 0.17])
        parts += [blob([0, -0.09, 0.12], [0.092, rng.uniform(0.06, 0.1), 0.11]), blob(*peak)]
    elif wears < 0.2:  # a hood, or a lot of hair
        parts.append(blob([0, -0.02, 0.15], rng.uniform(0.95, 1.15) * np.array([0.105, 0.14, 0.115])))
    elif wears < 0.27:  # a bun
        parts.append(blob([0, rng.uniform(-0.15, -0.02), 0.22], [0.045, 0.045, 0.05]))
    if rng.random() < 0.2:  # a mask
        parts.append(blob([0, 0.025, 0.05], [0.072, rng.uniform(0.055, 0.075), 0.058], rng.uniform(0.7, 1)))
    return joined(parts).moved(np.eye(3), -NECK)


@lru_cache(maxsize=1)
def _simplified(model: HeadModel) -> tuple[np.ndarray, I32x2]:
    """One vertex for each cell, and the triangles between them, down to the neck."""
    _, kept, cell = np.unique(np.floor(model.mean / _CELL_M), axis=0, return_index=True, return_inverse=True)
    skin = (model.triangles < SKIN_VERTICES).all(1) & (model.mean[model.triangles, 1] < 0.125).all(1)
    triangles = np.unique(np.sort(cell.ravel()[model.triangles[skin]], axis=1), axis=0)
    return kept, triangles[(np.diff(triangles, axis=1) > 0).all(1)].astype(np.int32)
