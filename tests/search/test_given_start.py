"""A start that fails is replaced, a deliberate one is respected, and either chooses among equivalents."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

PEAK, WAVE = "y ~ a*exp(-(x - m)^2/(2*s^2)) + c", "y ~ a*sin(w*x + p)"
X = np.arange(60.0)
NOISE = np.random.default_rng(0).normal(0, 0.02, len(X))
ONE_PEAK = {"x": X, "y": 5 * np.exp(-((X - 15) ** 2) / 18) + NOISE}
TWO_PEAKS = {"x": X, "y": ONE_PEAK["y"] + 2 * np.exp(-((X - 45) ** 2) / 8)}
ONE_WAVE = {"x": X, "y": 2 * np.sin(0.7 * X + 1) + NOISE}


def codes(fit):
    return [note.code for note in fit.notes]


@pytest.mark.parametrize(
    ("formula", "table", "start"),
    [
        (PEAK, ONE_PEAK, {"a": 1, "m": 1000, "s": 1, "c": 0}),
        (PEAK, ONE_PEAK, {"a": 1, "m": 1, "s": 0, "c": 0}),
        (PEAK, ONE_PEAK, {"m": -500, "s": 1}),
        (WAVE, ONE_WAVE, {"a": 1, "w": 2, "p": 0}),
    ],
)
def test_a_failed_start_is_replaced(formula, table, start):
    with pytest.warns(fitline.FitWarning, match="a search found"):
        fit = fitline.fit(formula, table, start=start)
    assert codes(fit) == ["start_improved"]
    assert fit.rss <= NOISE.dot(NOISE)


def test_without_search_a_failed_start_stands():
    fit = fitline.fit(PEAK, ONE_PEAK, start={"a": 1, "m": 1000, "s": 1, "c": 0}, search=False)
    assert fit.params["m"] == 1000
    assert "start_improved" not in codes(fit)


@pytest.mark.parametrize("start", [{"a": 2, "m": 44, "s": 2, "c": 0}, {"m": 44}])
def test_a_lesser_peak_is_respected_and_the_greater_named(start):
    fit = fitline.fit(PEAK, TWO_PEAKS, start=start)
    assert fit.params["m"] == pytest.approx(45, abs=0.1)
    assert codes(fit) == ["poor_fit"]
    assert f"m = {fitline.fit(PEAK, TWO_PEAKS).params['m']:.6g}" in fit.notes[0].message


def test_a_redundant_formula_is_no_failure_of_the_start():
    assert codes(fitline.fit("y ~ a*b*x", {"x": X, "y": 2 * X + NOISE}, start={"a": 1, "b": 1})) == [
        "undetermined"
    ]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ({}, (2, 0.7, 1)),
        ({"a": -2}, (-2, 0.7, 1 - np.pi)),
        ({"a": 2, "w": 0.7, "p": -2}, (2, 0.7, 1)),
        ({"a": 2, "w": 2.2, "p": 3}, (2, 0.7, 1)),
        ({"p": 7}, (2, 0.7, 1 + 2 * np.pi)),
        ({"w": -0.7}, (2, -0.7, np.pi - 1)),
        ({"w": 0.7 + 2 * np.pi}, (2, 0.7 + 2 * np.pi, 1)),
    ],
)
def test_the_form_nearest_the_start(start, expected):
    assert tuple(fitline.fit(WAVE, ONE_WAVE, start=start).params.values()) == pytest.approx(
        expected, abs=0.02
    )


@settings(max_examples=30)
@given(
    st.floats(0.1, 3), st.integers(0, 3), st.floats(-20, 20), st.sampled_from([-2, 2]), st.integers(0, 2000)
)
def test_a_wave_has_a_positive_amplitude_a_small_phase_and_the_lowest_alias(w, folds, p, a, origin):
    x = X + origin
    found = fitline.fit(WAVE, {"x": x, "y": a * np.sin((w + 2 * np.pi * folds) * x + p) + NOISE}).params
    assert (found["a"], found["w"]) == pytest.approx((2, w), abs=0.02)
    assert abs(found["p"]) <= np.pi


@pytest.mark.parametrize(("start", "centres"), [({}, (15, 45)), ({"center_1": 40, "center_2": 20}, (45, 15))])
def test_like_terms_are_in_order(start, centres):
    found = fitline.fit("y ~ gaussian(x) + gaussian(x)", TWO_PEAKS, start=start).params
    assert (found["center_1"], found["center_2"]) == pytest.approx(centres, abs=0.1)
    assert min(found.values()) > 0


@pytest.mark.parametrize("search", [True, False])
def test_a_width_does_not_stay_on_a_bound_where_its_slope_vanishes(search):
    x = np.array([-32.0, -16, -8, 4, 4, 8, 16, 32])
    fit = fitline.fit(
        "y ~ h + (t - s)/2*(x - m) + (s + t)/2*sqrt((x - m)^2 + c^2/4)",
        {"x": x, "y": -5 + 1.2 * (x + 1) - 0.8 * np.hypot(x + 1, 9.5 / 2)},
        start={"s": -0.83, "t": 1.33, "m": 1, "h": -4, "c": 0.5},
        bounds={"c": (0, 10), "s": (-3, 0), "t": (0, 3), "m": (-2, 3), "h": (-10, 0)},
        search=search,
    )
    assert fit.params["c"] == pytest.approx(9.5)
