"""One picture file -> the size and colour of the object in it."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import rgb2hsv

from fitline.errors import DataError
from fitline.pictures.outline import find_object

FORMATS = ("JPEG", "PNG", "AVIF", "BMP", "GIF", "PPM", "TIFF", "WEBP")
WORKING_SIDE = 320  # pixels; larger pictures are measured on a reduced copy
CLOSE_UP_BELOW = 40  # an object of fewer pixels across in that copy is measured again, cropped
BACKDROP = (90, 40, 130)  # shows through transparent pixels; few objects are this purple


def measure_picture(path: Path) -> tuple[float, float]:
    """The diameter of a circle of the object's area, in the file's pixels, and its saturation."""
    picture = _read(path)
    pixels, step = _reduced(picture)
    inside = find_object(pixels)
    if step > 1 and _diameter(inside) < CLOSE_UP_BELOW:
        pixels, step = _reduced(picture.crop(_surroundings(inside, step, picture)))
        inside = find_object(pixels)
    # The median comes first: noise would give each single pixel of a white ball some saturation.
    _, saturation, _ = rgb2hsv(np.median(pixels[inside], axis=0))
    return step * _diameter(inside), float(saturation)


def _read(path: Path) -> Image.Image:
    """The picture as opaque 8-bit RGB."""
    try:
        with Image.open(path, formats=FORMATS) as stored:
            layer = _eight_bit(stored).convert("RGBA")
    except Image.DecompressionBombError as error:
        raise DataError("it has too many pixels; save a smaller copy") from error
    except (OSError, ValueError, SyntaxError) as error:  # Pillow raises each of these for a damaged file
        raise DataError("it cannot be read as a picture; save it again as PNG or JPEG") from error
    picture = Image.new("RGB", layer.size, BACKDROP)
    picture.paste(layer, mask=layer)
    return picture


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Deep greys are scaled by their brightest value: cameras seldom fill all 16 bits."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    grey = np.nan_to_num(np.asarray(picture, dtype=np.float32), posinf=0).clip(0)
    return Image.fromarray((grey / (grey.max() or 1) * 255).round().astype(np.uint8))


def _reduced(picture: Image.Image) -> tuple[np.ndarray, int]:
    """RGB values from 0 to 1, and how many of the picture's pixels lie along each of theirs."""
    step = -(-max(picture.size) // WORKING_SIDE)
    return np.asarray(picture.reduce(step)) / 255, step


def _diameter(inside: np.ndarray) -> float:
    return float(2 * np.sqrt(inside.sum() / np.pi))


def _surroundings(inside: np.ndarray, step: int, picture: Image.Image) -> tuple[int, int, int, int]:
    """The box (left, top, right, bottom) that holds the object, its shadow and some background."""
    points = np.argwhere(inside)[:, ::-1] * step
    margin = 2 * np.ptp(points, axis=0).max()
    left, top = np.maximum(points.min(axis=0) - margin, 0).tolist()
    right, bottom = np.minimum(points.max(axis=0) + margin, picture.size).tolist()
    return left, top, right, bottom
