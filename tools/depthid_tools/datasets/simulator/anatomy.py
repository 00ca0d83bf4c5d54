"""The bare shape of a simulated head: the head model, widened by smooth warps that it cannot make itself."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from depthid.kernels.arrays import F32x1, F32x2, F64x1
from depthid_tools.datasets.simulator.head_model import IDENTITY_MODES, NOSE_VERTEX, HeadModel

# Each layer of warps: the width of a bump, and the typical displacement, in metres.
_WARP_LAYERS = ((0.035, 0.0013), (0.013, 0.0006))
_WARPS = (24, 90)
_TRAITS = 7  # flatness, forward mouth, breadth, three stretches and size
LATENTS = IDENTITY_MODES + 3 * sum(_WARPS) + _TRAITS

# How one unit of flatness moves the skin into the head: x, y, width, height, metres.
_FLATTENING = (
    (0.0, -0.028, 0.010, 0.018, 0.0026),  # bridge of the nose
    (0.0, -0.002, 0.014, 0.016, 0.0022),  # its tip
    (0.032, -0.030, 0.016, 0.011, -0.0020),  # eyes
    (0.018, -0.052, 0.028, 0.012, 0.0012),  # brow
    (0.050, 0.000, 0.022, 0.024, -0.0022),  # cheeks
    (0.0, 0.072, 0.020, 0.018, 0.0012),  # chin
)
_FORWARD_MOUTH = ((0.0, 0.036, 0.026, 0.02, -0.0018),)
_USUAL_FLATNESS = 0.5  # the head model's mean is more prominent than most of the world's faces

# Movements of the face that go together, by the head model's names less their side.
EXPRESSIONS = {
    "smile": {"mouthSmile": 0.9, "cheekSquint": 0.6, "eyeSquint": 0.3, "mouthDimple": 0.2},
    "laugh": {"mouthSmile": 1.0, "cheekSquint": 0.8, "jawOpen": 0.3, "mouthUpperUp": 0.4, "eyeSquint": 0.5},
    "talk": {"jawOpen": 0.3, "mouthFunnel": 0.3, "mouthLowerDown": 0.3},
    "surprise": {"jawOpen": 0.9, "browInnerUp": 0.8, "browOuterUp": 0.8, "eyeWide": 0.7, "mouthFunnel": 0.2},
    "gape": {"jawOpen": 1.15, "mouthFunnel": 0.45, "mouthLowerDown": 0.2},
    "pout": {"mouthPucker": 0.9, "mouthFunnel": 0.4},
    "sad": {"mouthFrown": 0.9, "mouthShrugLower": 0.6, "browInnerUp": 0.5, "mouthPress": 0.4},
    "anger": {"browDown": 0.9, "noseSneer": 0.6, "eyeSquint": 0.6, "mouthPress": 0.5, "mouthUpperUp": 0.2},
    "grimace": {"mouthStretch": 0.8, "mouthLowerDown": 0.5, "jawOpen": 0.15, "eyeBlink": 0.6},
    "puff": {"cheekPuff": 0.6, "mouthRollLower": 0.3, "mouthRollUpper": 0.3},
}


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The shape of one simulated person's bare head."""

    latents: F64x1  # each N(0, 1)
    youth: float = 0.0  # 0 for an adult, 1 for a child of about five
    growth: float = 1.0

    @classmethod
    def draw(cls, rng: Generator, *, unusual: bool = False) -> "Anatomy":
        """`unusual` people lie further from the mean and are more warped than any that training sees."""
        latents = rng.standard_normal(LATENTS)
        if unusual:
            latents[:IDENTITY_MODES] *= 1.2
            latents[IDENTITY_MODES:] *= 1.4
        return cls(latents, rng.uniform(0.2, 1) if rng.random() < 0.2 else 0.0)

    def relative(self, rng: Generator, likeness: float) -> "Anatomy":
        """Someone whose latent values correlate with these by `likeness`."""
        return Anatomy(likeness * self.latents + np.sqrt(1 - likeness**2) * rng.standard_normal(LATENTS), self.youth)

    def flattened(self, amount: float) -> "Anatomy":
        """Flatter and broader, as whole populations are beside the head model's."""
        latents = self.latents.copy()
        latents[-_TRAITS:][:3] += amount * np.array([1, 0.3, 0.5])
        return replace(self, latents=latents)

    @property
    def size(self) -> float:
        return float(self.growth * (1 - 0.15 * self.youth) * (1 + 0.015 * self.latents[-1]))

    def vertices(self, model: HeadModel) -> F32x2:
        weights, warps, traits = np.split(self.latents.astype(np.float32), [IDENTITY_MODES, LATENTS - _TRAITS])
        head = model.mean + np.tensordot(weights, model.identity, 1) + warp(model, warps)
        head[:, 2] += (_USUAL_FLATNESS + 0.8 * self.youth + 0.9 * traits[0]) * _field(model, _FLATTENING)
        head[:, 2] += (0.4 + traits[1]) * _field(model, _FORWARD_MOUTH)
        head[:, 0] *= 1.01 + 0.03 * traits[2] * np.clip(np.abs(model.mean[:, 0]) / 0.05, 0, 1)
        head -= head[NOSE_VERTEX]
        # A child's jaw and nose are small for the skull.
        head[:, 1] -= 0.08 * self.youth * np.maximum(head[:, 1] + 0.03, 0)
        head *= (self.size * (1 + 0.015 * traits[3:6])).astype(np.float32)
        centred: F32x2 = head - head[NOSE_VERTEX]
        return centred


def warp(model: HeadModel, weights: F32x1) -> F32x2:
    """A smooth, nearly symmetric displacement of every vertex, from N(0, 1) weights."""
    displacement = (weights.reshape(3, -1) @ _bumps(model)).T.copy()
    displacement[:, 0] *= np.tanh(model.mean[:, 0] / 0.015)
    return displacement


def random_warp(model: HeadModel, rng: Generator, strength: float) -> F32x2:
    return warp(model, strength * rng.standard_normal(3 * sum(_WARPS), np.float32))


def draw_expression(model: HeadModel, rng: Generator, strength: float, kind: str | None = None) -> F32x2:
    """Vertex displacements. Nobody makes an expression quite as the head model does, so a warp goes with it."""
    recipe = EXPRESSIONS[kind or rng.choice(list(EXPRESSIONS))]
    displacement = random_warp(model, rng, 0.06 + 0.2 * strength)
    count = len(model.expressions)
    amounts = [recipe.get(name.split("_")[0], 0) for name in model.expressions]
    weights = strength * rng.uniform(0.75, 1.15, count) * amounts
    weights += (rng.random(count) < 0.06) * rng.uniform(0, 0.1 + 0.25 * strength, count)
    for weight, delta in zip(weights, model.expressions.values(), strict=True):
        if weight:
            displacement += np.float32(weight) * delta
    return displacement


def gaze(model: HeadModel, rng: Generator, pitch: float) -> F32x2:
    """What lids and brows do when someone keeps their eyes on the sensor while they bow or raise their head."""
    brows = rng.uniform(0, 1)
    recipe = {"eyeLookUp": 1, "eyeWide": 0.5, "browInnerUp": brows, "browOuterUp": brows}
    if pitch > 0:
        recipe = {"eyeLookDown": 1, "eyeBlink": 0.3}
    moves = (recipe[key] * delta for name, delta in model.expressions.items() if (key := name.split("_")[0]) in recipe)
    return np.asarray(min(abs(pitch) / 30, 1) * np.sum(list(moves), axis=0), np.float32)


@lru_cache(maxsize=1)
def _bumps(model: HeadModel) -> F32x2:
    rng = np.random.default_rng(0)
    front = model.mean[(model.mean[:, 2] < 0.08) & (model.mean[:, 0] >= 0) & (model.mean[:, 1] < 0.1)]
    layers = []
    for (width, displacement), count in zip(_WARP_LAYERS, _WARPS, strict=True):
        centres = _spread_out(front, count)
        sides = [
            np.exp(-np.sum((model.mean[:, None] - centres * side) ** 2, -1) / (2 * width**2))
            for side in ([1, 1, 1], [-1, 1, 1])
        ]
        bumps = sides[0] * rng.uniform(0.8, 1.2, count) + sides[1] * rng.uniform(0.8, 1.2, count)
        layers.append(displacement * bumps / np.maximum(np.linalg.norm(bumps, axis=1, keepdims=True), 1))
    bumps = np.hstack(layers)
    return np.ascontiguousarray(np.where(bumps < 1e-9, 0, bumps).T, np.float32)  # denormal numbers are slow


def _spread_out(points: F32x2, count: int) -> F32x2:
    """Farthest-point sampling."""
    gaps, chosen = np.linalg.norm(points, axis=1), [int(np.argmin(np.linalg.norm(points, axis=1)))]
    while len(chosen) < count:
        chosen.append(int(np.argmax(gaps)))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return points[chosen]


@lru_cache(maxsize=2)
def _field(model: HeadModel, bumps: tuple[tuple[float, ...], ...]) -> F32x1:
    x, y, z = model.mean.T
    field = sum(
        depth * np.exp(-(((np.abs(x) - bx) / width) ** 2 + ((y - by) / height) ** 2) / 2)
        for bx, by, width, height, depth in bumps
    )
    return np.asarray(field * np.clip((0.12 - z) / 0.04, 0, 1), np.float32)
