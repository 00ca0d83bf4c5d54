"""Depth sensors and what they do to a surface: blur, noise, steps, holes, shadows and wrong calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from depthid.kernels.arrays import F32x1, F32x2, F64x1
from depthid.sensors.frame import Frame, Intrinsics, linear_metres
from depthid_tools.datasets.simulator.mesh import Material, Mesh, rasterise
from depthid_tools.jit import compiled

KINDS = ("structured-light", "time-of-flight", "stereo")
_RANGE = (0.4, 6.0)
_EDGE_M = 0.03  # a step that matching windows do not smooth over
_WINDOW_M = 0.19  # half the side of a crop round a head


@dataclass(frozen=True)
class SimulatedSensor:
    """One depth sensor's optics and faults, which turn meshes into frames."""

    camera: Intrinsics  # the truth; frames carry the focal length times `focal_error`
    shape: tuple[int, int]
    baseline_m: float  # 0 for time of flight
    blur_px: float
    noise: float  # pixels of disparity; for time of flight, metres at 1 m
    grain_px: int  # how far the noise is correlated
    step_px: float = 0.0
    jitter_px: float = 0.0
    grazing: float = 0.2  # the cosine of incidence below which readings fail
    slope_bias_m: float = 0.0
    multipath: float = 0.0  # the share by which hollows read deeper
    chest_multipath_m: float = 0.0  # light that comes by way of the chest deepens whatever faces downwards
    eye_bias_m: float = 0.0  # light enters the eye, which so reads deeper
    glint_m: float = 0.0  # except where it mirrors the lamp
    hair_loss: float = 0.0  # thresholds on unit noise: -3 loses nothing and 3 everything
    eye_loss: float = -3.0
    lens: str = "clear"  # or "blind", or "solid"
    focal_error: float = 1.0
    depth_error: float = 1.0
    pattern_seed: int = 0  # half the noise belongs to the device, and is the same in every frame

    @classmethod
    def draw(
        cls, rng: Generator, kind: str | None = None, *, calibration: float = 0.0, unusual: bool = False
    ) -> "SimulatedSensor":
        """One device. `calibration` is the spread of its errors of scale; `unusual` is worse than training sees."""
        kind = kind or rng.choice(KINDS, p=[0.42, 0.42, 0.16])
        uniform = rng.uniform
        if kind == "structured-light":
            focal = uniform(525, 595)
            sensor = cls(
                Intrinsics(focal, focal, 319.5, 239.5, kind), (480, 640), 0.075, uniform(1.5, 2.6), uniform(0.03, 0.06),
                int(rng.integers(2, 4)), step_px=1 / 8, jitter_px=uniform(0.4, 1.0), grazing=uniform(0.15, 0.35),
            )  # fmt: skip
        elif kind == "time-of-flight":
            sensor = cls(
                Intrinsics(365, 365, 255.5, 211.5, kind), (424, 512), 0.0, uniform(0.4, 0.9), uniform(0.0007, 0.0016),
                int(rng.integers(0, 2)), grazing=uniform(0.02, 0.2), slope_bias_m=uniform(-0.002, 0.011),
                multipath=uniform(-0.1, 0.2), chest_multipath_m=uniform(0, 0.006), eye_bias_m=uniform(0, 0.009),
                glint_m=uniform(0, 0.012),
            )  # fmt: skip
        else:
            focal = uniform(425, 640)
            sensor = cls(
                Intrinsics(focal, focal, 423.5, 239.5, kind), (480, 848), 0.05, uniform(1.3, 2.3),
                uniform(0.035, 0.075),
                int(rng.integers(2, 4)), step_px=1 / 32, jitter_px=uniform(0.4, 1.0), grazing=uniform(0.1, 0.3),
            )  # fmt: skip
        worse = 1.35 if unusual else 1.0
        return replace(
            sensor,
            blur_px=sensor.blur_px * worse,
            noise=sensor.noise * worse,
            hair_loss=uniform(-3.5, 2.0),
            eye_loss=uniform(-1, 2) if rng.random() < 0.2 else -3.0,
            lens=rng.choice(["clear", "blind", "solid"], p=[0.6, 0.3, 0.1]),
            focal_error=1 + calibration * rng.standard_normal(),
            depth_error=1 + calibration * rng.standard_normal() / 2,
            pattern_seed=int(rng.integers(1 << 31)),
        )

    def around(self, point: F64x1, half_side_m: float = _WINDOW_M) -> "SimulatedSensor":
        """The same sensor, cropped to a window round `point`: far quicker to render."""
        camera, (rows, columns) = self.camera, self.shape
        half = half_side_m * camera.fx / point[2]
        column, row = camera.cx + camera.fx * point[0] / point[2], camera.cy + camera.fy * point[1] / point[2]
        left, top = int(np.clip(column - half, 0, columns - 8)), int(np.clip(row - half, 0, rows - 8))
        right, bottom = int(np.clip(column + half, left + 8, columns)), int(np.clip(row + half, top + 8, rows))
        cropped = replace(camera, cx=camera.cx - left, cy=camera.cy - top)
        return replace(self, camera=cropped, shape=(bottom - top, right - left))

    def distorted(self, focal: float, depth: float) -> "SimulatedSensor":
        """The same sensor, with its errors of scale multiplied by these."""
        return replace(self, focal_error=self.focal_error * focal, depth_error=self.depth_error * depth)

    def apparent(self, point: F64x1) -> F64x1:
        """Where this sensor's frames put a point, given its calibration."""
        return np.asarray(point * self.depth_error / [self.focal_error, self.focal_error, 1])

    def capture(self, meshes: Sequence[Mesh], rng: Generator, time: float = 0.0) -> Frame:
        if self.lens == "clear":
            meshes = [_without_lenses(mesh) for mesh in meshes]
        depth, materials = rasterise(meshes, self.camera, self.shape)
        if self.jitter_px:
            shifts = [self.jitter_px * _noise(self.shape, 2, rng) for _ in range(2)]
            depth = _displace(depth, *shifts)
        depth = _smooth(_smooth(depth, self.blur_px).T.copy(), self.blur_px).T.copy()
        facing = _facing(depth, self.camera.fx)
        patches = _noise(self.shape, 3, rng)
        lost = (depth < _RANGE[0]) | (depth > _RANGE[1]) | (facing < self.grazing * (1 + 0.3 * patches))
        hair = materials == Material.HAIR
        lost |= hair & (patches + 2 * (facing - 0.7) < self.hair_loss)
        lost |= (materials == Material.EYE) & (patches < self.eye_loss)
        if self.lens == "blind":
            lost |= (materials == Material.LENS) & (patches < 0.8)

        pattern = _noise(self.shape, self.grain_px, np.random.default_rng(self.pattern_seed))
        noise = (0.6 * pattern + 0.8 * _noise(self.shape, self.grain_px, rng)) * (1 + 1.5 * hair.astype(np.float32))
        noise += 0.3 * _noise(self.shape, 8, rng)
        if self.baseline_m:
            product = np.float32(self.camera.fx * self.baseline_m)
            disparity = np.divide(product, depth, out=np.zeros_like(depth), where=depth > 0)
            lost |= _shadowed(disparity)
            steps = np.rint((disparity + self.noise * noise) / self.step_px)
            depth = product / (np.maximum(steps, 1) * self.step_px)
        else:
            wide = 0.012 * self.camera.fx / max(float(np.median(depth[~lost])) if not lost.all() else 1.0, 0.5)
            hollow = depth - _smooth(_smooth(depth, wide).T.copy(), wide).T
            downward = np.clip(np.gradient(depth, axis=0) * self.camera.fy * facing / np.maximum(depth, 0.1), 0, 1)
            eyes = (materials == Material.EYE) * (self.eye_bias_m - self.glint_m * facing**12)
            depth += self.multipath * hollow + self.slope_bias_m * (1 - facing) + self.chest_multipath_m * downward
            depth += ndimage.gaussian_filter(eyes, self.blur_px)
            depth += self.noise * np.maximum(depth, 0.7) * noise / np.sqrt(np.maximum(facing, 0.1))
            flying = (facing < 0.15) & (patches > 0)
            depth[flying] += 0.1 * rng.random(int(flying.sum()), np.float32)
            lost &= ~flying | (depth < _RANGE[0])
        depth_mm = np.where(lost, 0, np.clip(np.rint(depth * (1000 * self.depth_error)), 0, 65535)).astype(np.uint16)
        camera = replace(self.camera, fx=self.camera.fx * self.focal_error, fy=self.camera.fy * self.focal_error)
        return Frame(depth_mm, linear_metres(0.001), camera, time)


def _without_lenses(mesh: Mesh) -> Mesh:
    if Material.LENS not in mesh.materials:
        return mesh
    return replace(mesh, triangles=mesh.triangles[mesh.materials[mesh.triangles[:, 0]] != Material.LENS])


def _noise(shape: tuple[int, int], grain_px: int, rng: Generator) -> F32x2:
    """Unit noise: a random window of one large field, since drawing and blurring anew costs more than rendering."""
    field = _noise_field(grain_px)
    top, left = (rng.integers(whole - part) for whole, part in zip(field.shape, shape, strict=True))
    return field[top : top + shape[0], left : left + shape[1]]


@cache
def _noise_field(grain_px: int) -> F32x2:
    white = np.random.default_rng(grain_px).standard_normal((1536, 2048), np.float32)
    field: F32x2 = ndimage.gaussian_filter(white, 0.45 + 0.55 * grain_px, mode="wrap")
    field /= field.std()
    return field


@compiled
def _displace(depth: F32x2, down: F32x2, right: F32x2) -> F32x2:
    """Ragged outlines: a pixel takes a neighbour's depth, where that lies across an edge."""
    rows, columns = depth.shape
    moved = depth.copy()
    for row in range(rows):
        for column in range(columns):
            other = depth[
                min(max(row + round(down[row, column]), 0), rows - 1),
                min(max(column + round(right[row, column]), 0), columns - 1),
            ]
            if abs(other - depth[row, column]) > _EDGE_M / 3:
                moved[row, column] = other
    return moved


@compiled
def _smooth(depth: F32x2, sigma: float) -> F32x2:
    """A Gaussian blur down the columns that stops at edges."""
    rows, columns = depth.shape
    total, weights = np.zeros_like(depth), np.zeros_like(depth)
    reach = int(2.5 * sigma + 0.5)
    for row in range(rows):
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            weight = np.float32(np.exp(-((other - row) ** 2) / (2 * sigma**2)))
            for column in range(columns):
                counts = weight * np.float32(abs(depth[other, column] - depth[row, column]) < np.float32(_EDGE_M))
                total[row, column] += counts * depth[other, column]
                weights[row, column] += counts
    return total / weights


def _facing(depth: F32x2, focal: float) -> F32x2:
    """The cosine between the surface's normal and the optical axis."""
    down, right = np.gradient(depth)
    return np.asarray(depth / np.sqrt(depth**2 + np.float32(focal**2) * (down**2 + right**2) + np.float32(1e-12)))


def _shadowed(disparity: F32x2) -> np.ndarray:
    """Pixels that the projector cannot light, because something nearer stands between."""
    lit_from: F32x1 = np.arange(disparity.shape[1], dtype=np.float32) + disparity
    return np.asarray(lit_from < np.maximum.accumulate(lit_from, axis=1) - 0.5)
