"""Rooms, and things that are not faces."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from depthid.kernels.arrays import F64x1
from depthid.vision.face import Pose, rotation_of
from depthid_tools.datasets.simulator.appearance import hand
from depthid_tools.datasets.simulator.mesh import Mesh, capsule, sheet, superellipsoid

DECOYS = ("flat board", "curved board", "ball", "hand", "cloth", "lumps")


def room(rng: Generator, beyond: float, clutter: int = 6) -> list[Mesh]:
    """A wall and clutter, all further away than `beyond`."""
    wall = beyond + rng.uniform(0.25, 2.5)
    meshes = [_board(4.0, 4.0, 0.0).moved(rotation_of(*rng.normal(0, 6, 3)), [0, 0, wall + 0.3])]
    for _ in range(clutter):
        z = rng.uniform(beyond + 0.2, wall + 0.2)
        meshes.append(clutter_object(rng, np.array([rng.uniform(-0.55, 0.55) * z, rng.uniform(-0.3, 0.45) * z, z])))
    return meshes


def tabletop(rng: Generator) -> list[Mesh]:
    """Things heaped on a table, seen from above."""
    centre, tilt = np.array([0, 0.05, rng.uniform(0.7, 1.4)]), rotation_of(0, rng.uniform(-65, -20), 0)
    spots = [centre + tilt @ [*rng.uniform(-0.35, 0.35, 2), -rng.uniform(0, 0.1)] for _ in range(rng.integers(5, 25))]
    return [_board(0.7, 0.6, 0.0).moved(tilt, centre), *(clutter_object(rng, spot) for spot in spots)]


def clutter_object(rng: Generator, place: F64x1) -> Mesh:
    """A box, a tin, a cushion or anything between."""
    radii = np.exp(rng.uniform(np.log(0.02), np.log(0.16), 3))
    if rng.random() < 0.25:
        solid = capsule([0, -radii[0], 0], [0, radii[0], 0], radii[1] / 2, 16)
    else:
        solid = superellipsoid([0, 0, 0], radii, rng.choice([0.1, 0.1, 0.5, 1.0]))
    return solid.moved(Rotation.random(rng=rng).as_matrix(), place)


def decoy(rng: Generator, kind: str) -> Mesh:
    """Something about as large as a face, with its front at the origin, to hold up to the sensor."""
    if kind == "hand":
        return hand(rng).moved(rotation_of(rng.choice([0, 180]), 0, 0), 0)
    if kind == "ball":
        radius = rng.uniform(0.06, 0.13)
        return superellipsoid([0, 0, radius], radius * rng.uniform(0.85, 1.15, 3), detail=48)
    if kind.endswith("board"):
        return _board(rng.uniform(0.07, 0.15), rng.uniform(0.1, 0.2), rng.uniform(3, 8) * (kind == "curved board"))
    base = _board(0.2, 0.2, rng.uniform(0, 3)) if kind == "cloth" else decoy(rng, "ball")
    grain = rng.uniform(1.2, 4.5, 2)
    bumps = ndimage.gaussian_filter(rng.standard_normal((48, 49)), grain, mode="wrap").ravel()
    base.vertices[:, 2] += rng.uniform(0.003, 0.012) * bumps / bumps.std()
    return base


def hand_before(pose: Pose, rng: Generator, offset: F64x1 | None = None) -> Mesh:
    """A hand in front of a face, covering a part of it unless `offset`, in the face's frame, says where."""
    if offset is None:
        angle = rng.uniform(0, 2 * np.pi)
        offset = np.array([0.085 * np.cos(angle), 0.05 + 0.075 * np.sin(angle), -rng.uniform(0.0, 0.12)])
    turn = rotation_of(rng.normal(0, 20), rng.normal(0, 15), rng.normal(0, 30))
    return hand(rng).moved(pose.rotation @ turn, pose.nose + pose.rotation @ offset)


def _board(half_width: float, half_height: float, curvature: float) -> Mesh:
    x, y = np.meshgrid(np.linspace(-half_width, half_width, 49), np.linspace(-half_height, half_height, 48))
    return sheet(np.stack([x, y, curvature * x**2], -1))
