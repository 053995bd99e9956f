import numpy as np
import pytest
from matplotlib.contour import ContourSet

import fitline

pytestmark = pytest.mark.filterwarnings("error", "ignore::fitline.FitWarning")


def mean_squared_error(m, b):
    x = np.arange(1, 5)
    return np.mean((np.multiply.outer(m, x) + np.asarray(b)[..., None] - x**2) ** 2, axis=-1)


def test_residuals_are_drawn_against_the_fitted_values(squares):
    left, right = fitline.fit("y ~ x", squares).plot("residuals").axes
    assert left.lines[0].get_xydata() == pytest.approx(np.array([[0, 1], [5, -1], [10, -1], [15, 1]]))
    assert right.lines[0].get_xdata() == pytest.approx([-1.1503, -0.3186, 0.3186, 1.1503], abs=1e-4)


def test_a_classifier_pools_its_residuals():
    table = {"g": ["a"] * 20 + ["b"] * 20, "won": [True] * 5 + [False] * 20 + [True] * 15}
    ax = fitline.fit("won ~ g", table).plot("residuals").axes[0]
    assert ax.lines[1].get_xydata() == pytest.approx(np.array([[0.25, 0.25], [0.75, 0.75]]))


def test_importance_is_sorted_from_the_top(examples):
    fit = fitline.fit("price ~ outlets + area + district", examples / "houses.csv")
    ax = fit.plot("importance").axes[0]
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert (names, ax.yaxis_inverted()) == (["area", "district", "outlets"], True)
    assert [bar.get_width() for bar in ax.patches] == [fit.importance[name] for name in names]


def test_learning_is_the_history(descent):
    ax = descent.plot("learning").axes[0]
    assert ax.get_xlabel() == "epoch"
    assert np.array_equal(ax.lines[0].get_ydata(), descent.history.cost)


@pytest.mark.parametrize(("formula", "params"), [("y ~ m*x + b", ["m", "b"]), ("y ~ x", ["x", "Intercept"])])
def test_contours_join_equal_costs_in_the_users_parameters(squares, formula, params):
    ax = fitline.fit(formula, squares).plot("cost", params=params).axes[0]
    (contours,) = (item for item in ax.collections if isinstance(item, ContourSet) and not item.filled)
    assert len(contours.levels) > 5
    for level, path in zip(contours.levels, contours.get_paths(), strict=True):
        assert mean_squared_error(*path.vertices.T) == pytest.approx(level, rel=0.05)


def test_the_cost_plot_has_the_path_and_the_optimum_that_it_fell_short_of(descent):
    ax = descent.plot("cost").axes[0]
    path, _, end, optimum = (line.get_xydata() for line in ax.lines)
    assert np.array_equal(path, descent.history.params)
    assert end[0].tolist() == list(descent.params.values())
    assert optimum[0] == pytest.approx([5, -5])


def test_one_parameter_makes_a_cost_curve(squares):
    m, cost = fitline.fit("y ~ m*x + b", squares).plot("cost", params="m").axes[0].lines[0].get_xydata().T
    assert cost == pytest.approx(mean_squared_error(m, -5))


@pytest.mark.parametrize("formula", ["y ~ m*x + b", "y ~ x"])
def test_rates_are_textbook_descents(squares, formula):
    ax = fitline.fit(formula, squares).plot("rates", rates=[0.01, 0.2], epochs=5).axes[0]
    # From zeros the gradient is (-50, -15).
    assert ax.lines[0].get_ydata()[:2] == pytest.approx([88.5, mean_squared_error(0.5, 0.15)])
    assert ax.get_legend().get_texts()[1].get_text() == "0.2: diverges"
    assert "0.1197" in ax.texts[0].get_text()


def test_rates_on_a_sample_keep_the_scale_of_the_mean_cost(squares):
    table = {name: np.repeat(values, 20_000) for name, values in (squares | {"w": [3] * 4}).items()}
    ax = fitline.fit("y ~ x", table, weights="w").plot("rates", rates=[0.01]).axes[0]
    assert ax.lines[0].get_ydata()[:2] == pytest.approx([88.5, mean_squared_error(0.5, 0.15)])


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("pie", {}, "The kinds are fit, residuals"),
        ("fit", {"rates": [1]}, "no option rates. It takes ax and new"),
        ("fit", {"ax": [1, 2]}, "one matplotlib Axes"),
        ("fit", {"new": {"z": [1]}}, "x"),
        ("cost", {"params": ["m", "q"]}, "one or two of m and b"),
        ("cost", {"params": ["m", "m"]}, "one or two of m and b"),
        ("rates", {"rates": []}, "1 to 10 learning rates"),
        ("rates", {"rates": [None]}, "1 to 10 learning rates"),
        ("rates", {"rates": [-1]}, "learning_rate"),
    ],
)
def test_bad_requests_are_explained(descent, kind, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        descent.plot(kind, **options)
