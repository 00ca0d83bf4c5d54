import numpy as np
import pytest
from scipy import ndimage

from depthid.vision import sharpen
from depthid.vision.height_map import COVER, HEIGHT, height_map_of


@pytest.fixture
def face(faces):
    return faces["ada"][0]


def blurred(height_map, cells):
    return np.array([ndimage.gaussian_filter(height_map[HEIGHT], cells), *height_map[1:]])


def test_the_estimate_is_a_perceptron_on_mirrored_curvatures(models, face):
    sharpener, height_map = models.sharpener, height_map_of(face.surface, face.fitted)
    curvatures = height_map[COVER] * np.clip(400 * ndimage.laplace(height_map[HEIGHT] - sharpener.mean), -3, 3)
    inputs = np.append(((curvatures + curvatures[:, ::-1]) / 2)[7:37, 8:20], 3 * (face.pixel_m * 1000 - 2))
    hidden = np.maximum(sharpener.hidden @ inputs + sharpener.hidden_biases, 0)
    assert sharpener.blur_mm(height_map, face.pixel_m) == pytest.approx(np.append(hidden, 1) @ sharpener.output, 1e-3)


def test_the_unsharp_mask_adds_what_a_binomial_blur_takes_away():
    z = np.random.default_rng(0).standard_normal((44, 40), np.float32)
    expected, taps = z.copy(), np.array([1, 4, 6, 4, 1]) / 16
    expected[2:-2, 2:-2] += 0.7 * (z - ndimage.convolve(z, np.outer(taps, taps)))[2:-2, 2:-2]
    sharpen.unsharp_mask(z, 0.7)
    assert z == pytest.approx(expected, abs=1e-5)


def test_a_blurred_face_is_brought_nearer_to_its_sharp_self(models, face):
    sharp = height_map_of(face.surface, face.fitted)
    soft = blurred(sharp, 1.0)
    kept, restored = soft.copy(), models.sharpener(soft, face.pixel_m)
    assert models.sharpener.blur_mm(soft, face.pixel_m) > models.sharpener.blur_mm(sharp, face.pixel_m) + 0.5
    before, after = (np.abs(each - sharp)[HEIGHT, 10:34, 10:30].mean() for each in (soft, restored))
    assert after < 0.7 * before
    assert np.array_equal(soft, kept)  # a track's fused surface must not be sharpened again and again
