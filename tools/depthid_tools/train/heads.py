"""Trains the networks that find heads, on simulated rooms."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator
from rich.progress import track
from scipy import ndimage
from scipy.special import expit

from depthid.kernels.arrays import F32x2
from depthid.vision import heads
from depthid.vision.coarse_depth import CoarseDepth
from depthid.vision.heads import BUILD, FACING, INPUTS, OFFSET, OFFSET_UNIT_M, OUTPUTS, SCORE, HeadModels
from depthid.vision.network import Network
from depthid_tools.datasets.rooms.room import visible_share
from depthid_tools.datasets.rooms.stills import Still, still_batch
from depthid_tools.harness.code_digest import TOOLS, code_digest
from depthid_tools.train.head_convnet import HeadConvnet
from depthid_tools.train.perceptron import Gradient, Perceptron
from depthid_tools.train.training_run import TrainingRun, stacked

BATCHES, _ROOMS = 70, 80  # in each batch
_HIDDEN = (48, 32)
_STEPS, _BATCH = ((3000, 0), (10_000, 15_000), (40_000, 80_000)), 128  # of the proposer and the verifier, in each round
_EASY_NEGATIVES, _HARD_NEGATIVES = 2, 2  # of a still, in each round
_POSITIVES = 1.5  # of each head, from each source
_LIKED = 16  # candidates of a still, among which the hard ones are sought
_ON_HEAD_M, _OFF_HEAD_M = 0.14, 0.2  # places in between are not trained on
_FACING_DEGREES, _FACING_RANGE_M = 50.0, 1.8  # further away, nothing asks which way a head faces
_LEAST_VISIBLE = 0.4  # of a head that is to be found
# Of `Figure.build`, so that the networks give each measure in standard deviations.
_USUAL_BUILD, _BUILD_SPREAD = (
    np.array([0.19, 0.25, 0.27, 0.26, 0.96, 0.22]),
    np.array([0.033, 0.025, 0.067, 0.03, 0.109, 0.017]),
)
_QUANTUM = 127  # inputs are kept as bytes


def train_heads(run: TrainingRun) -> HeadModels:
    """Each round sees the stills anew, and adds what the networks so far most readily take for a head."""
    rooms = max(2, min(_ROOMS, round(_ROOMS * BATCHES * run.scale / 16)))  # a trial run has small batches too
    batches = run.batches("rooms", BATCHES, still_batch, rooms, code_digest(TOOLS / "datasets/rooms"))
    stills, rng = [still for batch in batches for still in batch], run.rng("heads")
    proposer, verifier = Perceptron.random([INPUTS, *_HIDDEN, OUTPUTS], rng), HeadConvnet.untrained(rng)
    inputs, targets = np.empty((0, INPUTS), np.int8), np.empty((0, OUTPUTS), np.float32)
    miners: list[Network] = []
    for done, steps in enumerate(_STEPS):
        shown = track(stills if miners else stills[::6], "Examples")
        inputs, targets = stacked([(inputs, targets), *(_labelled(_varied(s, rng), miners, rng) for s in shown)])
        batch, miners = partial(_batch, inputs, targets, rng), []
        for network, count in zip((proposer, verifier), steps, strict=True):
            if count:
                network.fit("Heads", batch, max(20, round(count * run.scale)), rate=3e-3 / (1 + done / 2), decay=0.04)
                miners.append(Network(network.to_onnx()))
    return HeadModels(*miners)


def _batch(inputs: np.ndarray, targets: F32x2, rng: Generator) -> tuple[F32x2, Gradient]:
    chosen = rng.integers(len(inputs), size=_BATCH)
    return inputs[chosen] * np.float32(1 / _QUANTUM), partial(_gradient, targets=targets[chosen])


def _gradient(outputs: F32x2, targets: F32x2) -> F32x2:
    """Of the cross-entropy of score and facing, and of a Huber loss on the rest. Only heads have more than a score."""
    gradient = 0.4 * np.clip(outputs - targets, -1, 1)
    gradient[:, BUILD] *= 0.4
    gradient[:, : OFFSET.start] = expit(outputs[:, : OFFSET.start]) - targets[:, : OFFSET.start]
    gradient[:, FACING] = np.nan_to_num(gradient[:, FACING])
    gradient[:, FACING:] *= targets[:, SCORE, None]
    return np.asarray(gradient / len(outputs), np.float32)


def _varied(still: Still, rng: Generator) -> Still:
    """Stretched, mirrored, blurred, blind to far walls, or cut to a window round a head as some recordings are."""
    metres, (fx, fy, cx, cy), truth = still.depth.metres.astype(np.float32), still.depth.intrinsics, still.heads
    if rng.random() < 0.5:
        metres, cx, truth = metres[:, ::-1], metres.shape[1] - 1 - cx, [(-x, y, z) for x, y, z in truth]
    wider, taller = (rng.uniform(0.93, 1.07) * rng.uniform(0.95, 1.05, 2)).tolist()
    fx, fy, truth = fx / wider, fy / taller, [(wider * x, taller * y, z) for x, y, z in truth]
    if rng.random() < 0.2:
        total, weight = ndimage.gaussian_filter([metres, metres > 0], rng.uniform(0.5, 1.2), axes=(1, 2), truncate=2)
        metres = np.divide(total, weight, out=np.zeros_like(total), where=weight > 0.6)
    if rng.random() < 0.15:
        metres = metres * (metres < max([1.0, *(head[2] for head in truth)]) + rng.uniform(0.4, 2))
    depth, near = CoarseDepth(metres, (fx, fy, cx, cy)), [head for head in truth if 0.4 < head[2] < 1.4]
    if near and rng.random() < 0.25:
        (x, y, z), (left, up, right, down) = near[0], rng.uniform(0.11, 0.25, 4)
        top, first = np.maximum(depth.pixel((x - left, y - up, z)), 0).tolist()
        bottom, last = np.maximum(depth.pixel((x + right, y + down + 0.03, z)), 0).tolist()
        if (window := metres[top:bottom, first:last]).size:
            metres, cx, cy = window, cx - first, cy - top
    builds = [build * [wider, wider, 1, 1, taller, taller] for build in still.builds]
    return Still(CoarseDepth(np.ascontiguousarray(metres), (fx, fy, cx, cy)), truth, still.turns, builds)


def _labelled(still: Still, miners: Sequence[Network], rng: Generator) -> tuple[np.ndarray, ...]:
    """The detector's own candidates, and places as following gives them: near heads, and where heads no longer are."""
    depth, truth = still.depth, np.array([*still.heads, (0, 0, -9)])
    found = heads.candidates(depth)
    liked = found if miners else found[:0]
    for network in miners if len(found) else ():
        outputs = network(heads.patches(depth, liked))
        liked = (liked + OFFSET_UNIT_M * outputs[:, OFFSET])[np.argsort(-outputs[:, SCORE])][:_LIKED]
    moved = [truth[:-1] + rng.normal(0, spread, truth[:-1].shape) for spread in (0.02, 0.2)]
    places = np.concatenate([liked, found, *moved]).astype(np.float32)
    offsets = truth - places[:, None]
    gaps = np.linalg.norm(offsets * [1, 1, 0.6], axis=2)
    owner, gap, index = gaps.argmin(1), gaps.min(1), np.arange(len(places))
    visible = np.array([*(visible_share(depth, head) for head in still.heads), 0])[owner]
    on_head = (gap < _ON_HEAD_M) & (visible > _LEAST_VISIBLE)
    source = np.repeat(np.arange(4), [len(liked), len(found), *map(len, moved)])
    positive = on_head & (source == 2)
    # Hard negatives are centred by the networks, so positives must be too, or being centred would speak against a head.
    for own in (on_head & (source == 0), on_head & (source == 1)):
        positive |= own & (rng.random(len(places)) * np.bincount(owner, own, len(truth))[owner] < _POSITIVES)
    negatives = np.flatnonzero(((gap > _OFF_HEAD_M) | (visible == 0)) & (places[:, 2] > 0.3))
    hard = negatives[negatives < len(liked)][: 3 * _HARD_NEGATIVES : 3]
    easy = rng.permutation(negatives)[: _EASY_NEGATIVES if miners else 4 * _EASY_NEGATIVES]
    vacated = negatives[negatives >= len(liked) + len(found)][:1]
    chosen = np.concatenate([np.flatnonzero(positive), hard, easy, vacated])
    facing = np.where(places[:, 2] < _FACING_RANGE_M, np.array([*still.turns, 180])[owner] < _FACING_DEGREES, np.nan)
    builds = (np.array([*still.builds, _USUAL_BUILD]) - _USUAL_BUILD) / _BUILD_SPREAD
    targets = np.column_stack([positive, facing, offsets[index, owner] / OFFSET_UNIT_M, builds[owner]])
    inputs = np.rint(heads.patches(depth, places[chosen]) * _QUANTUM).astype(np.int8)
    return inputs, targets[chosen].astype(np.float32)
