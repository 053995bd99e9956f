"""Which pixels are the object, as opposed to the background and the shadow on it.

A shadow only darkens the background, so whatever is brighter or of another hue is surely object.
That misses the shaded side of a white ball on grey, which looks just like shadow. So a round
object is found by its edge, and only other shapes by their pixels.
"""

import numpy as np
from scipy import ndimage
from skimage.filters import gaussian
from skimage.measure import label

from fitline.errors import DataError
from fitline.pictures.circles import find_circle

SMALLEST_AREA = 20  # pixels
FAINTEST = 0.03  # the least distance in RGB that counts as a difference
LEAST_SHARE = 0.12  # of all that stands out; a smaller part is a highlight or a marking
SHADOW_TINT = 0.3  # how far a shadow's hue may stray, for each unit of darkening


def find_object(pixels: np.ndarray) -> np.ndarray:
    """A (rows, columns) mask of the one object in (rows, columns, 3) RGB values from 0 to 1."""
    smooth = gaussian(pixels, sigma=0.8, mode="reflect", channel_axis=-1)
    background, tolerance = _background(smooth)
    contrast = np.linalg.norm(smooth - background, axis=-1)
    standing_out = _largest_patch(contrast > tolerance)
    if standing_out.sum() < SMALLEST_AREA:
        raise DataError("no object stands out from the background; use a plain one of another colour")
    least_area = max(LEAST_SHARE * standing_out.sum(), SMALLEST_AREA)

    unlike_shadow = _unlike_shadow(smooth, background) * standing_out
    surely_object = _core(unlike_shadow, tolerance)
    circle = find_circle(smooth, standing_out, surely_object, least_area)
    if circle is not None:
        return circle
    if surely_object.sum() >= least_area:
        return surely_object
    return _core(contrast * standing_out, tolerance)


def _background(smooth: np.ndarray) -> tuple[np.ndarray, float]:
    """The background at every pixel, and how far from it noise may reach.

    A quadratic surface follows gradients and vignetting. It is fitted to the picture's rim, then
    again and again to the pixels that agree with it.
    """
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in smooth.shape[:2]), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    rim = np.maximum(abs(x), abs(y)) > 0.9
    distance = np.linalg.norm(smooth - np.median(smooth[rim], axis=0), axis=-1)
    agreeing = rim & (distance <= 3 * np.median(distance[rim]))
    for _ in range(5):
        surface = terms @ np.linalg.lstsq(terms[agreeing], smooth[agreeing])[0]
        distance = np.linalg.norm(smooth - surface, axis=-1)
        noise = np.median(distance[rim])
        agreeing = distance <= 2.5 * noise
    return surface, max(5 * noise, FAINTEST)


def _unlike_shadow(smooth: np.ndarray, background: np.ndarray) -> np.ndarray:
    """How far each pixel is from every darkened version of the background."""
    light = (smooth * background).sum(axis=-1) / np.maximum((background**2).sum(axis=-1), 1e-9)
    shaded = background * light.clip(0, 1)[..., None]
    darkening = np.linalg.norm(background - shaded, axis=-1)
    return np.linalg.norm(smooth - shaded, axis=-1) - SHADOW_TINT * darkening


def _core(strength: np.ndarray, tolerance: float) -> np.ndarray:
    """The patch above half the typical strength, which is where a blurred edge truly lies."""
    clear = strength[strength > tolerance]
    return _largest_patch(strength > (np.median(clear) / 2 if clear.size >= SMALLEST_AREA else np.inf))


def _largest_patch(mask: np.ndarray) -> np.ndarray:
    """The largest connected part, holes filled. Parts that only a seam divides count as one."""
    groups = label(ndimage.binary_dilation(mask, iterations=2)) * mask
    largest = np.bincount(groups[mask], minlength=1).argmax()
    patch = mask & (groups == largest)
    return ndimage.binary_fill_holes(patch | ndimage.binary_closing(patch, iterations=2))
