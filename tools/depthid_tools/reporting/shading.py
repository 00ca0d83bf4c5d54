"""Lights a depth image, so that the eye sees its shape."""

import numpy as np
from numpy.typing import NDArray

LIGHT = np.array([0.35, 0.5, 0.79])  # towards the upper left, in slopes of depth
EDGE_M = 0.05  # a larger step between neighbours is one thing in front of another, not a slope

Floats = NDArray[np.floating]


def lit(depth: Floats, pixel_m: Floats) -> Floats:
    """Brightness from 0 to 1."""
    down, across = (np.where(np.abs(step) < EDGE_M, step, 0) / pixel_m for step in np.gradient(depth))
    facing = (LIGHT[2] - LIGHT[0] * across - LIGHT[1] * down) / np.sqrt(1 + across**2 + down**2)
    brightness: Floats = 0.25 + 0.75 * np.clip(facing, 0, 1)
    return brightness


def smoothed(depth: Floats) -> Floats:
    """The mean of each pixel's neighbours on the same surface: sensor noise would otherwise hide the shape."""
    padded, (rows, columns) = np.pad(depth, 1, mode="edge"), depth.shape
    around = np.stack([padded[y : y + rows, x : x + columns] for y in range(3) for x in range(3)])
    mean: Floats = around.mean(axis=0, where=np.abs(around - depth) < EDGE_M)
    return mean
