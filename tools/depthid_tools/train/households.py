"""Registered faces of simulated people, each enrolled on one day and seen again on others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from depthid.sensors.frame import Frame
from depthid.vision.crop import crop
from depthid.vision.face import Pose, rotation_of
from depthid.vision.height_map import height_map_of
from depthid.vision.register import MorphableFace
from depthid_tools.datasets.simulator import clips, props
from depthid_tools.datasets.simulator.anatomy import Anatomy, draw_expression, gaze
from depthid_tools.datasets.simulator.appearance import Appearance
from depthid_tools.datasets.simulator.body import Body
from depthid_tools.datasets.simulator.head_model import HeadModel
from depthid_tools.datasets.simulator.sensor import SimulatedSensor

HOUSEHOLD_SIZE = 16  # people who share a sensor, and often a family likeness: each other's hardest impostors
ENROLLED, SNAPSHOTS, VISIT = slice(0, 7), slice(7, 13), slice(13, 20)  # each person's frames
FRAMES = VISIT.stop
_DAILY = (SNAPSHOTS.stop - SNAPSHOTS.start) // 2  # the snapshots are from two days
LATER_DAYS = (slice(SNAPSHOTS.start, SNAPSHOTS.start + _DAILY), slice(SNAPSHOTS.start + _DAILY, SNAPSHOTS.stop), VISIT)


def draw_household(model: HeadModel, rng: Generator, shape: MorphableFace) -> tuple[np.ndarray, ...]:
    """By person and frame: height maps; yaw, pitch and the width of a pixel; and the sensor's blur in metres."""
    sensor, ancestor = SimulatedSensor.draw(rng, calibration=0.007), Anatomy.draw(rng)
    likeness, flatness = rng.choice([0, 0.4, 0.65]), draw_flatness(rng)
    # A wrong camera file stretches a whole household alike, and that must not count as likeness.
    shared_error = np.exp(rng.uniform(-1, 1, 2) * [0.16, 0.13] * (rng.random() < 0.2))
    height_maps, conditions, blurs = [], [], []
    for _ in range(HOUSEHOLD_SIZE):
        body = Body.draw(model, rng)
        anatomy = replace(ancestor.relative(rng, likeness).flattened(flatness), youth=body.anatomy.youth)
        for sequence, device in _days(replace(body, anatomy=anatomy), sensor, rng):
            device = device.distorted(*shared_error)
            for posed in sequence:
                frame = device.around(posed.pose.nose, 0.14).capture(posed.meshes(), rng)
                height_map, pose = _registered(frame, device, posed.pose, shape, rng)
                height_maps.append(height_map)
                conditions.append([*pose.angles()[:2], pose.nose[2] / frame.camera.fx])
                blurs.append(device.blur_px * conditions[-1][-1])
    return (
        np.array(height_maps, np.float16).reshape(HOUSEHOLD_SIZE, FRAMES, *height_maps[0].shape),
        np.array(conditions, np.float32).reshape(HOUSEHOLD_SIZE, FRAMES, 3),
        np.array(blurs, np.float32).reshape(HOUSEHOLD_SIZE, FRAMES),
    )


def draw_flatness(rng: Generator) -> float:
    return rng.uniform(0.5, 2.5) if rng.random() < 0.4 else 0.0


def _days(
    body: Body, sensor: SimulatedSensor, rng: Generator
) -> list[tuple[Sequence[clips.PosedBody], SimulatedSensor]]:
    def later() -> tuple[Body, SimulatedSensor]:
        changed, other = body.another_day(rng), Appearance.draw(rng)
        appearance = replace(body.appearance, hair_seed=other.hair_seed) if rng.random() < 0.75 else other
        appearance = replace(appearance, glasses=appearance.glasses != (rng.random() < 0.25), cap=rng.random() < 0.05)
        if not body.anatomy.youth and rng.random() < 0.1:
            appearance = replace(appearance, beard_m=0.0 if appearance.beard_m else rng.uniform(0.003, 0.016))
        anatomy = replace(body.anatomy, growth=rng.uniform(1.01, 1.06)) if rng.random() < 0.25 else body.anatomy
        device = SimulatedSensor.draw(rng, calibration=0.012) if rng.random() < 0.45 else sensor
        if rng.random() < 0.4:
            device = device.distorted(*np.exp(rng.normal(0, [0.045, 0.02])))
        return replace(changed, appearance=appearance, anatomy=anatomy), device

    first, second, third = later(), later(), later()
    difficulty = rng.choice([0.6, 0.6, 0.9])
    days = [([_snapshot(body, rng, difficulty, rng.uniform(0.55, 1.0)) for _ in range(ENROLLED.stop)], sensor)]
    for who, device in (first, second):
        days.append(([_snapshot(who, rng, 1, rng.uniform(0.5, 1.4)) for _ in range(_DAILY)], device))
    return [*days, (clips.visit(third[0], rng, 21, rng.uniform(0.55, 1.5))[::3], third[1])]


def _snapshot(body: Body, rng: Generator, difficulty: float, distance: float) -> clips.PosedBody:
    angles = np.clip(rng.normal(0, [23, 15, 12]) * np.sqrt(difficulty), -48, 48)
    expression = draw_expression(body.model, rng, rng.random() ** (0.7 / difficulty**2))
    if rng.random() < 0.6:
        expression += gaze(body.model, rng, angles[1])
    posed = clips.animate(body, clips.random_position(rng, distance)[None], angles[None], [expression])[0]
    return replace(posed, props=(props.hand_before(posed.pose, rng),)) if rng.random() < 0.2 * difficulty**4 else posed


def _registered(
    frame: Frame, sensor: SimulatedSensor, truth: Pose, shape: MorphableFace, rng: Generator
) -> tuple[np.ndarray, Pose]:
    """From a start about as wrong as the pose regressor's."""
    rotation = truth.rotation @ rotation_of(*rng.normal(0, 4, 3))
    start = Pose(rotation, sensor.apparent(truth.nose) + rng.normal(0, 0.002, 3))
    pose, fitted, surface = shape.register(crop(frame, start), start)
    return height_map_of(surface, fitted), pose
