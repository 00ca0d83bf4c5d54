"""Trains the forest, the pose regressor and the verifier, each on the mistakes of those before it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from rich.progress import track
from scipy.special import expit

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
from depthid_tools.train.forest import train_forest
from depthid_tools.train.perceptron import Gradient, Perceptron
from depthid_tools.train.scenes import Scene, draw_hard_scenes, draw_scenes
from depthid_tools.train.training_run import TrainingRun, stacked

_BATCH = 256
Fit = tuple[np.ndarray, bool]  # the verifier's inputs, and whether the registration was right


def train_detector(training: TrainingRun, shape: MorphableFace) -> VisionModels:
    batches = training.batches("scenes", 110, draw_scenes) + training.batches("hard scenes", 40, draw_hard_scenes)
    scenes = [scene for batch in batches for scene in batch]
    steps = max(300, round(45000 * training.scale))
    forest = train_forest(scenes, training.rng("forest"), training.scale)
    regressor = _train_pose_regressor(scenes, forest, training.rng("pose regressor"), steps)
    rng = training.rng("fits")
    fits = [fit for scene in track(scenes, "Fits") for fit in _fit_examples(scene, forest, regressor, shape, rng)]
    return VisionModels(forest, regressor, shape, _train_verifier(fits, shape, training.rng("verifier"), steps // 5))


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
    starts = [start for start, _ in pose_regressor.regress_poses(regressor, scene.frame, places)][:2]
    for place in rng.permutation(places[:5])[: 1 if scene.has_face else 3]:
        starts.append(Pose.from_angles(place, *rng.normal(0, 20, 3)))
    if scene.pose and scene.has_face:  # so that the faces which the stages before miss are learned too
        starts.append(scene.pose)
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
