"""Nearest neighbours within a region and outside a fold, so that one search serves a whole cross-validation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.preprocessing import normalize

from depthid.kernels.arrays import F32x1, F32x2
from depthid_tools.jit import compiled
from depthid_tools.study.arrays import Indices

Metric = Literal["Euclidean", "correlation", "Hamming"]

BLOCK_PAIRS = 1 << 21  # distances held at once


@dataclass(frozen=True)
class Pool:
    """Rows to search with, or among."""

    vectors: F32x2
    folds: Indices
    regions: Indices


def embed(vectors: F32x2, metric: Metric) -> F32x2:
    """Rows whose Euclidean distances rank as `metric` does. Hamming's is the squared one, on ones and zeros."""
    if metric != "correlation":
        return vectors
    embedded: F32x2 = normalize(vectors - vectors.mean(axis=1, keepdims=True))
    return embedded


def nearest(probes: Pool, gallery: Pool, count: int, metric: Metric) -> tuple[Indices, F32x2]:
    """Each probe's nearest gallery rows and their distances, closest first; infinite where there are too few."""
    found = np.zeros((len(probes.vectors), count), np.intp)
    squares = np.full(found.shape, np.inf, np.float32)
    for region in np.intersect1d(probes.regions, gallery.regions):
        asking, members = np.flatnonzero(probes.regions == region), np.flatnonzero(gallery.regions == region)
        known, folds = embed(gallery.vectors[members], metric), gallery.folds[members]
        lengths = np.einsum("ij,ij->i", known, known)
        for rows in np.array_split(asking, min(len(asking), 1 + len(asking) * len(members) // BLOCK_PAIRS)):
            asked = embed(probes.vectors[rows], metric)
            columns, smallest = _smallest(asked @ known.T, lengths, probes.folds[rows], folds, count)
            found[rows], squares[rows] = members[columns], smallest + np.einsum("ij,ij->i", asked, asked)[:, None]
    distances = np.maximum(squares, 0)
    if metric == "correlation":
        distances /= 2
    return found, np.sqrt(distances) if metric == "Euclidean" else distances


@compiled
def _smallest(products: F32x2, lengths: F32x1, own_folds: Indices, folds: Indices, count: int) -> tuple[Indices, F32x2]:
    """Per row, the columns of another fold with the least `lengths - 2 * products`."""
    columns, values = np.zeros((len(products), count), np.intp), np.full((len(products), count), np.inf, np.float32)
    for row in range(len(products)):
        worst = values[row, -1]
        for column in range(len(lengths)):
            value = lengths[column] - np.float32(2) * products[row, column]
            if value < worst and folds[column] != own_folds[row]:
                place = count - 1
                while place and values[row, place - 1] > value:
                    values[row, place], columns[row, place] = values[row, place - 1], columns[row, place - 1]
                    place -= 1
                values[row, place], columns[row, place] = value, column
                worst = values[row, -1]
    return columns, values
