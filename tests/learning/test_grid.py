from itertools import product

import numpy as np
import pytest

import fitline
from fitline import FitlineError, GridSearch

SQUARES = {"x": np.array([1.0, 2, 3, 4]), "y": np.array([1.0, 4, 9, 16])}
LINE = "y ~ m*x + b"


@pytest.mark.parametrize(("formula", "slope", "level"), [(LINE, "m", "b"), ("y ~ x", "x", "Intercept")])
def test_a_grid_that_holds_the_optimum_finds_it(formula, slope, level):
    fit = fitline.fit(formula, SQUARES, solver=GridSearch({slope: (0, 10, 101), level: (-10, 10, 21)}))
    assert fit.params == {slope: 5, level: -5}
    assert fit.converged
    assert "2,121 evaluations" in fit.summary()


@pytest.mark.parametrize(("loss", "of_error"), [("squared", np.square), ("absolute", np.abs)])
def test_it_keeps_the_cheapest_point_and_says_if_that_falls_short(loss, of_error):
    with pytest.warns(fitline.FitWarning, match="Widen the grid of m"):
        fit = fitline.fit(LINE, SQUARES, loss=loss, solver=GridSearch({"m": (0, 3, 7), "b": (-9, 9, 8)}))
    points = product(np.linspace(0, 3, 7), np.linspace(-9, 9, 8))
    assert fit.cost == pytest.approx(
        min(of_error(m * SQUARES["x"] + b - SQUARES["y"]).mean() for m, b in points)
    )
    assert not fit.converged
    assert np.isnan(fit.stderr["m"])
    assert (np.diff(fit.history.cost) < 0).all()


def test_fixed_values_bounds_and_undefined_points_are_respected():
    solver = GridSearch({"m": (-20, 20, 41)})
    fit = fitline.fit("y ~ sqrt(m)*x + b", SQUARES, fixed={"b": -5}, bounds={"m": (None, 16)}, solver=solver)
    assert fit.params == {"m": 16, "b": -5}


def test_a_hopeless_grid_is_refused_with_its_count():
    with pytest.raises(FitlineError, match="1,000,000,000,000,000,000 evaluations"):
        fitline.fit(LINE, SQUARES, solver=GridSearch({"m": (0, 1, 10**9), "b": (0, 1, 10**9)}))


@pytest.mark.parametrize("names", [["m"], ["m", "b", "c"]])
def test_the_grid_must_cover_the_parameters(names):
    with pytest.raises(FitlineError, match="m and b"):
        fitline.fit(LINE, SQUARES, solver=GridSearch(dict.fromkeys(names, (0, 1, 3))))


@pytest.mark.parametrize("given", [(1, 0, 5), (0, 1), (0, 1, 0.1), (0, 1, 1), (0, np.inf, 5), "abc"])
def test_a_bad_range_is_named(given):
    with pytest.raises(FitlineError, match="grid of m"):
        GridSearch({"m": given})
