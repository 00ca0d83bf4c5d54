"""Where a face is sampled, how each sample is described, and the two treatments of the histograms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.preprocessing import StandardScaler

from depthid.kernels.arrays import F32x2
from depthid_tools.study.arrays import Indices
from depthid_tools.study.clouds.esf import esf
from depthid_tools.study.clouds.occupancy import occupancy
from depthid_tools.study.clouds.pfh import pfh
from depthid_tools.study.clouds.sampling import grid_patches, voxel_centroids
from depthid_tools.study.clouds.shot import shot
from depthid_tools.study.shot.preparation import StudyCloud

Descriptor = Literal["SHOT", "PFH", "ESF", "occupancy"]
Samples = tuple[F32x2, F32x2]  # one frame's positions and vectors

# Shares of the histogram's length. The thesis writes them as percentages, which would be less than one bin.
SMOOTHING_SIGMA, SMOOTHING_WINDOW = 0.01, 0.1


@dataclass(frozen=True)
class Recipe:
    """A descriptor and its sampling: a patch is described alone, a keypoint with all within `radius` of it."""

    descriptor: Descriptor
    sampling: Literal["patches", "voxels", "SIFT", "whole"]
    radius: float = 0.0
    spacing: float = 0.0  # of the patches or voxels

    def __str__(self) -> str:
        radius = f", radius {100 * self.radius:g} cm" if self.radius else ""
        places = {"SIFT": "SIFT keypoints", "whole": "the whole face"}
        return f"{self.descriptor} on {places.get(self.sampling, f'{100 * self.spacing:g} cm {self.sampling}')}{radius}"


@dataclass(frozen=True)
class Features:
    """The samples of many frames, a row each, in order of frame."""

    positions: F32x2
    vectors: F32x2
    frames: Indices
    people: Indices

    @classmethod
    def gather(cls, samples: Sequence[Samples], frames: Indices, people: Indices) -> "Features":
        positions, vectors = zip(*samples, strict=True)
        counts = [len(rows) for rows in vectors]
        return cls(np.concatenate(positions), np.concatenate(vectors), frames.repeat(counts), people.repeat(counts))

    def rows(self, chosen: Indices) -> "Features":
        return Features(self.positions[chosen], self.vectors[chosen], self.frames[chosen], self.people[chosen])

    def of(self, frames: Indices) -> "Features":
        return self.rows(np.flatnonzero(np.isin(self.frames, frames)))

    def smoothed(self) -> "Features":
        length = self.vectors.shape[1]
        reach = round(SMOOTHING_WINDOW * length / 2)
        return replace(self, vectors=gaussian_filter1d(self.vectors, SMOOTHING_SIGMA * length, axis=1, radius=reach))

    def standardised(self) -> "Features":
        """Each bin as a z-score."""
        return replace(self, vectors=StandardScaler().fit_transform(self.vectors))


def describe(cloud: StudyCloud, recipe: Recipe) -> Samples:
    """Samples with too few neighbours to describe are left out."""
    surface = cloud.thinned if recipe.descriptor == "PFH" else cloud
    points, normals = surface.points, surface.planes[0]
    if recipe.sampling == "patches":
        patches = grid_patches(points, recipe.spacing)
        positions = np.array([points[patch].mean(axis=0) for patch in patches])
        parts = zip(patches, positions[:, None], strict=True)
        vectors = np.concatenate([_vectors(points[patch], normals[patch], at, recipe) for patch, at in parts])
    else:
        positions = _keypoints(cloud, recipe)
        vectors = _vectors(points, normals, positions, recipe)
    described = np.isfinite(vectors[:, 0])
    return positions[described], vectors[described]


def _keypoints(cloud: StudyCloud, recipe: Recipe) -> F32x2:
    if recipe.sampling == "voxels":
        return voxel_centroids(cloud.points, recipe.spacing)
    return cloud.sift if recipe.sampling == "SIFT" else cloud.points.mean(axis=0, keepdims=True)


def _vectors(points: F32x2, normals: F32x2, keypoints: F32x2, recipe: Recipe) -> F32x2:
    match recipe.descriptor:
        case "SHOT":
            return shot(points, normals, keypoints, recipe.radius)[0]
        case "PFH":
            return pfh(points, normals, keypoints, recipe.radius)
        case "occupancy":
            return occupancy(points, keypoints, recipe.radius)
        case "ESF":
            return esf(points)
