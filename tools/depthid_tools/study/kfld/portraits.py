"""Faces as 151 x 119 images with the eyes in fixed places (section 5.3.1), from grey images or measured surfaces."""

import math

import numpy as np
from PIL import Image, ImageOps
from scipy.ndimage import affine_transform

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x2, F32x3
from depthid.sensors.frame import Frame
from depthid.vision import grid
from depthid.vision.face import Face, Surface
from depthid_tools.study.arrays import Floats
from depthid_tools.study.kfld.eyes import EyeMarks

ROWS, COLUMNS = 151, 119
EYE_ROW, EYE_COLUMNS = 50, (29, 89)  # the thesis gives none; these frame the face from the forehead to the chin
EYE_HALF_HEIGHT, EYE_HALF_WIDTH = 15, 20  # an eye's patch takes in the lids and the lower brow
CLOSEST_EYES = 5  # pixels
EYE_X, EYE_Y = 0.032, -0.033  # of the mean face, in metres from the tip of the nose


def from_image(mark: EyeMarks) -> F32x2:
    try:
        with Image.open(mark.image) as file:
            image = ImageOps.exif_transpose(file).convert("F")
    except FileNotFoundError:
        raise DepthidError(f"{mark.where}: there is no {mark.image}. Paths start from the images' folder.") from None
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DepthidError(f"{mark.where}: cannot read {mark.image} ({error}). Replace it or remove the row.") from None
    apart = math.dist(*mark.eyes)
    if apart < CLOSEST_EYES or any(x >= image.width or y >= image.height for x, y in mark.eyes):
        raise DepthidError(
            f"{mark.where}: no face in {image.width} x {image.height} pixels has eyes at {mark.eyes[0]} and "
            f"{mark.eyes[1]}. Give them in pixels from the top left."
        )
    factor = max(1, int(apart / (EYE_COLUMNS[1] - EYE_COLUMNS[0])))  # averaged down first, or fine detail would alias
    return aligned(np.asarray(image.reduce(factor)), (np.array(mark.eyes) + 0.5) / factor - 0.5)


def from_frame(_: Frame, face: Face | None) -> F32x2 | None:
    return None if face is None else from_surface(face.surface)


def from_surface(surface: Surface) -> F32x2:
    """The registered range image, bright where near. Registration has put the eyes in their places already."""
    eyes = (np.array([[-EYE_X, EYE_Y], [EYE_X, EYE_Y]]) - [grid.LEFT, grid.TOP]) / grid.SPACING
    return aligned(-surface.height, eyes)


def aligned(image: F32x2, eyes: Floats) -> F32x2:
    """The image rescaled to run from 0 to 1, then turned, scaled and cropped. `eyes` holds x and y of each."""
    levels = (image - image.min()) / (np.ptp(image) or 1)
    across, down = (eyes[1] - eyes[0]) / (EYE_COLUMNS[1] - EYE_COLUMNS[0])
    matrix = np.array([[across, down], [-down, across]])
    offset = eyes[0, ::-1] - matrix @ [EYE_ROW, EYE_COLUMNS[0]]
    portrait: F32x2 = affine_transform(levels, matrix, offset, (ROWS, COLUMNS), np.float32, order=1, mode="nearest")
    return portrait


def eye_patches(portraits: F32x3) -> list[Floats]:
    """For each eye, one row of pixels a portrait."""
    band = portraits[:, EYE_ROW - EYE_HALF_HEIGHT : EYE_ROW + EYE_HALF_HEIGHT + 1]
    patches = (band[:, :, column - EYE_HALF_WIDTH : column + EYE_HALF_WIDTH + 1] for column in EYE_COLUMNS)
    return [patch.reshape(len(portraits), -1).astype(np.float64) for patch in patches]
