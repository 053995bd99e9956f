"""`suggest` and `compare`, on synthetic tables."""

import json

import numpy as np
import pytest
from scipy import special

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

X = np.linspace(0.5, 10, 120)


def noisy(curve, seed=0, x=X):
    return {"x": x, "y": curve + np.random.default_rng(seed).normal(0, 0.03 * (np.std(curve) or 1), len(x))}


def names(ranking):
    return [fit.name for fit in ranking]


@pytest.mark.parametrize(
    ("name", "curve"),
    [
        ("decay", 4 * np.exp(-0.6 * X) + 2),
        ("michaelis_menten", 5e9 * X / (2 + X)),
        ("logistic", 3 * special.expit(2 * (X - 5))),
        ("gaussian", np.exp(-((X - 4) ** 2))),
        ("sine + line", np.sin(7 * X) + 0.3 * X),
        ("gaussian + gaussian", np.exp(-((X - 3) ** 2)) + 2 * np.exp(-((X - 7) ** 2) * 2)),
        ("broken_line", abs(X - 4)),
        ("cubic", (X - 2) * (X - 4) * (X - 9)),
    ],
)
def test_the_generating_shape_is_in_the_first_three(name, curve):
    assert name in names(fitline.suggest("y ~ x", noisy(curve)))[:3]


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_line_gives_a_line_first(seed):
    data = {"x": X, "y": seed + 2 * X + np.random.default_rng(seed).normal(0, 1 + seed, len(X))}
    assert fitline.suggest("y ~ x", data)[0].name == "line"


def test_an_exact_line_is_not_outdone_by_rounding():
    assert fitline.suggest("y ~ x", {"x": X, "y": 3 - 0.1 * X})[0].name == "line"


def test_it_says_when_nothing_beats_a_constant():
    ranking = fitline.suggest("y ~ x", noisy(np.zeros(len(X))))
    assert ranking[0].name == "constant" and "Nothing beats a constant" in str(ranking)


def test_no_curve_has_a_pole_among_the_data():
    x = np.linspace(-3, 4, 60)
    assert not {"reciprocal", "hyperbola"} & set(names(fitline.suggest("y ~ x", noisy(1 / x, x=x))))


def test_several_columns_get_surfaces_and_classes_get_boundaries():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 200))
    data = {
        "x": x,
        "z": z,
        "flat": x - z + noise,
        "bowl": x**2 + x * z + noise / 9,
        "in": x**2 + z**2 + noise < 1,
    }
    assert [fitline.suggest(f"{y} ~ x + z", data)[0].name for y in ("flat", "bowl", "in")] == [
        "plane", "quadratic surface", "plane + squares",
    ]  # fmt: skip


def test_a_large_dated_table_is_fitted_on_every_row_with_a_formula_that_repeats_it():
    days = np.arange(5000)
    data = {"the day": np.datetime64("2001-01-01") + days, "y": noisy(np.exp(-days / 900) + 1, x=days)["y"]}
    best = fitline.suggest("y ~ `the day`", data).to_dict()["ranking"][0]
    assert best["name"] == "decay"
    assert fitline.fit(best["formula"], data).params == pytest.approx(best["params"])


def test_compare_ranks_by_bic_marks_ties_and_shows_held_out_error():
    data = noisy(X**2)
    fits = {degree: fitline.fit(f"y ~ poly(x, {degree})", data, folds=5) for degree in (1, 3, 2)}
    ranking = fitline.compare(fits)
    table = ranking.to_frame()
    assert names(ranking) == ["2", "3", "1"] and ranking.ties == [True, True, False]
    assert table["delta_bic"][2] == pytest.approx(fits[1].bic - fits[2].bic, abs=0.3)
    assert table["cv_error"][0] == fits[2].validation["rmse"]
    assert json.dumps(ranking.to_dict()) and ranking.plot().axes


def test_lines_picked_by_hand_are_named_by_their_equations():
    data = {"x": [1, 2, 3, 4], "y": [1, 4, 9, 16]}
    ranking = fitline.compare(fitline.fit("y ~ m*x + b", data, fixed={"m": m, "b": -5}) for m in (3, 5))
    assert names(ranking) == ["y = 5*x - 5", "y = 3*x - 5"] and ranking[0].cost == 1


@pytest.mark.parametrize(
    ("formula", "rows", "options", "cause"),
    [
        ("log(y) ~ x", slice(100), {}, "different responses"),
        ("y ~ x", slice(90), {}, "different rows, 100 and 90"),
        ("y ~ x", slice(10, 110), {}, "different rows"),
        ("y ~ x", slice(100), {"loss": "huber"}, "different losses"),
    ],
)
def test_compare_refuses_unlike_fits(formula, rows, options, cause):
    data = noisy(X + 5)
    first = fitline.fit("y ~ x", {name: values[:100] for name, values in data.items()})
    second = fitline.fit(formula, {name: values[rows] for name, values in data.items()}, **options)
    with pytest.raises(fitline.DataError, match=cause):
        fitline.compare([first, second])


def test_suggest_refuses_a_formula_that_is_already_chosen():
    with pytest.raises(fitline.FormulaError, match="columns alone"):
        fitline.suggest("y ~ a*x", noisy(X))


@pytest.mark.parametrize("origin", [2000, 1_700_000_000])
def test_a_decay_far_from_zero_is_offered_from_an_origin(origin):
    best = fitline.suggest("y ~ x", noisy(4 * np.exp(-0.6 * X) + 2, x=X + origin))[0]
    assert best.name == "decay"
    assert f"(x - {origin})" in best.equation or f"(x - {origin:.2g})" in best.equation
    assert list(best.params.values()) == pytest.approx([4, 0.6, 2], rel=0.03)
