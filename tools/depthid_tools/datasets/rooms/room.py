"""A furnished room, and a sensor that looks into it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from depthid.kernels.arrays import F64x1, F64x2
from depthid.sensors.frame import Frame, Intrinsics
from depthid.vision.coarse_depth import FOCAL_PX, CoarseDepth, Point
from depthid.vision.face import rotation_of
from depthid.vision.heads import HEAD_RADIUS_M
from depthid_tools.datasets.rooms.furniture import FURNITURE, coat, door_leaf, walls
from depthid_tools.datasets.rooms.solids import heading
from depthid_tools.datasets.simulator.mesh import Mesh, joined
from depthid_tools.datasets.simulator.sensor import SimulatedSensor


@dataclass(frozen=True, eq=False)
class Room:
    """Walls, furniture and a door."""

    fixed: Mesh
    leaf: Mesh
    half_width: float
    length: float
    door_x: float
    spots: F64x2  # x and z of each piece of furniture

    @classmethod
    def draw(cls, rng: Generator, *, clear_m: float = 0.0, least_length_m: float = 2.0) -> "Room":
        """Furniture stays `clear_m` to either side of the sensor's axis."""
        half_width, length = rng.uniform(max(0.9, clear_m + 0.6), 3), rng.uniform(least_length_m, 5.8)
        door_x = rng.uniform(-0.8, -0.1)
        parts, count = [walls(half_width, length, door_x)], rng.integers(3, 10)
        sides = rng.choice([-1, 1], count) * rng.uniform(clear_m, min(half_width, clear_m + 1.6), count)
        spots = np.column_stack([sides, rng.uniform(1.1 + clear_m, length - 0.2, count)])
        for x, z in spots:
            thing = FURNITURE[rng.integers(len(FURNITURE))](rng)
            parts.append(thing.moved(heading(rng.normal(0, 70)), [x, 0, z]))
        for x in rng.uniform(-half_width, half_width, rng.integers(5)):
            if not door_x - 0.2 < x < door_x + 1.1:
                parts.append(coat(rng).moved(np.eye(3), [x, -rng.uniform(1.3, 1.9), length - 0.12]))
        return cls(joined(parts), door_leaf(rng), half_width, length, door_x, spots)

    def meshes(self, door_degrees: float) -> list[Mesh]:
        """The door opens into the room at positive angles."""
        return [self.fixed, self.leaf.moved(heading(-door_degrees), [self.door_x, 0, self.length])]


@dataclass(frozen=True, eq=False)
class MountedSensor:
    """A simulated sensor on a room's wall, which renders only the samples that the head detector reads."""

    sensor: SimulatedSensor
    height_m: float
    rotation: F64x2  # from the room to the camera
    smear_px: float  # stereo matching widens near things, and blends them into what is behind

    @classmethod
    def draw(cls, rng: Generator, height_m: float, tilt: float) -> "MountedSensor":
        """`tilt` is in degrees downwards."""
        full = SimulatedSensor.draw(rng, rng.choice(["structured-light", "time-of-flight", "stereo"]), calibration=0.03)
        step, stereo = round(full.camera.fx / FOCAL_PX), full.camera.sensor == "stereo"
        shape, focal = (full.shape[0] // step, full.shape[1] // step), full.camera.fx / step
        sensor = replace(
            full,
            camera=Intrinsics(focal, focal, shape[1] / 2, shape[0] / 2, full.camera.sensor),
            shape=shape,
            blur_px=0.3,
            noise=full.noise / step * rng.uniform(1, 3 if stereo else 1.6) if full.baseline_m else 2 * full.noise,
            grain_px=int(rng.integers(2)),
            step_px=full.step_px / step,
            jitter_px=rng.uniform(0.15, 0.4),
            grazing=rng.uniform(0, 0.04),
            hair_loss=rng.uniform(-4, 0.5),
            lens="solid",
            multipath=0.0,
        )
        smear = rng.uniform(0.3, 1.0) if stereo else 0.0
        return cls(sensor, height_m, rotation_of(0, -tilt, rng.normal(0, 2)), smear)

    def capture(self, meshes: Sequence[Mesh], rng: Generator, time: float = 0.0) -> Frame:
        shift = self.rotation[:, 1] * self.height_m
        frame = self.sensor.capture([mesh.moved(self.rotation, shift) for mesh in meshes], rng, time)
        if not self.smear_px:
            return frame
        valid = frame.values > 0
        nearness = np.divide(1, frame.values, out=np.zeros(valid.shape, np.float32), where=valid)
        nearness += np.float32(self.smear_px - 0.3) * (ndimage.maximum_filter(nearness, 2) - nearness)
        total, weight = ndimage.gaussian_filter([nearness, nearness > 0], self.smear_px, axes=(1, 2), truncate=2)
        depth_mm = np.divide(weight, total, out=np.zeros_like(total), where=weight > 0.6)
        return replace(frame, values=depth_mm.astype(np.uint16))

    def in_camera(self, point: F64x1) -> F64x1:
        return self.sensor.apparent(self.rotation @ (point + [0, self.height_m, 0]))

    def head_position(self, middle: F64x1) -> Point:
        """Where the detector should put a head: on the side of it that the sensor sees."""
        point = self.in_camera(middle)
        x, y, z = (point * (1 - HEAD_RADIUS_M / np.linalg.norm(point))).tolist()
        return x, y, z

    def turn(self, middle: F64x1, rotation: F64x2) -> float:
        """Degrees between where a face looks and the sensor."""
        ray = middle + [0, self.height_m, 0]
        return float(np.degrees(np.arccos(np.clip(rotation[:, 2] @ ray / np.linalg.norm(ray), -1, 1))))


def visible_share(depth: CoarseDepth, head: Point) -> float:
    """How much of a head is in the image, with nothing well before it."""
    (x, y, z), (rows, columns) = head, depth.metres.shape
    pixels = [depth.pixel((x + dx, y + dy, z)) for dx in (-0.055, 0, 0.055) for dy in (-0.07, 0, 0.07)]
    seen = [0 <= r < rows and 0 <= c < columns and not 0 < depth.metres[r, c] < z - 0.2 for r, c in pixels]
    return sum(seen) / len(seen) if z > 0.4 else 0.0
