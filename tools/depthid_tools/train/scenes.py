"""Single frames that train the detector: faces under every condition, and things that are not faces."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from depthid.sensors.frame import Frame
from depthid.vision.face import Pose, line_of_sight, rotation_of
from depthid_tools.datasets.simulator import props
from depthid_tools.datasets.simulator.anatomy import draw_expression
from depthid_tools.datasets.simulator.appearance import Appearance
from depthid_tools.datasets.simulator.body import Body
from depthid_tools.datasets.simulator.clips import random_position
from depthid_tools.datasets.simulator.head_model import NOSE_VERTEX, HeadModel
from depthid_tools.datasets.simulator.sensor import SimulatedSensor
from depthid_tools.train.households import draw_flatness

FACE_TURN = 62.0  # a face turned less than this must be found
AWAY_TURN = 80.0  # and one turned more must not; between them either will do


@dataclass(frozen=True, eq=False)
class Scene:
    """One training frame for the detector, with the true pose of its face."""

    frame: Frame
    pose: Pose | None  # None where no face shows

    @property
    def has_face(self) -> bool:
        return self.pose is not None and self.pose.turn < FACE_TURN


def draw_scenes(model: HeadModel, rng: Generator) -> list[Scene]:
    scenes = []
    for _ in range(40):
        body = Body.draw(model, rng)
        appearance = _often_hidden(body, rng)
        body = replace(body, anatomy=body.anatomy.flattened(1.3 * draw_flatness(rng)), appearance=appearance)
        scenes += [_person(body, rng, away=index == 0) for index in range(5)] + [_non_face(rng), _non_face(rng)]
    return scenes


def draw_hard_scenes(model: HeadModel, rng: Generator) -> list[Scene]:
    """Those who are missed most: children, and people with a fringe that gives no reading, turned well away."""
    scenes = []
    for _ in range(50):
        body = Body.draw(model, rng)
        anatomy, appearance = body.anatomy.flattened(draw_flatness(rng)), body.appearance
        if rng.random() < 0.6:
            anatomy, appearance = replace(anatomy, youth=rng.uniform(0.3, 1)), replace(appearance, beard_m=0.0)
        if rng.random() < 0.5:
            appearance = replace(appearance, hairline_y=rng.uniform(-0.068, -0.048))
        appearance = replace(appearance, glasses=rng.random() < 0.3, headscarf=rng.random() < 0.1)
        body = replace(body, anatomy=anatomy, appearance=appearance)
        scenes += [_person(body, rng, away=False, turn=rng.uniform(25, 52)) for _ in range(5)]
    return scenes


def _often_hidden(body: Body, rng: Generator) -> Appearance:
    """Fringes, glasses, beards and scarves far more often than in life, since their wearers are the ones missed."""
    usual = body.appearance
    return replace(
        usual,
        hairline_y=rng.uniform(-0.07, -0.048) if rng.random() < 0.15 else usual.hairline_y,
        glasses=usual.glasses or rng.random() < 0.15,
        beard_m=rng.uniform(0.006, 0.016) if rng.random() < 0.08 else usual.beard_m,
        headscarf=usual.headscarf or rng.random() < 0.05,
        cap=rng.random() < 0.06,
        mask=rng.random() < 0.03,
        hair_opening_m=body.anatomy.size * rng.uniform(0.048, 0.068) if rng.random() < 0.2 else 0.0,
    )


def _person(body: Body, rng: Generator, *, away: bool, turn: float = 0.0) -> Scene:
    sensor = SimulatedSensor.draw(rng, calibration=0.04)
    sensor = replace(sensor, lens=rng.choice(["clear", "blind", "solid"], p=[0.35, 0.4, 0.25]))
    nose = random_position(rng, rng.uniform(0.45, 1.3) if rng.random() < 0.75 else rng.uniform(1.3, 1.9), 1.1)
    yaw, pitch, roll = np.clip(rng.normal(0, [28, 24, 16]), [-70, -52, -52], [70, 52, 52])
    bowed = not away and rng.random() < 0.2
    if bowed:
        yaw, pitch, roll = 0.7 * yaw, rng.uniform(-45, -22), roll / 2
    if turn:
        direction = rng.uniform(0, 2 * np.pi)
        yaw, pitch, roll = turn * np.cos(direction), turn * np.sin(direction), 0.6 * roll
        sensor = replace(sensor, hair_loss=rng.uniform(-1, 2))
    if away:
        yaw, pitch, roll = rng.uniform(85, 275), pitch / 2, roll / 2
    pose = Pose.from_angles(nose, yaw, pitch, roll)
    trunk = line_of_sight(nose) @ rotation_of(yaw + rng.normal(0, 18), pitch / 2 + rng.normal(0, 8), roll / 3)
    # A wide-open mouth is the expression that least resembles a face.
    expression = (rng.uniform(0.8, 1.25), "gape") if rng.random() < (0.4 if bowed else 0.1) else (rng.random(), None)
    meshes = body.posed(pose, draw_expression(body.model, rng, *expression), trunk)
    pose = Pose(pose.rotation, meshes[0].vertices[NOSE_VERTEX].astype(np.float64))
    if rng.random() < 0.15:
        meshes.append(props.hand_before(pose, rng))
    if rng.random() < 0.5:
        meshes += props.room(rng, nose[2] + rng.uniform(0.05, 0.5), 3)
    middle = nose + pose.rotation @ [0, 0, 0.1 * away] + [0, rng.uniform(0, 0.06), 0]
    half_side = rng.uniform(0.12, 0.16) if rng.random() < 0.25 else rng.uniform(0.2, 0.33)
    frame = sensor.around(middle, half_side).capture(meshes, rng)
    if half_side < 0.135 and not away:  # a face cut out of its scene, as point clouds are often stored
        frame.values[frame.depth() > nose[2] + rng.uniform(0.07, 0.14)] = 0
    shows = pose.turn < AWAY_TURN and not body.appearance.mask  # a mask's shape must never be taken for a stranger's
    return Scene(frame, replace(pose, nose=sensor.apparent(pose.nose)) if shows else None)


def _non_face(rng: Generator) -> Scene:
    sensor, place = SimulatedSensor.draw(rng), random_position(rng, rng.uniform(0.5, 1.9))
    if rng.random() < 0.2:
        return Scene(sensor.around(np.array([0, 0, 1.0]), 0.35).capture(props.tabletop(rng), rng), None)
    pose = Pose.from_angles(place, *rng.normal(0, [25, 25, 40]))
    kind = rng.choice([*props.DECOYS, "hand", "cloth", "lumps", "lumps", "lumps"])
    decoy = props.decoy(rng, kind).moved(pose.rotation * rng.uniform(0.85, 1.5 if kind == "lumps" else 1.1), place)
    return Scene(sensor.around(place, 0.22).capture([decoy, *props.room(rng, place[2], 3)], rng), None)
