"""People in motion: the paths that heads take, and the frames that a sensor makes of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from depthid.kernels.arrays import F32x2, F64x1, F64x2
from depthid.sensors.frame import FRAME_INTERVAL, Frame
from depthid.vision.face import Pose, line_of_sight, rotation_of
from depthid_tools.datasets.simulator.anatomy import EXPRESSIONS, draw_expression
from depthid_tools.datasets.simulator.body import Body
from depthid_tools.datasets.simulator.mesh import Mesh
from depthid_tools.datasets.simulator.sensor import SimulatedSensor

SETS = ("yaw", "pitch", "roll", "distance", "expressions", "freestyle")


@dataclass(frozen=True, eq=False)
class PosedBody:
    """One person in one frame."""

    body: Body
    pose: Pose
    expression: F32x2 | None = None
    trunk: F64x2 | None = None
    props: tuple[Mesh, ...] = ()

    def meshes(self) -> list[Mesh]:
        return [*self.body.posed(self.pose, self.expression, self.trunk), *self.props]


def render(
    sequence: Sequence[PosedBody],
    sensor: SimulatedSensor,
    rng: Generator,
    *,
    scenery: Sequence[Mesh] = (),
    crop: bool = False,
) -> Iterator[Frame]:
    """One frame for each posed body, 1/30 s apart. `crop` keeps only a window round the head, whose intrinsics vary."""
    for index, posed in enumerate(sequence):
        window = sensor.around(posed.pose.nose) if crop else sensor
        yield window.capture([*posed.meshes(), *scenery], rng, index * FRAME_INTERVAL)


def animate(body: Body, noses: F64x2, angles: F64x2, expressions: Sequence[F32x2 | None]) -> list[PosedBody]:
    """Angles are yaw, pitch and roll from the line of sight. The torso follows a third of the yaw."""
    return [
        PosedBody(body, Pose.from_angles(nose, *turn), expression, line_of_sight(nose) @ rotation_of(turn[0] / 3, 0, 0))
        for nose, turn, expression in zip(noses, angles, expressions, strict=True)
    ]


def random_position(rng: Generator, distance: float, spread: float = 1.0) -> F64x1:
    """A place for a nose that keeps the face in every simulated sensor's view."""
    room = np.maximum(np.array([0.5, 0.37]) - np.array([0.08, 0.11]) / distance, 0)
    direction = np.append(spread * rng.uniform(-room, room), 1)
    place: F64x1 = distance * direction / np.linalg.norm(direction)
    return place


def random_drift(rng: Generator, frames: int, spread: Sequence[float]) -> F64x2:
    """Smooth drifts about zero, one column for each standard deviation in `spread`."""
    time = np.arange(frames)[:, None, None] * FRAME_INTERVAL
    hertz, phase = rng.uniform(0.1, 0.7, (3, len(spread))), rng.uniform(0, 2 * np.pi, (3, len(spread)))
    drift: F64x2 = np.sin(2 * np.pi * hertz * time + phase).sum(1) * np.asarray(spread) / np.sqrt(1.5)
    return drift


def talking(body: Body, rng: Generator, frames: int, strength: float) -> list[F32x2]:
    """A face that moves from one expression to the next, about once a second."""
    keys = [draw_expression(body.model, rng, strength * rng.random()) for _ in range(frames // 30 + 2)]
    return [keys[i // 30] + np.float32(i % 30 / 30) * (keys[i // 30 + 1] - keys[i // 30]) for i in range(frames)]


def visit(body: Body, rng: Generator, frames: int = 30, distance: float | None = None) -> list[PosedBody]:
    """Someone stands at 0.6 to 1.2 m and looks roughly at the sensor, talking and shifting a little."""
    place = random_position(rng, distance or rng.uniform(0.6, 1.2), 0.8)
    noses = place + random_drift(rng, frames, [0.015, 0.006, 0.015])
    angles = rng.normal(0, [12, 8, 4]) + random_drift(rng, frames, [7, 4, 2])
    return animate(body, noses, angles, talking(body, rng, frames, 0.7))


def enrolment(body: Body, rng: Generator, frames: int = 24) -> list[PosedBody]:
    """The slow turn of the head that guided enrolment asks for, at 0.65 to 0.85 m."""
    phase = np.linspace(0, 1, frames)
    circle = np.column_stack([28 * np.sin(4 * np.pi * phase), 18 * np.cos(4 * np.pi * phase), 0 * phase])
    noses = random_position(rng, rng.uniform(0.65, 0.85), 0.3) + random_drift(rng, frames, [0.02, 0.01, 0.02])
    expressions = [draw_expression(body.model, rng, 0.5 * rng.random() ** 2) for _ in phase]
    return animate(body, noses, circle * np.sqrt(phase)[:, None] + random_drift(rng, frames, [2, 2, 2]), expressions)


def thesis_set(body: Body, name: str, rng: Generator, frames: int = 30) -> list[PosedBody]:
    """One of Schimbinschi's six recordings: a single thing varies, or in `freestyle` all of them."""
    sweep = np.sin(np.linspace(0, 2 * np.pi, frames, endpoint=False))
    noses = random_position(rng, rng.uniform(0.7, 0.8), 0.3) + random_drift(rng, frames, [0.008, 0.004, 0.008])
    angles = random_drift(rng, frames, [2, 2, 1])
    expressions = [draw_expression(body.model, rng, 0.05)] * frames
    if name in SETS[:3]:
        angles[:, SETS.index(name)] += (40 if name == "yaw" else 30) * sweep
    elif name == "distance":
        noses *= ((0.9 + 0.3 * sweep) / noses[:, 2])[:, None]
    elif name == "expressions":
        kinds = islice(cycle(EXPRESSIONS), frames)
        expressions = [draw_expression(body.model, rng, rng.uniform(0.4, 1), kind) for kind in kinds]
    else:
        # As if sampled from a recording four times as long, so that few frames still vary widely.
        noses += random_drift(rng, 4 * frames, [0.05, 0.03, 0.07])[::4] + [0, 0, 0.08]
        angles = random_drift(rng, 4 * frames, [17, 11, 9])[::4]
        expressions = talking(body, rng, 4 * frames, 1.0)[::4]
    return animate(body, noses, angles, expressions)
