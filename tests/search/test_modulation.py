"""Waves that multiply each other or nest, whose own frequencies the periodogram may not show."""

import numpy as np
import pytest

import fitline
from fitline.search.spectrum import holds_a_wave

X = np.linspace(0, 10, 400)
CURVES = {
    "a*cos(v*x)*cos(w*x)": lambda v, w: np.cos(v * X) * np.cos(w * X),
    "a*sin(v*x + p)*sin(w*x + q)": lambda v, w: np.sin(v * X + 1) * np.sin(w * X - 2),
    "a*sin(v*x + m*sin(w*x))": lambda v, w: np.sin(v * X + 2 * np.sin(w * X)),
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("formula", CURVES)
def test_both_frequencies_are_found(formula, seed):
    random = np.random.default_rng(seed)
    fast, slow = random.uniform(15, 40), random.uniform(1, 3)
    y = 2 * CURVES[formula](fast, slow) + random.normal(0, 0.02, len(X))
    found = fitline.fit(f"y ~ {formula}", {"x": X, "y": y}).params
    assert sorted(np.abs([found["v"], found["w"]])) == pytest.approx([slow, fast], abs=0.01)


def test_a_fast_wave_is_told_from_noise():
    random = np.random.default_rng(0)
    x = np.sort(random.random(60))
    assert holds_a_wave(x, np.sin(100 * x) + random.normal(0, 0.3, 60), 0.001)
    assert sum(holds_a_wave(x, random.normal(size=60), 0.05) for _ in range(400)) < 40
