"""Trains the nose forest: gradient boosting on seeds near noses and far from them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from rich.progress import track
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor

from depthid.kernels.arrays import F32x2
from depthid.vision.nose_forest import LEVELS, NoseForest, probe_seeds, seed_pixels
from depthid_tools.train.scenes import Scene
from depthid_tools.train.training_run import stacked

_NEAR_NOSE, _FAR_FROM_NOSE = 0.024, 0.04
_PROBES, _PROBES_PER_SPLIT = 240, 40
_TREES, _RATE = 64, 0.35
_SEEDS_PER_TREE = 70_000  # drawn by how wrong they still are
_FEATURE_UNIT = 0.001  # metres, so that a feature is one byte


def train_forest(scenes: Sequence[Scene], rng: Generator, scale: float = 1.0) -> NoseForest:
    seeds = max(3000, _SEEDS_PER_TREE * scale)
    probes = (rng.standard_normal((_PROBES, 2)) * rng.uniform(0.01, 0.05, (_PROBES, 1))).astype(np.float32)
    examples = [_examples(scene, probes, rng, mirror) for scene in track(scenes, "Seeds") for mirror in (False, True)]
    features, offsets, near = stacked(examples)
    offsets, odds, everyone = offsets[near], np.zeros(len(near)), np.arange(len(near))
    nodes: list[np.ndarray] = []
    leaves = []
    for _ in track(range(_TREES), "Forest"):
        probability = expit(odds)
        error, curvature = near - probability, np.maximum(probability * (1 - probability), 1e-6)
        probe, threshold = _splits(features, error, curvature, seeds, rng)
        at = np.zeros(len(near), int)
        for _ in range(LEVELS):
            at = 2 * at + 1 + (features[everyone, probe[at]] > threshold[at])
        at -= len(probe)
        # The first tree's step is a whole one, and takes the place of a prior.
        step = np.clip(_leaf_sums(at, error) / (_leaf_sums(at, curvature) + 5), -3, 3) * (_RATE if nodes else 1)
        way = np.column_stack([_leaf_sums(at[near], axis) for axis in offsets.T])
        way *= _RATE / (_leaf_sums(at[near], np.ones(len(offsets)))[:, None] + 20)
        odds, offsets = odds + step[at], offsets - way[at[near]]
        nodes.append(np.column_stack([probes[probe], threshold * _FEATURE_UNIT]))
        leaves.append(np.column_stack([way, step]))
    return NoseForest(*(np.ascontiguousarray(table, np.float32) for table in (nodes, leaves)))


def _leaf_sums(leaf: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(leaf, values, 1 << LEVELS)


def _splits(
    features: np.ndarray, error: np.ndarray, curvature: np.ndarray, seeds: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's probe and threshold, for a full tree. Below a branch that ends early, every seed goes left."""
    chance = np.minimum(1, np.abs(error) * seeds / np.abs(error).sum())
    drawn = rng.random(len(chance)) < chance
    tree = DecisionTreeRegressor(
        max_depth=LEVELS, min_samples_leaf=15, max_features=_PROBES_PER_SPLIT, random_state=int(rng.integers(1 << 31))
    )
    tree = tree.fit(features[drawn], np.clip(error / curvature, -4, 4)[drawn], (curvature / chance.clip(1e-9))[drawn])
    probe, threshold = np.zeros((1 << LEVELS) - 1, int), np.full((1 << LEVELS) - 1, 127.5)
    pending = [(0, 0)]
    for node, place in pending:
        if (left := tree.tree_.children_left[node]) >= 0:
            probe[place], threshold[place] = tree.tree_.feature[node], np.floor(tree.tree_.threshold[node]) + 0.5
            pending += [(left, 2 * place + 1), (tree.tree_.children_right[node], 2 * place + 2)]
    return probe, threshold


def _examples(scene: Scene, probes: F32x2, rng: Generator, mirror: bool) -> tuple[np.ndarray, ...]:
    """Some seeds' features, their ways to the nose, and whether they are near it."""
    frame = replace(scene.frame, flipped=False).unmirrored() if mirror else scene.frame
    nose = scene.pose.nose * [-1 if mirror else 1, 1, 1] if scene.pose else np.zeros(3)
    seeds, camera = seed_pixels(frame), frame.camera
    z = frame.metres[frame.values[seeds[:, 0], seeds[:, 1]]]
    points = np.column_stack([(seeds[:, 1] - camera.cx) * z / camera.fx, (seeds[:, 0] - camera.cy) * z / camera.fy, z])
    gaps = np.linalg.norm(nose - points, axis=1)
    near = (gaps < _NEAR_NOSE) & scene.has_face
    # The rest of the head is what looks most like a nose, so more of it is kept.
    odds = np.where(gaps < 0.15, 0.1, 30 / max(len(seeds), 30))
    kept = near | ((gaps > _FAR_FROM_NOSE) & (rng.random(len(seeds)) < odds))
    features = np.empty((kept.sum(), len(probes)), np.float32)
    probe_seeds(frame.values, frame.metres, camera.fx, seeds[kept], probes, features)
    return np.rint(features / _FEATURE_UNIT).astype(np.int8), (nose - points)[kept].astype(np.float32), near[kept]
