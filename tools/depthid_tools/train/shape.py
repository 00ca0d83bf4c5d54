"""The morphable face: principal components of simulated people's height maps."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from sklearn.utils.extmath import randomized_svd

from depthid.sensors.frame import Intrinsics
from depthid.vision import grid
from depthid.vision.register import MODES, MorphableFace
from depthid_tools.datasets.simulator.anatomy import Anatomy, draw_expression
from depthid_tools.datasets.simulator.head_model import HeadModel
from depthid_tools.datasets.simulator.mesh import Mesh, rasterise
from depthid_tools.train.training_run import TrainingRun

_DEEPEST = 0.1  # behind the nose; where a small head has ended, the map goes on at this depth
_STEEPEST = 2.2  # cliffs at the outline become slopes, which a linear model can move
_NOISE_M = 0.0011


def train_shape(training: TrainingRun) -> MorphableFace:
    heights = np.concatenate(training.batches("face shapes", 20, _height_maps))
    mean = heights.mean(0)
    y, x = grid.cell_centres(coarse=True)
    inside = np.clip((1 - np.hypot(x / 0.07, (y + 0.012) / 0.092)) / 0.15, 0, 1)
    # The fit measures distance along the normal, where a steep cheek's large change of height is a small one.
    slopes = np.gradient(heights, grid.COARSE_SPACING, axis=(1, 2))
    facing = 1 / np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2)
    # Hair, beards and talk leave the middle of the face alone.
    steady = 1 - 0.7 * np.clip((y - 0.015) / 0.02, 0, 1) - 0.7 * np.clip((-y - 0.055) / 0.02, 0, 1)
    departures = (heights - mean).reshape(len(heights), -1)
    emphasis = np.sqrt(inside * steady) * facing.mean(0) ** 1.5
    scores = randomized_svd(departures * emphasis.ravel(), MODES, random_state=0)[0] * np.sqrt(len(heights))
    modes = scores.T @ departures / len(heights)
    misfit = np.mean(((departures - scores @ modes).reshape(heights.shape) * facing) ** 2, axis=0)
    trust = inside * steady / (_NOISE_M**2 + misfit)
    arrays = (mean, modes.reshape(MODES, *mean.shape), trust)
    return MorphableFace(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def _height_maps(model: HeadModel, rng: Generator) -> np.ndarray:
    distance = 20.0  # far enough for the view to be all but orthographic
    focal = distance / grid.SPACING
    camera = Intrinsics(focal, focal, -grid.LEFT / grid.SPACING, -grid.TOP / grid.SPACING)
    cone = -_STEEPEST * grid.SPACING * np.hypot(*np.mgrid[-1:2, -1:2])
    maps = []
    for _ in range(100):
        anatomy = Anatomy.draw(rng)
        head = anatomy.vertices(model) + anatomy.size * draw_expression(model, rng, rng.random() ** 2)
        mesh = Mesh(head, model.triangles, np.zeros(len(head), np.uint8)).moved(np.eye(3), [0, 0, distance])
        depth = rasterise([mesh], camera, (grid.ROWS, grid.COLUMNS))[0]
        height = np.where(depth > 0, np.minimum(depth - distance, _DEEPEST), _DEEPEST)
        for _ in range(12):
            height = ndimage.grey_erosion(height, structure=cone)
        height = ndimage.gaussian_filter(height, 0.8)
        maps.append(height.reshape(grid.COARSE_ROWS, 2, grid.COARSE_COLUMNS, 2).mean((1, 3)))
    return np.array(maps)
