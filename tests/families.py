"""Synthetic families of curves, with the values that made them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Family(NamedTuple):
    formula: str
    function: Callable
    x: np.ndarray
    ranges: dict

    def draw(self, count, seed=0, noise=0.1):
        """Curves × parameters, and curves × points."""
        random = np.random.default_rng(seed)
        truth = random.uniform(*np.transpose(list(self.ranges.values())), (count, len(self.ranges)))
        curves = self.function(self.x, *truth.T[:, :, None])
        return truth, curves + noise * random.normal(size=curves.shape)

    @property
    def middle(self):
        return {name: sum(ends) / 2 for name, ends in self.ranges.items()}


FAMILIES = {
    "peaks": Family(
        "y ~ a*exp(-((x - m)/s)^2/2) + c",
        lambda x, a, m, s, c: a * np.exp(-(((x - m) / s) ** 2) / 2) + c,
        np.linspace(0, 10, 64),
        {"a": (1, 5), "m": (1.5, 8.5), "s": (0.3, 1.5), "c": (-1, 1)},
    ),
    "decays": Family(
        "y ~ a*exp(-k*x) + c",
        lambda x, a, k, c: a * np.exp(-k * x) + c,
        np.linspace(0, 10, 64),
        {"a": (1, 5), "k": (0.2, 3), "c": (-1, 1)},
    ),
    "Hill curves": Family(
        "y ~ hill(x)",
        lambda x, top, bottom, ec50, hill: top + (bottom - top) / (1 + (x / ec50) ** hill),
        np.geomspace(0.01, 100, 64),
        {"top": (2, 5), "bottom": (-1, 1), "ec50": (0.1, 5), "hill": (0.7, 3)},
    ),
    "sinusoids": Family(
        "y ~ a*sin(w*x + p) + c",
        lambda x, a, w, p, c: a * np.sin(w * x + p) + c,
        np.linspace(0, 10, 64),
        {"a": (1, 5), "w": (1, 12), "p": (-3.1, 3.1), "c": (-1, 1)},
    ),
}


def long_table(x, curves, **columns):
    cells = {"well": np.arange(len(curves))[:, None], "x": x, "y": curves, **columns}
    return {name: np.broadcast_to(values, curves.shape).flatten() for name, values in cells.items()}
