"""Finds heads from any side: one network proposes them among the places that stand free, and one verifies them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

import numpy as np

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x1, F32x2, I32x1, U8x2, f32, u32
from depthid.kernels.kernel import Kernel, inline
from depthid.vision.coarse_depth import CoarseDepth, Point
from depthid.vision.network import Network

MODEL_FILES = ("head-proposer.onnx", "head-verifier.onnx")
FARTHEST_M = 4.5  # a little beyond where people count, so that they are known by the time they get there
HEAD_RADIUS_M = 0.09
OFFSET_UNIT_M = 0.05  # of the network's way to the head
SCORE, FACING, OFFSET, BUILD = 0, 1, slice(2, 5), slice(5, 11)  # the network's outputs
OUTPUTS, _OFFSET_X = BUILD.stop, OFFSET.start

# Where the network's patch is sampled, in metres from the head: closely on the head, and loosely on the body.
_HALF = np.array([0.011, 0.033, 0.055, 0.08, 0.105, 0.135, 0.17, 0.22, 0.28, 0.36], np.float32)
ACROSS = np.concatenate([-_HALF[::-1], _HALF])
DOWN = np.array([-26, -20, -16, -13, -10, -7.5, -5, -2.5, 0, 2.5, 5, 7.5, 10, 12.5, 15, 19, 23, 28, 34, 42, 52, 64])
DOWN = (DOWN / 100).astype(np.float32)
_ROWS, _COLUMNS = len(DOWN), len(ACROSS)
_CELLS = _ROWS * _COLUMNS
_FIRST_ROW, _LAST_ROW, _FIRST_COLUMN, _LAST_COLUMN = 3, 17, 4, 15  # the part whose slopes are read: head and neck
SLOPE_ROWS, SLOPE_COLUMNS = (_FIRST_ROW, _LAST_ROW), (_FIRST_COLUMN, _LAST_COLUMN)
INPUTS = _CELLS + _CELLS // 4 + 2 * (_LAST_ROW - _FIRST_ROW) * (_LAST_COLUMN - _FIRST_COLUMN) + 1

_SPACING_M = 0.075  # the most between candidates, so that every head gets a few
_MOST_CANDIDATES, _CHUNK = 640, 64  # bound the time and the memory that any scene can take
_OWN_DEPTH_M = 0.12  # what lies further behind a head is background
_BEFORE_M = 0.15  # what lies further before it may hide it
_MOST_HEADS = 8
_WORTH_CENTRING, _LEAST_SCORE = -1.5, -2.5
_ONE_HEAD_M, _HIDDEN_M = 0.17, 0.12  # between two heads, and between their lines of sight
_SHOULDER_SCORE, _ABOUT_AS_GOOD, _NECK_M, _BODY_M = 2.5, 2.0, 0.15, 0.4
_RANGE_ERROR_M = 0.4  # of an expected place, when someone turns back


@dataclass(frozen=True, slots=True)
class Head:
    """One possible head in one frame."""

    position: Point  # the middle of the side that the sensor sees
    score: float  # the log odds that it is a person's head
    facing: float  # the log odds that its face is towards the sensor
    build: tuple[float, ...] = ()  # sizes of head and body, in standard deviations from the usual


@dataclass(frozen=True, eq=False)
class HeadModels:
    """The two networks that find heads. They take the same patches and give the same outputs."""

    proposer: Network
    verifier: Network

    @classmethod
    @cache
    def load(cls, folder: Traversable | None = None) -> "HeadModels":
        source = folder or files("depthid") / "models"
        try:
            return cls(*(Network((source / name).read_bytes()) for name in MODEL_FILES))
        except Exception as error:  # onnxruntime's errors have no narrower base
            raise DepthidError(f"The models in {source} are missing or damaged. Install depthid again.") from error

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, network in zip(MODEL_FILES, (self.proposer, self.verifier), strict=True):
            (folder / name).write_bytes(network.onnx)


def find_heads(
    models: HeadModels, depth: CoarseDepth, sought: U8x2 | None = None, expected: Sequence[Point] = ()
) -> list[Head]:
    """The likeliest first, within the mask `sought`. Each is judged from its own middle, as is each `expected`."""
    places = candidates(depth, sought)
    proposed = [place for place, _ in _judge(models.proposer, depth, places, _WORTH_CENTRING)]
    # The networks tolerate a wrong range and hardly correct it, so a followed head would drift off into the air.
    measured = (depth.on_surface(place, _RANGE_ERROR_M) for place in expected if _distinct(place, proposed))
    places = np.array([*proposed, *filter(None, measured)], np.float32)
    found = _judge(models.verifier, depth, places, _LEAST_SCORE)
    heads = [Head(place, outputs[SCORE], outputs[FACING], tuple(outputs[BUILD])) for place, outputs in found]
    return [head for head in heads if not _is_shoulder(head, heads)]


def candidates(depth: CoarseDepth, sought: U8x2 | None = None) -> F32x2:
    places = np.empty((_MOST_CANDIDATES, 3), np.float32)
    mask = np.ones(depth.metres.shape, np.uint8) if sought is None else sought
    return places[: free_standing_places(depth.metres, mask, *depth.intrinsics, places)]


def patches(depth: CoarseDepth, places: F32x2) -> F32x2:
    inputs = np.empty((len(places), INPUTS), np.float32)
    sample_head_patches(depth.metres, *depth.intrinsics, places, ACROSS, DOWN, inputs)
    return inputs


def _judge(network: Network, depth: CoarseDepth, places: F32x2, least: float) -> list[tuple[Point, list[float]]]:
    """The middle of each distinct head that scores over `least`, with the network's outputs; the best first."""
    if not len(places):
        return []
    chunks = [network(patches(depth, places[first : first + _CHUNK])) for first in range(0, len(places), _CHUNK)]
    outputs, best = np.concatenate(chunks), np.empty(_MOST_HEADS, np.int32)
    best = best[: suppress_weaker_heads(outputs, places, least, best)].tolist()
    return [(tuple(places[n].tolist()), outputs[n].tolist()) for n in best]


def _is_shoulder(head: Head, heads: Sequence[Head]) -> bool:
    """Or another part of a body: it is no clear head, and one that is about as good is above it."""
    (x, y, z), others = head.position, (other.position for other in heads if other.score > head.score - _ABOUT_AS_GOOD)
    below = any(y - oy > _NECK_M and math.hypot(ox - x, oz - z) < _BODY_M for ox, oy, oz in others)
    return below and head.score < _SHOULDER_SCORE


def _distinct(place: Point, others: Sequence[Point]) -> bool:
    return all(math.dist(place, other) > _ONE_HEAD_M for other in others)


@Kernel
def suppress_weaker_heads(outputs: F32x2, places: F32x2, least: float, best: I32x1) -> int:
    """Moves each place by its offset, then lists the best places of which none is near a better one."""
    scores = outputs[:, SCORE].copy()
    for n in range(len(places)):
        for axis in range(3):
            places[n, axis] += OFFSET_UNIT_M * outputs[n, _OFFSET_X + axis]
    for count in range(len(best)):
        top = best[count] = scores.argmax()
        if not scores[top] > least:
            return count
        for n in range(len(places)):
            share = places[top, 2] / max(places[n, 2], f32(0.1))
            across = math.hypot(share * places[n, 0] - places[top, 0], share * places[n, 1] - places[top, 1])
            along = abs(places[n, 2] - places[top, 2])
            if math.hypot(across, 0.7 * along) < _ONE_HEAD_M or (across < _HIDDEN_M and along < _RANGE_ERROR_M):
                scores[n] = least
    return len(best)


@inline
def _behind(metres: F32x2, row: float, column: float, z: float) -> float:
    """How far a sample lies behind `z`. One with no reading, or outside the image, lies far behind."""
    if not (0 <= row < metres.shape[0] - 0.5 and 0 <= column < metres.shape[1] - 0.5):
        return FARTHEST_M
    depth: float = metres[int(row + 0.5), int(column + 0.5)]
    return depth - z if depth > 0 else FARTHEST_M


@inline
def _squashed(value: float, half: float) -> float:
    return value / (abs(value) + half)


@Kernel
def free_standing_places(metres: F32x2, sought: U8x2, fx: float, fy: float, cx: float, cy: float, places: F32x2) -> int:
    """Lists points, nearest first, on something about as wide as a head, with little above or beside it.

    What is well before a point counts as free too, since it may be another person.
    """
    count, nearest = 0, 0.3
    for stride in (16, 11, 8, 6, 4, 3, 2):
        farthest = FARTHEST_M if stride == 2 else min(FARTHEST_M, _SPACING_M * fx / stride)
        for row in range(stride // 2, metres.shape[0], stride):
            for column in range(stride // 2, metres.shape[1], stride):
                z = metres[row, column]
                if not (sought[row, column] and nearest < z <= farthest) or count == len(places):
                    continue
                u, v = fx / z, fy / z
                left, right = _behind(metres, row, column - 0.2 * u, z), _behind(metres, row, column + 0.2 * u, z)
                if max(abs(left), abs(right)) < _OWN_DEPTH_M or abs(left + right) < _OWN_DEPTH_M / 3:  # a plane
                    continue
                inner = _behind(metres, row, column - 0.14 * u, z), _behind(metres, row, column + 0.14 * u, z)
                if min(max(abs(left), abs(inner[0])), max(abs(right), abs(inner[1]))) < _OWN_DEPTH_M:  # too wide
                    continue
                free, solid = int(left > _OWN_DEPTH_M) + int(right > _OWN_DEPTH_M), 0
                hidden = int(left < -_BEFORE_M) + int(right < -_BEFORE_M)
                for side in (-1, 0, 1):
                    above = _behind(metres, row - (0.21 - 0.06 * abs(side)) * v, column + 0.15 * side * u, z)
                    free += int(above > _OWN_DEPTH_M) * (2 - abs(side))
                    hidden += int(above < -_BEFORE_M) * (2 - abs(side))
                    for below in (0.0, 0.07):  # edges flicker in and out of the mask, so all of this must be in it
                        at_row, at_column = row + below * v, column + 0.04 * side * u
                        if abs(_behind(metres, at_row, at_column, z)) < _OWN_DEPTH_M:
                            solid += sought[int(at_row + 0.5), int(at_column + 0.5)]
                if free >= 1 and free + hidden >= 5 - int(free >= 4) and solid >= 3:
                    places[count, 0], places[count, 1], places[count, 2] = (column - cx) / u, (row - cy) / v, z
                    count += 1
        nearest = max(nearest, farthest)
    return count


@Kernel
def sample_head_patches(
    metres: F32x2, fx: float, fy: float, cx: float, cy: float, places: F32x2, across: F32x1, down: F32x1, inputs: F32x2
) -> None:
    """Fills each place's outline, then its relative depths, its slopes and its range, all from -1 to 1.

    The outline is 1 at the place's own depth, -1 behind it, and 0 where that is hidden or outside the image.
    """
    columns = np.empty(_COLUMNS, np.int32)
    depths, own = np.empty(_CELLS, np.float32), np.empty(_CELLS, np.float32)
    for n in range(len(places)):
        x, y, z = places[n, 0], places[n, 1], max(places[n, 2], f32(0.1))
        for j in range(_COLUMNS):
            columns[j] = math.floor(cx + fx * (x + across[j]) / z + 0.5)
        for i in range(_ROWS):
            row = math.floor(cy + fy * (y + down[i]) / z + 0.5)
            for j in range(_COLUMNS):
                inside = 0 <= row < metres.shape[0] and 0 <= columns[j] < metres.shape[1]
                depths[i * _COLUMNS + j] = metres[u32(row), u32(columns[j])] if inside else -1
        for k in range(_CELLS):
            behind = depths[k] - z
            seen = min(f32(1), max(f32(0), f32(2.5) + f32(6) * behind)) * f32(depths[k] > 0)
            own[k] = seen * min(f32(1), max(f32(0), f32(2) - f32(5) * behind))
            inputs[n, k] = f32(2) * own[k] - seen - f32(0.7) * f32(depths[k] == 0)
        filled = _CELLS
        for i in range(0, _ROWS, 2):
            for j in range(0, _COLUMNS, 2):
                k = u32(i * _COLUMNS + j + (j >= _COLUMNS // 2))
                inputs[n, u32(filled)] = own[k] * _squashed(depths[k] - z, f32(0.07))
                filled += 1
        for neighbour in (1, _COLUMNS):
            for i in range(_FIRST_ROW, _LAST_ROW):
                for j in range(_FIRST_COLUMN, _LAST_COLUMN):
                    k, other = u32(i * _COLUMNS + j), u32(i * _COLUMNS + j + neighbour)
                    inputs[n, u32(filled)] = own[k] * own[other] * _squashed(depths[other] - depths[k], f32(0.02))
                    filled += 1
        inputs[n, filled] = min(1, z / 2.5 - 1)
