"""A few seconds of what the sensor sees, as numbers that hold neither a face nor a name."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from depthid.sensors.frame import Frame, Intrinsics
from depthid.service.monitor.blindness import thumbnail, valid_share, yield_to_frame_loop
from depthid.vision.face import Face
from depthid.vision.face_detector import VisionModels
from depthid.vision.mistakes import diagnose

SAMPLE_S, MIN_SAMPLE_S, MAX_SAMPLE_S = 10.0, 1.0, 60.0
KEPT_FRAMES = 4  # for trying mistakes on


class SampleRequest(msgspec.Struct, frozen=True):
    """The payload of `look/get`."""

    seconds: Annotated[float, msgspec.Meta(ge=MIN_SAMPLE_S, le=MAX_SAMPLE_S)] = SAMPLE_S


class Position(msgspec.Struct, frozen=True):
    """Where a face is and how it is turned. `x` and `y` run from 0 to 1 across and down the upright image."""

    distance_m: float
    yaw: float
    pitch: float
    roll: float
    x: float
    y: float


class SensorSample(msgspec.Struct, frozen=True):
    """The payload of `look`. Where a frame has several faces, the nearest counts."""

    frames: int
    fps: float | None
    valid_pixels: float
    frozen: bool
    frames_with_face: int
    flaws: dict[str, int]  # of those frames, how many had each reason not to be judged
    position: Position | None  # the median
    mistake: str | None  # advice


class SensorSampler:
    """Collects the frames of one sample and summarises them."""

    def __init__(self, models: VisionModels, rotation: int) -> None:
        self._models, self._rotation = models, rotation
        self._times: list[float] = []
        self._valid: list[float] = []
        self._positions: list[Position] = []
        self._flaws: Counter[str] = Counter()
        self._kept: list[Frame] = []
        self._keep_every = 1
        self._changed = False

    def add(self, frame: Frame, faces: Sequence[Face], now: float) -> None:
        if len(self._times) % self._keep_every == 0:
            self._keep(frame)
        self._times.append(now)
        self._valid.append(valid_share(frame))
        self._changed = self._changed or not np.array_equal(thumbnail(frame), thumbnail(self._kept[0]))
        if face := min(faces, key=lambda face: face.pose.distance, default=None):
            upright = frame.turned(self._rotation)
            self._positions.append(_position(face, upright.camera, upright.values.shape))
            self._flaws.update([face.flaw] if face.flaw else [])

    def summary(self) -> SensorSample:
        """After at least one frame. It searches the kept frames many times, so it is not for the frame loop."""
        frames, span = len(self._times), self._times[-1] - self._times[0]
        columns = zip(*map(msgspec.structs.astuple, self._positions), strict=True)
        medians = [round(sorted(column)[len(column) // 2], 2) for column in columns]
        mistake = diagnose(self._models, self._kept, self._rotation, yield_to_frame_loop)
        return SensorSample(
            frames=frames,
            fps=round((frames - 1) / span, 1) if span > 0 else None,
            valid_pixels=round(sum(self._valid) / frames, 2),
            frozen=frames > 1 and not self._changed,
            frames_with_face=len(self._positions),
            flaws=dict(self._flaws),
            position=Position(*medians) if medians else None,
            mistake=mistake.advice if mistake else None,
        )

    def _keep(self, frame: Frame) -> None:
        """Thins out what is kept, so that it stays spread over the sample, however long that is."""
        self._kept.append(frame)
        if len(self._kept) > KEPT_FRAMES:
            self._kept, self._keep_every = self._kept[::2], 2 * self._keep_every


def _position(face: Face, camera: Intrinsics, shape: tuple[int, ...]) -> Position:
    x, y, z = face.pose.nose.tolist()
    column, row = camera.cx + camera.fx * x / z, camera.cy + camera.fy * y / z
    return Position(face.pose.distance, *face.pose.angles(), column / shape[1], row / shape[0])
