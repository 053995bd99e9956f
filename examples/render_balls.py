"""Render synthetic pictures of balls into pictures/golf, pictures/tennis and new/ in the current folder."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.special import expit

COLOURS = {"golf": (0.97, 0.97, 0.95), "tennis": (0.82, 0.90, 0.22)}
DIAMETERS = {"golf": 43, "tennis": 67}  # millimetres, drawn at one pixel each
BACKGROUNDS = {
    "black": (0.06, 0.06, 0.07),
    "grey": (0.55, 0.55, 0.55),
    "light": (0.82, 0.82, 0.80),
    "blue": (0.15, 0.30, 0.60),
    "green": (0.20, 0.45, 0.20),
    "clay": (0.70, 0.38, 0.25),
}


def render(
    ball,
    diameter,
    background,
    *,
    shape=(150, 200),
    centre=(0.5, 0.5),
    light=4.0,
    shading=0.45,
    shadow=0.4,
    softness=0.1,
    uneven=0.1,
    noise=0.015,
    seed=0,
):
    """An RGB picture of a ball `diameter` pixels across.

    `centre` is in shares of `shape` (rows, columns) and `light` is the lamp's bearing in radians.
    `shading`, `shadow` and `uneven` are the shares of light lost on the ball's far side, in its
    shadow and towards the corners. `softness` is the width of the shadow's edge, in radii.
    """
    rows, columns = np.indices(shape)
    radius = diameter / 2
    down, across = (rows - centre[0] * shape[0]) / radius, (columns - centre[1] * shape[1]) / radius
    towards = across * np.cos(light) + down * np.sin(light)
    sideways = down * np.cos(light) - across * np.sin(light)

    in_shadow = expit((1 - np.hypot((towards + 0.6) / 1.15, sideways * 1.05)) / softness)
    ground = np.multiply.outer(1 - shadow * in_shadow, background)

    distance = np.hypot(down, across)
    height = np.sqrt((1 - distance**2).clip(0))
    lit = 1 - shading * (1 - (0.6 * towards + 0.8 * height).clip(0))
    surface = _markings(ball, down, across) * lit[..., None]
    cover = ((1 - distance) * radius + 0.5).clip(0, 1)[..., None]

    y, x = rows / shape[0] - 0.5, columns / shape[1] - 0.5
    lighting = 1 - uneven * (x**2 + y**2 + (x + 0.5) / 2)
    pixels = (cover * surface + (1 - cover) * ground) * lighting[..., None]
    pixels += np.random.default_rng(seed).normal(0, noise, pixels.shape)
    return Image.fromarray((pixels.clip(0, 1) * 255).round().astype(np.uint8))


def _markings(ball, down, across):
    """The ball's own colour, with a golf ball's dimples or a tennis ball's seam."""
    if ball == "golf":
        return np.multiply.outer(1 - 0.1 * (np.sin(14 * down) * np.sin(14 * across)).clip(0), COLOURS[ball])
    seam = abs(abs(across) - 0.4 - 0.4 * down**2) < 0.04
    return np.where(seam[..., None], 0.92, COLOURS[ball])


def random_scene(rng):
    """Keyword arguments for `render`."""
    return {
        "background": rng.choice(list(BACKGROUNDS.values())),
        "centre": rng.uniform(0.35, 0.65, 2),
        "light": rng.uniform(0, 2 * np.pi),
        "shading": rng.uniform(0, 0.6),
        "shadow": rng.uniform(0.2, 0.6),
        "softness": rng.choice([0.005, 0.05, 0.15]),
        "uneven": rng.uniform(0, 0.3),
        "noise": rng.uniform(0, 0.03),
        "seed": rng.integers(2**32),
    }


def write_pictures(folder):
    """Ten balls of each kind, and one more tennis ball to classify."""
    rng = np.random.default_rng(0)
    balls = {f"pictures/{ball}/{number:02}.png": ball for ball in COLOURS for number in range(1, 11)}
    for name, ball in {**balls, "new/mystery.png": "tennis"}.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        render(ball, DIAMETERS[ball] * rng.uniform(0.9, 1.1), **random_scene(rng)).save(path)


if __name__ == "__main__":
    write_pictures(Path())
