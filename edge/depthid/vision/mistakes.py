"""Tries the likely mistakes in how frames are declared, and names the one whose correction yields a face.

It only advises. A guess is never applied, since a face that is read wrongly can be given a wrong name.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from depthid.sensors.disparity import NO_READING, USUAL, disparity_metres
from depthid.sensors.frame import Frame
from depthid.vision.face import Face
from depthid.vision.face_detector import FaceDetector, VisionModels

# The verifier's log odds. Nine real faces in ten pass it; real frames that are turned the wrong way reach 5.
CLEAR_FACE_SCORE = 7.5
AGREEING_FRAMES = 2
# A badly wrong camera file gives half of all faces or more a wrong size, and a small child's has it now and then.
WRONG_SIZE_SHARE = 0.4
_CONCLUSIVE_FRAMES = 4  # once so many agree, the rest are not tried
_BETTER_BY = 2.0  # than the best face in the frame as it was declared
_COMMON_UNITS_M = (0.001, 0.0002, 0.0001)  # millimetres; TUM's 5,000 values a metre; the D405's
# Millimetres above three spare bits; the L515's. Each is a quarter over a common unit, which wins a close call.
_RARE_UNITS_M, _RARE_PENALTY = {0.000125: 0.0001, 0.00025: 0.0002}, 3.0
# Intrinsics of another sensor or image size. With a factor nearer to 1, a small child's face would pass for a mistake.
_FOCAL_FACTORS = (0.5, 1.5, 2.0)
_LARGEST_RAW = 1100  # a Kinect gives no value between this and "no reading"
_RAW_HOLES = 0.01  # of the pixels; no scene has so many at exactly 2,047 mm and none else beyond 1.1 m
_RAW_STRIDE = 8  # every eighth row and column show whether values can be raw


@dataclass(frozen=True, slots=True)
class Mistake:
    """The corrections that together make a face appear. A field at its default needs none."""

    rotation: int | None = None  # the setting that is right, clockwise in degrees
    depth_unit_m: float | None = None
    swapped_bytes: bool = False
    raw_values: bool = False
    wrong_focal_length: bool = False  # a face's size tells the right one too roughly to advise it

    @property
    def advice(self) -> str:
        sentences = []
        if self.swapped_bytes:
            sentences.append(
                "A face appears when the two bytes of each depth value are swapped, so their byte order is wrong. "
                "Save the frames as 16-bit PNG, or as PGM with the high byte first."
            )
        if self.raw_values:
            sentences.append(
                "The frames hold a Kinect's raw 11-bit values, not distances. "
                'Convert them to millimetres, or record with "depthid record".'
            )
        if unit := self.depth_unit_m:
            sentences.append(
                f"A face appears when depth is read as {1 / unit:,.0f} values a metre, so the declared unit is wrong. "
                f"Set depth_unit_m = {unit:g} in the camera file."
            )
        if unit and unit in _RARE_UNITS_M:
            sentences.append(f"If that face was a small one, try depth_unit_m = {_RARE_UNITS_M[unit]:g} first.")
        if self.wrong_focal_length:
            sentences.append(
                "A face appears with a very different focal length, so the intrinsics belong to another sensor or "
                "image size. Check fx and fy in the camera file (camera.toml, or --camera)."
            )
        if self.rotation is not None:
            sentences.append(
                "A face appears when the image is turned, so the sensor is on its side or upside down, or the rotation "
                f"is set wrongly. Give --rotation {self.rotation}, or set rotation = {self.rotation} in the settings."
            )
        return " ".join(sentences)


def diagnose(
    models: VisionModels, frames: Sequence[Frame], rotation: int = 0, pause: Callable[[], None] = lambda: None
) -> Mistake | None:
    """The mistake that a few frames, as the sensor gave them, agree on. None if they need no correction or none helps.

    `rotation` is the setting in use. Each frame costs up to 32 searches, and `pause` is called before each.
    """
    trials: list[Mistake | None] = []
    for frame in frames:
        trials.append(trial := try_mistakes(models, frame, rotation, pause))
        if trial and trials.count(trial) >= _CONCLUSIVE_FRAMES:
            break
    return agreed(trials, min(AGREEING_FRAMES, len(frames)))


def agreed(trials: Iterable[Mistake | None], needed: int = AGREEING_FRAMES) -> Mistake | None:
    """The commonest outcome of `try_mistakes`, if it is a correction that came up often enough."""
    for mistake, count in Counter(filter(None, trials)).most_common(1):
        if count >= needed and mistake != Mistake():
            return mistake
    return None


def try_mistakes(
    models: VisionModels, frame: Frame, rotation: int = 0, pause: Callable[[], None] = lambda: None
) -> Mistake | None:
    """The correction that gives the best face. An empty one if the frame is right as it is; None with no sure face."""
    detector = FaceDetector(models)

    def sure_faces(reading: Frame, turn: int) -> list[Face]:
        pause()
        return [
            face for face in detector.search(reading.turned(turn)) if face.score >= CLEAR_FACE_SCORE and not face.flaw
        ]

    declared = max((face.score for face in sure_faces(frame, rotation)), default=0.0)
    if declared and is_raw(frame):
        return Mistake(raw_values=True)  # however good a face the raw values give as distances
    found = [
        (_typicality(face) - _RARE_PENALTY * (mistake.depth_unit_m in _RARE_UNITS_M), mistake)
        for mistake, reading in _corrections(frame, rotation)
        # Raw values pass for a face at the wrong distance, so they alone are tried on a frame that has a face.
        if mistake.raw_values or not declared
        for face in sure_faces(reading, rotation if mistake.rotation is None else mistake.rotation)
        if face.score >= declared + _BETTER_BY
    ]
    if found:
        return max(found, key=lambda each: each[0])[1]
    return Mistake() if declared else None


def may_be_raw(frame: Frame) -> bool:
    """Whether values that are declared as distances could be a Kinect's raw ones."""
    if _unit_of(frame) is None:
        return False
    values = frame.values[::_RAW_STRIDE, ::_RAW_STRIDE]
    return bool(np.all((values <= _LARGEST_RAW) | (values == NO_READING)))


def is_raw(frame: Frame) -> bool:
    """Whether values that are declared as distances must be raw ones, since they keep the mark for "no reading"."""
    return may_be_raw(frame) and bool(np.mean(frame.values[::_RAW_STRIDE, ::_RAW_STRIDE] == NO_READING) > _RAW_HOLES)


def _typicality(face: Face) -> float:
    """Units a quarter apart give equally sure faces, and the right one gives the more ordinary face."""
    return face.score - 2 * face.proportions.deviation - 30 * abs(face.proportions.size)


def _corrections(frame: Frame, rotation: int) -> Iterator[tuple[Mistake, Frame]]:
    for mistake, reading in _readings(frame):
        for turn in (0, 90, 180, 270):
            if (correction := replace(mistake, rotation=None if turn == rotation else turn)) != Mistake():
                yield correction, reading
    for factor in _FOCAL_FACTORS:
        camera = replace(frame.camera, fx=factor * frame.camera.fx, fy=factor * frame.camera.fy)
        yield Mistake(wrong_focal_length=True), replace(frame, camera=camera)


def _readings(frame: Frame) -> Iterator[tuple[Mistake, Frame]]:
    yield Mistake(), frame
    yield Mistake(swapped_bytes=True), replace(frame, values=frame.values.byteswap())
    if may_be_raw(frame):
        yield Mistake(raw_values=True), replace(frame, metres=disparity_metres(USUAL))
    if declared := _unit_of(frame):
        for unit in (*_COMMON_UNITS_M, *_RARE_UNITS_M):
            if not math.isclose(unit, declared, rel_tol=0.01):
                yield Mistake(depth_unit_m=unit), replace(frame, metres=frame.metres * np.float32(unit / declared))


def _unit_of(frame: Frame) -> float | None:
    """None if the values are not proportional to depth, as a Kinect's raw ones are not."""
    unit = float(frame.metres[1])
    return unit if unit and math.isclose(frame.metres[1000], 1000 * unit, rel_tol=0.001) else None
