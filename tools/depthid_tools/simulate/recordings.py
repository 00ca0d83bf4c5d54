"""The folders that `depthid simulate` writes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.random import Generator
from rich.progress import track

from depthid.errors import DepthidError
from depthid.sensors.formats.recording import write_clip
from depthid.sensors.frame import FRAME_INTERVAL
from depthid.vision.face import Pose
from depthid_tools.datasets.simulator import clips, props
from depthid_tools.datasets.simulator.body import Body
from depthid_tools.datasets.simulator.head_model import HeadModel
from depthid_tools.datasets.simulator.mesh import Mesh
from depthid_tools.datasets.simulator.sensor import SimulatedSensor

_STREAM = 1  # keeps these people apart from training's, whatever the seeds
_NAMES = ("ada", "ben", "cy")
_GAP_FRAMES = 33
_AHEAD = np.array([0, 0, 0.8])


@dataclass(frozen=True)
class RecordingOptions:
    """What `depthid simulate` was asked for, with the sensor and room that all its clips share."""

    model: HeadModel
    out: Path
    people: int
    frames: int
    kind: str
    calibration: float
    small: bool
    seed: int

    def __post_init__(self) -> None:
        if min(self.people, self.frames) < 1 or self.seed < 0 or not 0 <= self.calibration <= 0.2:
            raise DepthidError("--people and --frames must be 1 or more, --seed 0 or more, and --calibration 0 to 0.2.")
        if self.out.exists() and any(self.out.iterdir()):
            raise DepthidError(f"{self.out} is not empty. Name a new folder.")

    @cached_property
    def rng(self) -> Generator:
        return np.random.default_rng([_STREAM, self.seed])

    @cached_property
    def _sensor(self) -> SimulatedSensor:
        sensor = SimulatedSensor.draw(self.rng, self.kind, calibration=self.calibration)
        return sensor.around(_AHEAD, 0.21) if self.small else sensor

    @cached_property
    def _room(self) -> list[Mesh]:
        return [] if self.small else props.room(self.rng, 1.5)

    def bodies(self, count: int) -> Iterator[Body]:
        for _ in track(range(count), "Simulating", transient=True):
            yield Body.draw(self.model, self.rng)

    def meshes(self, sequence: Sequence[clips.PosedBody]) -> Iterator[list[Mesh]]:
        """In a narrow view, people are moved to its middle."""
        shift = -self.small * np.mean([posed.pose.nose for posed in sequence], 0) * [1, 1, 0]
        for posed in sequence:
            yield replace(posed, pose=Pose(posed.pose.rotation, posed.pose.nose + shift)).meshes()

    def write(self, folder: str, scenes: Iterable[list[Mesh]]) -> int:
        frames = (self._sensor.capture([*s, *self._room], self.rng, i * FRAME_INTERVAL) for i, s in enumerate(scenes))
        return write_clip(self.out / folder, frames, compression=9 if self.small else 1)


def write_sets(options: RecordingOptions) -> int:
    return sum(
        options.write(f"p{number:02}/{name}", options.meshes(clips.thesis_set(body, name, options.rng, options.frames)))
        for number, body in enumerate(options.bodies(options.people), 1)
        for name in clips.SETS
    )


def write_visits(options: RecordingOptions) -> int:
    """In `visit` they come one by one, the stranger last but one."""
    rng = options.rng
    *members, stranger = options.bodies(options.people + 1)
    names = [*_NAMES, *(f"p{number:02}" for number in range(len(_NAMES) + 1, options.people + 1))]
    folders = [*(f"people/{name}" for name in names[: options.people]), "stranger"]
    written = sum(
        options.write(folder, options.meshes(clips.enrolment(body, rng, min(options.frames, 20))))
        for folder, body in zip(folders, [*members, stranger], strict=True)
    )

    def coming_and_going() -> Iterator[list[Mesh]]:
        for body in [*members[:-1], stranger, members[-1]]:
            frames = options.frames * (2 if body is stranger else 1)  # a stranger takes longer to decide on
            yield from options.meshes(clips.visit(body.another_day(rng), rng, frames, rng.uniform(0.75, 0.9)))
            yield from [[]] * _GAP_FRAMES

    return written + options.write("visit", coming_and_going())


def write_no_faces(options: RecordingOptions) -> int:
    rng = options.rng
    written = options.write("clutter", (props.tabletop(rng) for _ in range(options.frames)))
    for kind in props.DECOYS:
        decoy, path = props.decoy(rng, kind), clips.random_drift(rng, options.frames, [0.03, 0.03, 0.05, 10, 10, 10])
        poses = (Pose.from_angles(_AHEAD + step[:3], *step[3:]) for step in path)
        written += options.write(kind.replace(" ", "-"), ([decoy.moved(pose.rotation, pose.nose)] for pose in poses))
    for number, body in enumerate(options.bodies(options.people), 1):
        turns = clips.random_drift(rng, options.frames, [25, 5, 3])
        sequence = [clips.PosedBody(body, Pose.from_angles(_AHEAD * 1.3, 180 + yaw, *rest)) for yaw, *rest in turns]
        written += options.write(f"facing-away-{number}", options.meshes(sequence))
    return written
