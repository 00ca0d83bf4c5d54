"""Eigenfaces, Fisherfaces and the kernel Fisher discriminant (sections 2.1 and 5.2.1).

Each is worked out from the squared distances between images, so the pixels are gone through once for all splits.
Fisher's discriminant on the leading components of kernel PCA is the kernel discriminant, held to those components.
"""

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from depthid.kernels.arrays import F32x3
from depthid_tools.study.arrays import Floats, Indices


def squared_distances(rows: Floats | F32x3) -> Floats:
    flat = rows.reshape(len(rows), -1)
    squares: Floats = euclidean_distances(flat - flat.mean(axis=0), squared=True).astype(np.float64)
    return squares


def linear(squares: Floats) -> Floats:
    """Once centred, as PCA does, these are the dot products."""
    return -squares / 2


def gaussian(squares: Floats, sigma: float) -> Floats:
    return np.exp(-squares / (2 * sigma**2))


def principal_components(kernel: Floats, training: Indices) -> Floats:
    """Every image on the components of the training images, largest first."""
    pca = KernelPCA(kernel="precomputed").fit(kernel[np.ix_(training, training)])
    components: Floats = pca.transform(kernel[:, training])
    return components


def fisher(components: Floats, training: Indices, people: Indices) -> Floats:
    """Every image on the directions, of unit length, that best part the training people."""
    discriminant = LinearDiscriminantAnalysis().fit(components[training], people[training])
    projected: Floats = components @ normalize(discriminant.scalings_, axis=0)
    return projected
