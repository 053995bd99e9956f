import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import dates
from matplotlib.figure import Figure

import fitline
from fitline.display.plots import overlay, small_multiples

pytestmark = pytest.mark.filterwarnings("error", "ignore::fitline.FitWarning")

X = np.linspace(0, 10, 40)
NOISE = np.random.default_rng(5).normal(size=40)


def curves(ax):
    return [line.get_xydata() for line in ax.lines if line.get_linestyle() != "None"]


def points(ax):
    return [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def small_print(ax):
    return " ".join(text.get_text() for text in ax.texts)


def test_a_line_has_its_points_curve_band_and_residuals():
    top, below = fitline.fit("y ~ x", {"x": X, "y": X + NOISE}).plot().axes
    reference = sm.OLS(X + NOISE, sm.add_constant(X)).fit()
    x, y = curves(top)[0].T
    expected = reference.get_prediction(sm.add_constant(x))
    assert np.array_equal(points(top)[0], np.column_stack((X, X + NOISE)))
    assert y == pytest.approx(expected.predicted_mean)
    assert np.unique(top.collections[0].get_paths()[0].vertices[:, 1]) == pytest.approx(
        np.unique(expected.conf_int())
    )
    assert points(below)[0][:, 1] == pytest.approx(reference.resid)


def test_sigma_gives_error_bars_and_scales_the_residuals(squares):
    top, below = fitline.fit("y ~ x", squares | {"s": [0.5] * 4}, sigma="s").plot().axes
    assert [np.ptp(bar[:, 1]) for bar in top.collections[0].get_segments()] == [1, 1, 1, 1]
    assert points(below)[0][:, 1] == pytest.approx([2, -2, -2, 2])


def test_each_level_has_a_curve_through_its_own_rows():
    table = {"x": X, "g": ["a", "b"] * 20, "y": X + np.tile([0, 7], 20)}
    ax = fitline.fit("y ~ x + g", table).plot().axes[0]
    assert labels(ax) == ["a", "b"]
    for shift, curve, rows in zip((0, 7), curves(ax), points(ax), strict=True):
        assert np.diff(curve) == pytest.approx(shift, abs=1e-9)
        assert np.diff(rows) == pytest.approx(shift)


def test_a_category_alone_shows_each_mean():
    ax = fitline.fit("y ~ g", {"g": list("aabb"), "y": [1, 3, 10, 14]}).plot().axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b"]
    assert curves(ax)[0][::3, 1] == pytest.approx([2, 12])


@pytest.mark.parametrize(
    ("x", "y", "scales"),
    [
        (X + 0.01, X + 1, ("linear", "linear")),
        (2**X, X + 1, ("log", "linear")),
        (np.append(0, 2 ** X[1:]), X + 1, ("symlog", "linear")),
        (2**X, 3 * 2**X, ("log", "log")),
    ],
)
def test_axes_are_logarithmic_where_the_data_span_decades(x, y, scales):
    ax = fitline.fit("y ~ x", {"x": x, "y": y}).plot().axes[0]
    assert (ax.get_xscale(), ax.get_yscale()) == scales
    assert ax.get_xlim()[0] <= x.min()


@pytest.mark.parametrize("formula", ["log(y) ~ day", "log(y) ~ a*day + b"])
def test_dates_are_dates_and_a_response_keeps_its_scale(formula):
    days = np.datetime64("2024-03-01") + np.arange(40)
    ax = fitline.fit(formula, {"day": days, "y": np.exp(X)}).plot().axes[0]
    assert ax.get_ylabel() == "log(y)"
    assert curves(ax)[0][[0, -1]] == pytest.approx(np.column_stack((dates.date2num(days[[0, -1]]), (0, 10))))


def test_a_pole_neither_joins_the_curve_nor_sets_the_scale():
    y = 2 / (X - 4.2)
    ax = fitline.fit("y ~ a/(x - c)", {"x": X, "y": y}, start={"a": 2, "c": 4.2}).plot().axes[0]
    x, curve = curves(ax)[0].T
    assert x[np.isnan(curve)] == pytest.approx([4.2], abs=0.01)
    assert np.ptp(ax.get_ylim()) < 3 * np.ptp(y)


def test_two_columns_make_a_surface_and_more_make_observed_against_fitted():
    block = np.column_stack((X, NOISE, NOISE**2))
    y = block @ (1, 2, 3) + np.sin(7 * X)
    surface = fitline.fit("y ~ X", {"X": block[:, :2], "y": y}).plot().axes[0]
    assert (surface.get_xlabel(), surface.get_ylabel(), surface.get_zlabel()) == ("X[0]", "X[1]", "y")
    ax = fitline.fit("y ~ X", {"X": block, "y": y}).plot().axes[0]
    assert points(ax)[0] == pytest.approx(
        np.column_stack((sm.OLS(y, sm.add_constant(block)).fit().predict(), y))
    )


def test_one_column_of_a_classifier_makes_a_sigmoid():
    passed = X + 3 * NOISE > 5
    ax = fitline.fit("passed ~ x", {"x": X, "passed": passed}).plot().axes[0]
    x, y = curves(ax)[0].T
    assert y == pytest.approx(sm.Logit(passed, sm.add_constant(X)).fit(disp=0).predict(sm.add_constant(x)))


@pytest.mark.parametrize("count", [2, 3])
def test_the_boundary_is_where_the_two_likeliest_classes_tie(count):
    u, v, w, *noise = np.random.default_rng(1).normal(size=(6, 200))
    kind = np.array(list("abc"))[np.argmax(np.add([2 * u, 2 * v, -u - v], noise)[:count], axis=0)]
    fit = fitline.fit("kind ~ w + u + v", {"u": u, "v": v, "w": w, "kind": kind})
    ax = fit.plot().axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("u", "v")
    assert "a slice at w" in small_print(ax)
    (line,) = curves(ax)
    x, y = line[~np.isnan(line[:, 0])].T
    chances = np.sort(fit.predict_proba({"u": x, "v": y, "w": np.full(len(x), w.mean())}))
    assert chances[:, -1] == pytest.approx(chances[:, -2], abs=0.01)


def test_new_points_are_marked_with_their_predicted_class(examples):
    fit = fitline.fit("ball ~ size + colour", examples / "balls.csv")
    ax = fit.plot(new={"size": [90, 41], "colour": [0.9, 0.1]}).axes[0]
    assert points(ax)[-1].tolist() == [[90, 0.9], [41, 0.1]]
    assert [text.get_text() for text in ax.texts[:2]] == ["tennis", "golf"]
    assert ax.get_xlim()[1] > 90


def test_a_large_table_is_drawn_from_a_sample_and_says_so():
    x = np.linspace(0, 1, 200_000)
    ax = fitline.fit("y ~ x", {"x": x, "y": np.sin(1e4 * x)}).plot().axes[0]
    assert f"a sample of {len(points(ax)[0]):,} of 200,000 rows" in small_print(ax)
    assert curves(ax)[0][[0, -1], 0].tolist() == [0, 1]


def test_a_loaded_fit_draws_its_curve_and_refuses_what_needs_rows(squares, tmp_path):
    fitline.fit("y ~ x", squares).save(tmp_path / "line.json")
    loaded = fitline.load(tmp_path / "line.json")
    (ax,) = loaded.plot().axes
    assert curves(ax)[0][[0, -1]] == pytest.approx(np.array([[1, 0], [4, 15]]))
    for kind in ("residuals", "learning", "cost", "rates"):
        with pytest.raises(fitline.FitlineError, match="no training rows"):
            loaded.plot(kind)


@settings(max_examples=12)
@given(st.integers(-30, 30), st.integers(-30, 30), st.sampled_from([0, 1, 1e6]), st.integers(2, 40))
def test_every_row_is_in_view_whatever_the_units(x_power, y_power, shift, count):
    x, y = (X[:count] + shift) * 10.0**x_power, (NOISE[:count] + shift) * 10.0**y_power
    ax = Figure().add_subplot()
    fitline.fit("y ~ x", {"x": x, "y": y}).plot(ax=ax)
    for values, (low, high) in ((x, ax.get_xlim()), (y, ax.get_ylim())):
        assert low < values.min() <= values.max() < high
        assert high - low < 3 * np.ptp(values)


def overlaid(*fits):
    return overlay([(f"fit {k}", fit._record) for k, fit in enumerate(fits)], fits[0]._training).axes[0]


def test_lines_picked_by_hand_are_overlaid_with_costs_and_residuals(squares):
    ax = overlaid(fitline.fit("y ~ x", squares), fitline.fit("y ~ m*x + b", squares, fixed={"m": 4, "b": 0}))
    assert labels(ax) == ["fit 0: cost 1.000", "fit 1: cost 8.500"]
    (sticks,) = ax.collections
    assert [stick[:, 1].tolist() for stick in sticks.get_segments()] == [[1, 4], [4, 8], [9, 12], [16, 16]]


def test_candidates_that_count_dates_differently_share_an_axis():
    table = {"day": np.datetime64("2024-03-01") + np.arange(40), "y": X + NOISE}
    first, second = curves(overlaid(fitline.fit("y ~ day", table), fitline.fit("y ~ a*day + b", table)))
    assert first == pytest.approx(second)


def test_candidates_on_different_columns_are_compared_by_cost(squares):
    table = squares | {"z": [0, 0, 1, 1]}
    ax = overlaid(fitline.fit("y ~ x", table), fitline.fit("y ~ z", table))
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([1, 7.25])


def test_small_multiples_give_each_group_its_own_curve():
    fits = [fitline.fit("y ~ x", {"x": X, "y": slope * X}) for slope in (1, 2, 3, 4, 5)]
    figure = small_multiples([(f"well {k}", fit._record, fit._training) for k, fit in enumerate(fits)], 96)
    assert [ax.get_title("left") for ax in figure.axes] == [f"well {k}" for k in range(5)]
    assert [curves(ax)[0][-1, 1] for ax in figure.axes] == pytest.approx([10, 20, 30, 40, 50])
    assert "5 of 96 groups" in figure.get_suptitle()
