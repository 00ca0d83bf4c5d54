"""Specifies simulated clips: who is rendered, doing what, by which device. A spec always gives the same frames."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from depthid.sensors.clip import Frames
from depthid.sensors.frame import FRAME_INTERVAL, Frame
from depthid.vision.face import Pose, rotation_of
from depthid_tools.datasets.simulator import clips, props
from depthid_tools.datasets.simulator.anatomy import draw_expression
from depthid_tools.datasets.simulator.appearance import Appearance
from depthid_tools.datasets.simulator.body import Body
from depthid_tools.datasets.simulator.clips import PosedBody
from depthid_tools.datasets.simulator.head_model import load_head_model
from depthid_tools.datasets.simulator.sensor import KINDS, SimulatedSensor

_STREAM = 0xE7A1  # keeps these people apart from training's, whatever the seeds

HOUSEHOLD = 5
DEVICES = 10  # devices of each kind; a household and its visitors share one
CHANGES = ("new hair", "a beard", "glasses", "5% growth")
CALIBRATION_ERROR = 0.02
STANCE_FRAMES = 150  # for which someone who lingers keeps roughly one pose

HEIGHTS_M = (1.1, 1.9)
ADULT_M = 1.55  # anyone shorter has a child's face
NOSE_BELOW_CROWN_M = 0.14
WALK_FROM_M, WALK_TO_M, WALK_SPEED = 3.0, 0.3, 1.2
MOUNT_HEIGHT_M, MOUNT_TILT, MOUNT_PAN = 1.2, 10.0, 15.0  # tilted up, and turned towards the path
PATH_BESIDE_M = (0.25, 0.45)


@dataclass(frozen=True)
class ClipSpec:
    """A `Clip` that is rendered on demand.

    Its `scene` is a decoy, a thesis set, a change, one that `_sequence` names, or else a visit. The words in `group`
    and `scene` seed the random numbers, so changing one changes the people.
    """

    head_model: Path
    seed: int
    group: str  # each has its own people; every third "stranger" is unlike any that training saw, as is their device
    number: int
    scene: str
    length: int = 30
    kind: str = KINDS[0]
    device: int | None = None  # by default their household's
    miscalibrated: bool = False
    live = False

    @property
    def person(self) -> str:
        return f"{self.group} {self.number}"

    @property
    def name(self) -> str:
        return f"{self.person}, {self.scene}"

    @property
    def unusual(self) -> bool:
        return self.group == "stranger" and self.number % 3 == 0

    def frames(self) -> Frames:
        rng, sensor = self._rng(self.name, self.kind), self._sensor()
        if self.scene in props.DECOYS:
            yield from self._decoy(sensor, rng)
        elif self.scene == "linger":
            yield from self._linger(sensor, rng)
        else:
            yield from clips.render(self._sequence(rng), sensor, rng, crop=True)

    def enters_view(self) -> bool:
        """Whether the nose is ever inside the image."""
        sensor = self._sensor()
        camera, (rows, columns) = sensor.camera, sensor.shape
        x, y, z = np.array([posed.pose.nose for posed in self._sequence(self._rng(self.name, self.kind))]).T
        across, down = camera.cx + camera.fx * x / z, camera.cy + camera.fy * y / z
        return bool(np.any((across >= 0) & (across < columns) & (down >= 0) & (down < rows)))

    def _rng(self, *purpose: object) -> Generator:
        return np.random.default_rng([_STREAM, self.seed, *(zlib.crc32(str(word).encode()) for word in purpose)])

    def _sensor(self) -> SimulatedSensor:
        device = self.number // HOUSEHOLD % DEVICES if self.device is None else self.device
        sensor = SimulatedSensor.draw(self._rng("door", self.kind, device), self.kind, unusual=self.unusual)
        if not self.miscalibrated:
            return sensor
        error = 1 + CALIBRATION_ERROR * (-1) ** self.number
        return replace(sensor, focal_error=error) if self.number % 4 < 2 else replace(sensor, depth_error=error)

    def _height(self) -> float:
        return self._rng(self.person, "height").uniform(*HEIGHTS_M)

    def _body(self) -> Body:
        body = Body.draw(load_head_model(self.head_model), self._rng(self.person), unusual=self.unusual)
        if self.group == "walker":
            youth = max(0.0, (ADULT_M - self._height()) / (ADULT_M - HEIGHTS_M[0]))
            appearance = replace(body.appearance, beard_m=0.0) if youth else body.appearance
            return replace(body, anatomy=replace(body.anatomy, youth=youth), appearance=appearance)
        if self.group == "changer":  # so that each change is a real one
            return replace(body, appearance=replace(body.appearance, beard_m=0.0, glasses=False, headscarf=False))
        return body

    def _sequence(self, rng: Generator) -> list[PosedBody]:
        body = self._body()
        if self.scene in clips.SETS:  # one session, as in the thesis
            return clips.thesis_set(body, self.scene, rng, self.length)
        if self.scene == "enrolment":
            return clips.enrolment(body, rng, self.length)
        body = _changed(body.another_day(rng), self.scene, rng)
        if self.scene == "walk":
            return _walk(body, self._height(), rng)
        if self.scene in ("expression", "occlusion"):
            return [_hard_pose(body, self.scene, rng) for _ in range(self.length)]
        return clips.visit(body, rng, self.length)

    def _linger(self, sensor: SimulatedSensor, rng: Generator) -> Iterator[Frame]:
        """One visit after another on the same spot, so that they show many sides, and little is held in memory."""
        body, spot = self._body(), clips.random_position(rng, rng.uniform(0.6, 1.2), 0.8)
        for start in range(0, self.length, STANCE_FRAMES):
            stance = clips.visit(body, rng, min(STANCE_FRAMES, self.length - start))
            shift = spot - np.mean([posed.pose.nose for posed in stance], axis=0)
            moved = [replace(posed, pose=Pose(posed.pose.rotation, posed.pose.nose + shift)) for posed in stance]
            for frame in clips.render(moved, sensor, rng, crop=True):
                yield replace(frame, time=frame.time + start * FRAME_INTERVAL)

    def _decoy(self, sensor: SimulatedSensor, rng: Generator) -> Iterator[Frame]:
        decoy, place = props.decoy(rng, self.scene), clips.random_position(rng, rng.uniform(0.6, 1.2), 0.8)
        for number, step in enumerate(clips.random_drift(rng, self.length, [0.02, 0.02, 0.03, 12, 12, 12])):
            pose = Pose.from_angles(place + step[:3], *step[3:])
            meshes = [decoy.moved(pose.rotation, pose.nose)]
            yield sensor.around(pose.nose).capture(meshes, rng, number * FRAME_INTERVAL)


def _changed(body: Body, scene: str, rng: Generator) -> Body:
    if scene == "5% growth":
        return replace(body, anatomy=replace(body.anatomy, growth=1.05))
    looks = {
        "new hair": replace(Appearance.draw(rng), beard_m=0.0, glasses=False, headscarf=False),
        "a beard": replace(body.appearance, beard_m=rng.uniform(0.004, 0.016)),
        "glasses": replace(body.appearance, glasses=True),
    }
    return replace(body, appearance=looks.get(scene, body.appearance))


def _hard_pose(body: Body, scene: str, rng: Generator) -> PosedBody:
    posed = clips.visit(body, rng, 1)[0]
    if scene == "expression":
        return replace(posed, expression=draw_expression(body.model, rng, rng.uniform(0.8, 1)))
    return replace(posed, props=(props.hand_before(posed.pose, rng),))


def _walk(body: Body, height_m: float, rng: Generator) -> list[PosedBody]:
    """They look where they are going, not at the sensor. The room's axes are those of a level, unturned camera."""
    ahead = np.arange(WALK_FROM_M, WALK_TO_M, -WALK_SPEED * FRAME_INTERVAL)
    stride = 2 * np.pi * ahead / (0.42 * height_m) + rng.uniform(0, 4 * np.pi)  # a step is 42% of one's height
    beside = rng.uniform(*PATH_BESIDE_M) + 0.02 * np.sin(stride / 2)
    below = MOUNT_HEIGHT_M - height_m + NOSE_BELOW_CROWN_M + 0.02 * np.sin(stride)
    to_camera = rotation_of(-MOUNT_PAN, -MOUNT_TILT, 0).T
    angles = rng.normal([0, -3, 0], [8, 6, 3]) + clips.random_drift(rng, len(ahead), [5, 3, 2])
    expressions = clips.talking(body, rng, len(ahead), 0.5)
    return [
        PosedBody(body, Pose(to_camera @ rotation_of(*turn), to_camera @ place), expression, to_camera)
        for place, turn, expression in zip(np.column_stack([beside, below, ahead]), angles, expressions, strict=True)
    ]
