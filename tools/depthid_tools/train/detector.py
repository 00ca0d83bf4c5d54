"""Trains the forest, the pose regressor and the verifier, each on the mistakes of those before it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from rich.progress import track
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

from depthid.kernels.arrays import F32x2, F64x1
from depthid.vision import nose_forest, pose_regressor
from depthid.vision.crop import crop
from depthid.vision.face import Pose, line_of_sight
from depthid.vision.face_detector import VisionModels
from depthid.vision.grid import cell_centres
from depthid.vision.height_map import height_map_of
from depthid.vision.network import Network
from depthid.vision.register import MorphableFace
from depthid.vision.verify import INPUTS, verifier_inputs
from depthid_tools.train.perceptron import Gradient, Perceptron
from depthid_tools.train.scenes import Scene, draw_scenes
from depthid_tools.train.training_run import TrainingRun, stacked

_NEAR_NOSE, _FAR_FROM_NOSE = 0.022, 0.04
_TREES, _LEAVES = 6, 2200
_BATCH = 256
Fit = tuple[np.ndarray, bool]  # the verifier's inputs, and whether the registration was right


def train_detector(training: TrainingRun, shape: MorphableFace) -> VisionModels:
    scenes = [scene for batch in training.batches("scenes", 70, draw_scenes) for scene in batch]
    rng, steps = training.rng("detector"), max(300, round(16000 * training.scale))
    forest = _train_forest(scenes[::2], rng, training.jobs)
    regressor = _train_pose_regressor(scenes, forest, rng, steps)
    fits = [fit for scene in track(scenes, "Fits") for fit in _fit_examples(scene, forest, regressor, shape, rng)]
    return VisionModels(forest, regressor, shape, _train_verifier(fits, shape, rng, steps // 3))


def _train_forest(scenes: Sequence[Scene], rng: Generator, jobs: int) -> nose_forest.NoseForest:
    probes = (rng.standard_normal((240, 4)) * rng.uniform(0.015, 0.06, (240, 1))).astype(np.float32)
    probes[:100, 2:] = 0
    features, offsets, near = stacked([_seed_examples(scene, probes, rng) for scene in track(scenes, "Seeds")])
    trees = RandomForestClassifier(
        _TREES, max_leaf_nodes=_LEAVES, min_samples_leaf=5, max_features=24, n_jobs=jobs,
        random_state=int(rng.integers(1 << 31)),
    ).fit(features, near)  # fmt: skip
    nodes, roots = [], [0]
    leaves: list[np.ndarray] = []
    for estimator in trees.estimators_:
        tree, reached = estimator.tree_, estimator.apply(features)
        is_leaf = tree.children_left < 0
        hits = np.bincount(reached, near, tree.node_count)
        offset = [np.bincount(reached, near * axis, tree.node_count) / np.maximum(hits, 1) for axis in offsets.T]
        table = np.column_stack([
            tree.feature, np.rint(tree.threshold / nose_forest.THRESHOLD_UNIT),
            tree.children_left + roots[-1], tree.children_right + roots[-1],
        ])  # fmt: skip
        table[is_leaf] = 0
        table[is_leaf, 0], table[is_leaf, 1] = nose_forest.LEAF, sum(map(len, leaves)) + np.arange(is_leaf.sum())
        nodes.append(table)
        share = hits / np.maximum(np.bincount(reached, minlength=tree.node_count), 1)
        leaves.append(np.column_stack([share, *offset])[is_leaf])
        roots.append(roots[-1] + tree.node_count)
    return nose_forest.NoseForest(
        probes, np.concatenate(nodes).astype(np.int32), np.array(roots[:-1], np.int32),
        np.concatenate(leaves).astype(np.float32),
    )  # fmt: skip


def _seed_examples(scene: Scene, probes: F32x2, rng: Generator) -> tuple[np.ndarray, ...]:
    frame, camera = scene.frame, scene.frame.camera
    seeds = nose_forest.seed_pixels(frame)
    z = frame.metres[frame.values[seeds[:, 0], seeds[:, 1]]]
    points = np.column_stack([(seeds[:, 1] - camera.cx) * z / camera.fx, (seeds[:, 0] - camera.cy) * z / camera.fy, z])
    offsets = (scene.pose.nose if scene.pose else np.zeros(3)) - points
    gaps = np.linalg.norm(offsets, axis=1)
    near = (gaps < _NEAR_NOSE) & scene.has_face
    # The rest of the head is what looks most like a nose, so more of it is kept.
    odds = np.where(gaps < 0.15, 0.07, 18 / max(len(seeds), 18))
    kept = near | ((gaps > _FAR_FROM_NOSE) & (rng.random(len(seeds)) < odds))
    features = np.empty((kept.sum(), len(probes)), np.float32)
    nose_forest.probe_seeds(frame.values, frame.metres, camera.fx, seeds[kept], probes, features)
    return features, offsets[kept], near[kept]


def _train_pose_regressor(
    scenes: Sequence[Scene], forest: nose_forest.NoseForest, rng: Generator, steps: int
) -> Network:
    inputs, targets = stacked([_pose_examples(scene, forest, rng) for scene in track(scenes, "Candidates")])
    sides = (pose_regressor.SIDE - 2, pose_regressor.SIDE // 2)
    flips = [np.arange(n * n).reshape(n, n)[:, ::-1].ravel() + k * sides[0] ** 2 for k, n in enumerate(sides)]
    mirrored = np.concatenate(flips)
    surroundings = np.concatenate([np.hypot(*np.meshgrid(*[np.linspace(-1, 1, n)] * 2)).ravel() for n in sides])
    mirror = np.array([1, -1, 1, 1, -1, 1, -1], np.float32)

    def batch() -> tuple[F32x2, Gradient]:
        chosen = rng.integers(len(inputs), size=_BATCH)
        patches, wanted = inputs[chosen].astype(np.float32), targets[chosen]
        patches[::2], wanted[::2] = patches[::2, mirrored], wanted[::2] * mirror
        # Borrowing another patch's surroundings teaches it to trust the face, and not the hair or shoulders.
        borrowed = surroundings > rng.uniform(0.7, 1.3, (_BATCH // 4, 1))
        patches[: _BATCH // 4] = np.where(borrowed, patches[-_BATCH // 4 :], patches[: _BATCH // 4])

        def gradient(outputs: F32x2) -> F32x2:
            errors: F32x2 = np.clip(outputs - wanted, -0.5, 0.5) * wanted[:, :1]
            errors[:, 0] = 2 * (expit(outputs[:, 0]) - wanted[:, 0])
            return errors / np.float32(_BATCH)

        return patches, gradient

    perceptron = Perceptron.random([pose_regressor.INPUTS, 160, 96, 64, 7], rng)
    return Network(perceptron.fit("Pose regressor", batch, steps, decay=0.1).to_onnx())


def _pose_examples(scene: Scene, forest: nose_forest.NoseForest, rng: Generator) -> tuple[np.ndarray, ...]:
    places = forest.candidates(scene.frame)[:6]
    if scene.pose and scene.has_face:
        spread = np.array([0.003, 0.004, 0.007, 0.01, 0.013, 0.016, 0.04])[:, None]
        places = np.vstack([places, scene.pose.nose + spread * rng.standard_normal((7, 3)) * [1, 1, 0.5]])
    inputs, places = pose_regressor.patches(scene.frame, places)
    targets, kept = np.zeros((len(places), 7), np.float32), np.ones(len(places), bool)
    if scene.pose:
        for index, place in enumerate(places):
            offset = line_of_sight(place).T @ (scene.pose.nose - place)
            if scene.has_face and math.hypot(*offset[:2]) < 0.03 and abs(offset[2]) < 0.05:
                angles = np.divide(scene.pose.angles(), pose_regressor.ANGLE_UNIT)
                targets[index] = [1, *offset / pose_regressor.SHIFT_UNIT, *angles]
            else:
                kept[index] = math.hypot(*offset) > 0.045
    return inputs[kept].astype(np.float16), targets[kept]


def _train_verifier(examples: Sequence[Fit], shape: MorphableFace, rng: Generator, steps: int) -> Network:
    inputs, right = np.array([inputs for inputs, _ in examples]), np.array([right for _, right in examples], np.float32)

    def batch() -> tuple[F32x2, Gradient]:
        chosen = rng.integers(len(inputs), size=_BATCH)
        maps = inputs[chosen].astype(np.float32).reshape(_BATCH, -1, shape.mean.shape[1] // 2)
        maps[::2] = maps[::2, :, ::-1]
        # Jaws, hair and outlines vary most in real people, so the verdict must rest on the nose and eyes.
        layers = maps.reshape(_BATCH, 3, -1, maps.shape[2])
        y, x = (axis[::2, ::2] for axis in cell_centres(coarse=True))
        bounds = rng.uniform([0.02, -0.11, 0.04], [0.11, -0.04, 0.11], (_BATCH, 1, 1, 1, 3))
        borrowed = (y > bounds[..., 0]) | (y < bounds[..., 1]) | (np.abs(x) > bounds[..., 2])
        layers[:] = np.where(borrowed, np.roll(layers, 1, 0), layers)
        # Real skin and real sensors are rougher than simulated ones.
        maps += rng.uniform(0, 0.3, (_BATCH, 1, 1)).astype(np.float32) * rng.standard_normal(maps.shape, np.float32)
        return maps.reshape(_BATCH, -1), lambda outputs: (expit(outputs) - right[chosen, None]) / _BATCH

    return Network(Perceptron.random([INPUTS, 64, 32, 1], rng).fit("Verifier", batch, steps, decay=0.2).to_onnx())


def _fit_examples(
    scene: Scene, forest: nose_forest.NoseForest, regressor: Network, shape: MorphableFace, rng: Generator
) -> list[Fit]:
    places = forest.candidates(scene.frame)
    starts = pose_regressor.regress_poses(regressor, scene.frame, places)[:2]
    for place in rng.permutation(places[:5])[: 1 if scene.has_face else 3]:
        starts.append(Pose.from_angles(place, *rng.normal(0, 20, 3)))
    examples = []
    for start in starts:
        pose, fitted, surface = shape.register(crop(scene.frame, start), start)
        error = _error(pose, scene.pose) if scene.pose else math.inf
        if error > 2 or (error < 1 and scene.has_face):
            inputs = verifier_inputs(height_map_of(surface, fitted), shape)[0]
            examples.append((inputs.astype(np.float16), error < 1))
    return examples


def _error(pose: Pose, truth: Pose) -> float:
    """In units of what still counts as right: 9 mm, or 12 degrees."""
    cosine: F64x1 = np.clip((np.trace(pose.rotation.T @ truth.rotation) - 1) / 2, -1, 1)
    return max(math.dist(pose.nose, truth.nose) / 0.009, math.degrees(math.acos(cosine)) / 12)
