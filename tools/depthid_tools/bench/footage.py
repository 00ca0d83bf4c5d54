"""The frames that are timed: recorded ones, and the scenes that are made from them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from depthid.errors import DepthidError
from depthid.sensors.frame import FRAME_INTERVAL, Frame, Intrinsics, linear_metres
from depthid.sensors.sources import open_clips
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector
from depthid_tools.datasets.reference import DESK_BEFORE_HAND, Reference, frames_in

SHIPPED = Path(__file__).with_name("frames")
MOST_FRAMES = 100  # taken from a source that the user names
NOISE_M = 0.0015  # at 1 m, growing with the square of the range, as a Kinect v1's does
FLICKER = 0.3  # the share of pixels that show their neighbour's depth, which makes outlines and holes restless
WIDE_SHAPE = (720, 1280)


@dataclass(frozen=True)
class Footage:
    """The frames that the benchmarks time."""

    origin: str
    person: Sequence[Frame]  # one face, in every frame
    scenes: Mapping[str, Sequence[Frame]]  # to search from scratch
    room: Frame  # no face

    @classmethod
    def open(cls, source: str | None, camera: str | None, rotation: int, detector: FaceDetector) -> "Footage":
        if source and (data := Reference.at(Path(source))):
            scenes = {"desk": data.desk, "turn": data.turn, "no-faces": data.no_faces}
            return cls("real frames", data.desk[: len(DESK_BEFORE_HAND)], scenes, data.no_faces[0])
        room = frames_in(SHIPPED / "room")
        if not source:
            person = frames_in(SHIPPED / "person")
            return cls("simulated frames", person, {"person": person, "clutter": room}, room[0])
        with closing(open_clips(source, camera)[0].frames()) as stream:
            frames = [frame.turned(rotation) for frame in islice(stream, MOST_FRAMES)]
        person = [frame for frame in frames if [face.flaw for face in detector.search(frame)] == [None]]
        if not person:
            raise DepthidError(f"The first {len(frames)} frames of {source} show no clear face. Face it alone, at 1 m.")
        return cls(f"frames of {source}", person, {"source": frames, "simulated clutter": room}, room[0])


def to_and_fro(frames: Sequence[Frame], length: int) -> Iterator[Frame]:
    """A clip of any length with no jump in it, at 30 frames a second."""
    for number, frame in enumerate(islice(cycle([*frames, *frames[-2:0:-1]]), length)):
        yield replace(frame, time=number * FRAME_INTERVAL)


def three_abreast(frames: Sequence[Frame], face: Face) -> list[Frame]:
    """The third of the image round the face, three times over."""
    camera, columns = frames[0].camera, frames[0].values.shape[1]
    third = -(-columns // 3)
    nose = camera.cx + camera.fx * face.pose.nose[0] / face.pose.nose[2]
    left = int(np.clip(nose - third / 2, 0, columns - third))
    moved = replace(camera, cx=camera.cx + third - left)
    picked = left + np.arange(columns) % third
    return [replace(frame, values=frame.values.take(picked, axis=1), camera=moved) for frame in frames]


def with_noise(room: Frame, count: int) -> list[Frame]:
    """A still scene as a sensor would show it, frame after frame."""
    rng, depth = np.random.default_rng(0), room.depth()
    frames = []
    for _ in range(count):
        beside = np.roll(depth, rng.choice([-1, 1], 2), axis=(0, 1))
        shown = np.where(rng.random(depth.shape) < FLICKER, beside, depth)
        depth_mm = 1000 * (shown + NOISE_M * shown**2 * rng.standard_normal(depth.shape))
        frames.append(Frame(depth_mm.round().clip(0, 65535).astype(np.uint16), linear_metres(0.001), room.camera))
    return frames


def widened(frame: Frame) -> Frame:
    """Enlarged to 1280 x 720, and mirrored at the sides to fill the width."""
    (rows, columns), camera = frame.values.shape, frame.camera
    scale = min(WIDE_SHAPE[0] / rows, WIDE_SHAPE[1] / columns)
    picked = [(np.arange(int(size * scale)) / scale).astype(int) for size in (rows, columns)]
    values = frame.values[np.ix_(*picked)]
    top, left = (np.subtract(WIDE_SHAPE, values.shape) // 2).tolist()
    margins = [(top, WIDE_SHAPE[0] - values.shape[0] - top), (left, WIDE_SHAPE[1] - values.shape[1] - left)]
    enlarged = Intrinsics(camera.fx * scale, camera.fy * scale, camera.cx * scale + left, camera.cy * scale + top)
    return replace(frame, values=np.ascontiguousarray(np.pad(values, margins, "symmetric")), camera=enlarged)
