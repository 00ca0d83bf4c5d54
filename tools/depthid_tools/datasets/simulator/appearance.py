"""What the head model lacks and people change: hair, beard, glasses, headscarf and clothes."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from depthid.kernels.arrays import F32x1, F32x2
from depthid_tools.datasets.simulator.head_model import EYE_VERTICES, SKIN_VERTICES, HeadModel
from depthid_tools.datasets.simulator.mesh import Material, Mesh, capsule, joined, sheet, superellipsoid

_SKULL_CENTRE = np.array([0, -0.035, 0.125], np.float32)
_EYES_Y = -0.031


@dataclass(frozen=True)
class Appearance:
    """One simulated person's hair, beard, glasses, and what they wear on their head."""

    hair_seed: int = 0
    hair_m: float = 0.015  # thickness
    hairline_y: float = -0.105  # in the face's frame; the brows are at -0.055
    hair_length_m: float = 0.0  # below the ears
    beard_m: float = 0.0
    glasses: bool = False
    headscarf: bool = False
    cap: bool = False
    mask: bool = False
    hair_opening_m: float = 0.0  # if set, hair lies over the cheeks and leaves this much bare on each side of the nose

    @classmethod
    def draw(cls, rng: Generator) -> "Appearance":
        return cls(
            hair_seed=int(rng.integers(1 << 31)),
            hair_m=0.0 if rng.random() < 0.08 else rng.uniform(0.005, 0.035),
            hairline_y=rng.uniform(-0.085, -0.05) if rng.random() < 0.3 else rng.uniform(-0.125, -0.09),
            hair_length_m=rng.uniform(0.04, 0.28) if rng.random() < 0.35 else 0.0,
            beard_m=rng.uniform(0.002, 0.016) if rng.random() < 0.15 else 0.0,
            glasses=rng.random() < 0.2,
            headscarf=rng.random() < 0.06,
        )

    def meshes(self, model: HeadModel, bare: F32x2) -> tuple[Mesh, list[Mesh]]:
        """The head with hair and beard grown on it, and the things that move with it."""
        rng = np.random.default_rng(self.hair_seed)
        x, y, z = model.mean.T
        skin = np.arange(len(bare)) < SKIN_VERTICES
        if self.headscarf:
            outside = np.hypot(x / rng.uniform(0.058, 0.07), (y + 0.002) / rng.uniform(0.078, 0.092))
            scalp = np.maximum(_ramp(outside, 1, 1.06), _ramp(z, 0.085, 0.095)) * skin
            thickness = 0.008 + 0.012 * _ramp(z, 0.06, 0.12) + 0.002 * _ripples(model.mean, rng, 0.05)
        else:
            parting = (
                rng.normal(0, 0.25) * x
                + rng.uniform(0, 12) * x**2 * (self.hair_length_m > 0)
                + 0.004 * _ripples(model.mean * np.array([1, 0.2, 0.2], np.float32), rng, 0.03)
            )
            edge = self.hairline_y + parting + 0.065 * _ramp(z, 0.06, 0.11) + 0.08 * _ramp(z, 0.14, 0.18)
            scalp = _ramp(edge - y, 0, 0.004) * skin * (self.hair_m > 0)
            thickness = (0.003 + self.hair_m * _ramp(edge - y, 0, 0.04)) * (1 + 0.25 * _ripples(model.mean, rng, 0.04))
        lips = np.hypot(x / 0.028, (y - 0.039) / 0.010)
        cheek_line = 0.016 + 0.006 * _ramp(np.abs(x), 0.015, 0.03) - 0.03 * _ramp(np.abs(x), 0.045, 0.075)
        beard = _ramp(y - cheek_line, 0, 0.012) * _ramp(lips, 1, 1.5) * _ramp(-y, -0.115, -0.1)
        beard = beard * _ramp(-z, -0.11, -0.09) * skin * self.beard_m * (0.35 + 0.65 * _ramp(y, 0.035, 0.075))
        growth = scalp * thickness + beard * (1 + 0.2 * _ripples(model.mean, rng, 0.025))
        materials = np.zeros(len(bare), np.uint8)
        materials[EYE_VERTICES] = Material.EYE
        materials[((scalp > 0.5) & (not self.headscarf)) | (beard > 0.008)] = Material.HAIR
        head = Mesh((bare + growth[:, None] * _outwards(model)).astype(np.float32), model.triangles, materials)

        extras = [_glasses(bare, rng)] if self.glasses else []
        width = float(np.abs(bare[(y < -0.04) & skin, 0]).max())
        if self.headscarf:
            extras.append(_curtain(width + 0.008, 0.2, rng))
        elif self.hair_length_m and self.hair_m:
            extras.append(_curtain(width + 0.005 + self.hair_m, self.hair_length_m, rng).made_of(Material.HAIR))
        if self.hair_opening_m:
            extras += [_side_hair(side * self.hair_opening_m * rng.uniform(0.9, 1.15), rng) for side in (-1, 1)]
        if self.cap:
            extras.append(_cap(width + self.hair_m / 2, rng))
        if self.mask:
            extras.append(_mask(rng))
        return head, extras


def torso(rng: Generator, size: float) -> Mesh:
    """Upright below a face that looks straight ahead, with folds in its clothes."""
    half_width, half_depth = rng.uniform(0.16, 0.22), rng.uniform(0.09, 0.14)
    top, back = rng.uniform(0.11, 0.15), rng.uniform(0.13, 0.17)
    trunk = superellipsoid([0, top + 0.36, back], [half_width, 0.36, half_depth], rng.uniform(0.6, 0.85), 48)
    trunk.vertices[:, 2] += rng.uniform(0.001, 0.006) * _ripples(trunk.vertices, rng, rng.uniform(0.06, 0.15))
    parts = [trunk, capsule([0, 0.1, 0.135], [0, 0.2, 0.14], rng.uniform(0.04, 0.075), 12)]
    for side in (-1, 1):
        shoulder = np.array([side * half_width, top + 0.09, back])
        elbow = shoulder + [side * rng.uniform(0.01, 0.08), 0.28, rng.uniform(-0.1, 0.03)]
        wrist = elbow + [side * rng.uniform(-0.2, 0.03), rng.uniform(-0.05, 0.25), rng.uniform(-0.2, 0)]
        hip = np.array([side * 0.09, 0.8, back])
        parts += [
            capsule(shoulder, elbow, 0.052, 12),
            capsule(elbow, wrist, 0.04, 12),
            capsule(hip, hip + [0, 0.7, 0], 0.08),
        ]
    return joined(parts).moved(size * np.eye(3), 0)


def hand(rng: Generator) -> Mesh:
    """Anything from spread to a fist; the palm is at the origin, the fingers point up and the forearm hangs below."""
    spread, curl = rng.uniform(0, 0.25), rng.choice([0.05, 0.5, 1.3]) * rng.uniform(0.6, 1.2)
    parts = [
        superellipsoid([0, 0, 0], [0.044, 0.052, 0.016], 0.7, 12),
        capsule([0, 0.06, 0], [0, 0.3, rng.uniform(0, 0.1)], 0.03),
    ]
    for place, length in ((-1.5, 0.036), (-0.5, 0.043), (0.5, 0.046), (1.5, 0.042), (2.2, 0.033)):
        thumb = place > 2
        joint = np.array([0.02 * place, 0.01 if thumb else -0.045, 0])
        for bend in (curl, 2 * curl):
            lean = 0.8 if thumb else spread * place
            tip = joint + length * np.array([np.sin(lean), -np.cos(lean) * np.cos(bend), -np.sin(bend)])
            parts.append(capsule(joint, tip, 0.009, 6))
            joint = tip
    return joined(parts)


def _glasses(bare: F32x2, rng: Generator) -> Mesh:
    eye = bare[EYE_VERTICES][bare[EYE_VERTICES, 0] > 0]
    centre_x, centre_y, front = eye[:, 0].mean(), eye[:, 1].mean(), eye[:, 2].min() - rng.uniform(0.013, 0.02)
    half_width, half_height, rim = rng.uniform(0.023, 0.027), rng.uniform(0.014, 0.022), rng.uniform(0.001, 0.003)
    angle = np.linspace(0, 2 * np.pi, 17)
    outline = np.stack([np.cos(angle), np.sin(angle)], -1)
    x, y = (np.sign(outline) * np.abs(outline) ** rng.uniform(0.5, 1) * [half_width, half_height]).T
    parts = [capsule([-0.01, centre_y - 0.005, front], [0.01, centre_y - 0.005, front], rim, 4)]
    for side in (-1, 1):
        ring = np.column_stack([side * (centre_x + x), centre_y + y, front + 0.15 * x])
        parts += [capsule(a, b, rim, 4) for a, b in pairwise(ring)]
        parts.append(capsule(ring[0], [side * 0.08, _EYES_Y, 0.13], rim, 4))
        parts.append(sheet([ring, np.broadcast_to(ring[:-1].mean(0), ring.shape)]).made_of(Material.LENS))
    return joined(parts)


def _side_hair(edge_x: float, rng: Generator) -> Mesh:
    """From the parting down past the jaw, almost flush with the cheek, so that it seems to widen the face."""
    y, out = np.meshgrid(np.linspace(-0.12, rng.uniform(0.04, 0.2), 24), np.linspace(0, 1, 10), indexing="ij")
    opening = np.sqrt(np.clip(1 - (np.minimum(y + 0.01, 0) / rng.uniform(0.085, 0.11)) ** 2, 0, 1))
    x = edge_x * opening + np.sign(edge_x) * out * rng.uniform(0.03, 0.05)
    z = rng.uniform(0.02, 0.05) + rng.uniform(0.03, 0.09) * out**2 + rng.uniform(0, 0.4) * np.maximum(y - 0.03, 0)
    hair = sheet(np.stack([x, y, z + rng.normal(0, 0.0015, 10)], -1))
    return hair.made_of(Material.HAIR) if rng.random() < 0.5 else hair  # smooth hair is measured as well as skin


def _cap(half_width: float, rng: Generator) -> Mesh:
    """A dome down to just above the brows, with a peak."""
    rim_y, reach, droop = rng.uniform(-0.085, -0.06), rng.uniform(0.04, 0.08), rng.uniform(-0.1, 0.3)
    rise, angle = np.meshgrid(np.linspace(0, np.pi / 2, 10), np.linspace(-np.pi, np.pi, 33), indexing="ij")
    across, ahead = (half_width + 0.008) * np.sin(angle), 0.112 * np.cos(angle)
    dome = np.stack([across * np.cos(rise), rim_y - 0.1 * np.sin(rise), 0.122 - ahead * np.cos(rise)], -1)
    rim = dome[0, 9:24]
    edge = rim + np.cos(1.14 * angle[0, 9:24, None]) * reach * np.array([0, droop, -1])
    edge[:, 1] += 2 * rim[:, 0] ** 2
    return joined([sheet(dome), sheet([rim, edge])])


def _mask(rng: Generator) -> Mesh:
    """Cloth from the bridge of the nose to below the chin."""
    y, x = np.meshgrid(np.linspace(rng.uniform(-0.025, -0.012), 0.095, 24), np.linspace(-0.07, 0.07, 29), indexing="ij")
    z = -rng.uniform(0.002, 0.015) + rng.uniform(5, 12) * x**2 + rng.uniform(2, 5) * (y - 0.01) ** 2
    return sheet(np.stack([x, y, z + rng.uniform(0, 0.002) * np.sin(y * rng.uniform(200, 400))], -1))


def _curtain(half_width: float, length: float, rng: Generator) -> Mesh:
    """Long hair or cloth, hanging round the head and open at the face."""
    left, right = rng.uniform(0.7, 1.3) + rng.normal(0, 0.08, 2)
    y, angle = np.meshgrid(np.linspace(-0.08, length, 14), np.linspace(right, 2 * np.pi - left, 60), indexing="ij")
    reach = 1 + rng.uniform(-0.6, 1.2) * (y + 0.08) + rng.normal(0, 0.02, 60)
    reach[:, [0, -1]] *= 0.8  # it curls in against the cheeks
    z = 0.125 - rng.uniform(0.1, 0.13) * reach * np.cos(angle)
    return sheet(np.stack([half_width * reach * np.sin(angle), y, z], -1))


def _ramp(values: F32x1, start: float, end: float) -> F32x1:
    return np.clip((values - start) / (end - start), 0, 1)


def _ripples(points: F32x2, rng: Generator, wavelength: float) -> F32x1:
    """A smooth random field of unit variance."""
    waves = (rng.standard_normal((3, 8)) * (3.6 / wavelength)).astype(np.float32)
    field: F32x1 = np.sin(points.astype(np.float32) @ waves + 7 * rng.random(8, np.float32)).sum(1) / 2
    return field


@lru_cache(maxsize=1)
def _outwards(model: HeadModel) -> F32x2:
    """Away from the skull's centre: unlike the normals, this never folds the ears or lips over."""
    directions = model.mean - _SKULL_CENTRE
    unit: F32x2 = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return unit
