"""Narrow features, wrong shapes, edges of a domain, overlapping terms and extreme units."""

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

X = np.linspace(0.1, 8, 40)
NOISE = np.random.default_rng(0).normal(size=40)
DECAY = "y ~ a*exp(-k*x) + c"


def codes(fit):
    return [note.code for note in fit.notes]


def test_a_loaded_model_solves_for_a_narrow_peak(tmp_path):
    t = np.r_[0, 100, np.linspace(500, 500.4, 60), 1000]
    fitline.fit("y ~ gaussian(x)", {"x": t, "y": np.exp(-(((t - 500.17) / 0.03) ** 2) / 2)}).save(
        tmp_path / "m.json"
    )
    for y in (0.5, 0.99999):
        reach = 0.03 * np.sqrt(-2 * np.log(y))
        roots = [root.value for root in fitline.load(tmp_path / "m.json").solve(y)]
        assert roots == pytest.approx([500.17 - reach, 500.17 + reach], abs=1e-6)


def test_solve_finds_every_crossing_of_a_fast_wave():
    t = np.linspace(0, 100, 3000)
    fit = fitline.fit("y ~ a*sin(w*x)", {"x": t, "y": np.sin(20 * t)})
    phases = 2 * np.pi * np.arange(319)[:, None] + [np.arcsin(0.99), np.pi - np.arcsin(0.99)]
    assert [root.value for root in fit.solve(0.99)] == pytest.approx(phases.ravel() / 20)


def test_a_classifier_of_the_wrong_shape_is_poor():
    u = np.linspace(0, 10, 3000)
    data = {"x": u, "y": abs(u - 4) < 2}
    (note,) = fitline.fit("y ~ x", data).notes
    assert note.code == "poor_fit"
    assert "poly(x, 2)" in note.message
    assert "poor_fit" not in codes(fitline.fit("y ~ poly(x, 2)", data))


@pytest.mark.parametrize("count", [20, 60, 500])
def test_a_classifier_of_the_right_shape_is_seldom_poor(count):
    rng, alarms = np.random.default_rng(count), 0
    for trial in range(400):
        u, v = rng.normal(size=count), rng.integers(3, size=count)
        y = rng.logistic(size=count) < (0.5, 2, 6)[trial % 3] * u + 0.5 * v - trial % 2
        data = {"u": u, "v": v, "y": y, "w": np.where(y, 5.0, 1.0)}
        alarms += "poor_fit" in codes(fitline.fit("y ~ u + v", data, weights=None if trial % 4 else "w"))
    assert alarms <= 2


def test_a_batch_judges_classifiers_as_single_fits_do():
    rng = np.random.default_rng(1)
    g, (u, v) = np.repeat(np.arange(20), 300), rng.integers(6, size=(2, 6000))
    y = rng.logistic(size=6000) < np.where(g % 2, 0.3 * (u - v), 4 - 3 * abs(u - 2.4))
    batch = fitline.fit_many("y ~ u + v", {"g": g, "u": u, "v": v, "y": y}, by="g")
    marked = (batch._answers.codes() != 0).tolist()
    assert marked == [k % 2 == 0 for k in range(20)] == [bool(batch[k].notes) for k in range(20)]


def counts(seed):
    return np.random.default_rng(seed).poisson(30 * np.exp(-0.8 * X) + 0.1)


def test_a_mean_that_touches_zero_slides_to_the_optimum():
    y = counts(78)

    def cost(p):
        mean = p[0] * (np.exp(-p[1] * X) - np.exp(-p[1] * X[-1]))
        return mean.sum() - y[y > 0] @ np.log(mean[y > 0])

    best = minimize(cost, [30, 0.8], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-13}).x
    fit = fitline.fit(DECAY, {"x": X, "y": y}, loss="poisson")
    assert [fit.params["a"], fit.params["k"]] == pytest.approx(best, rel=1e-6)
    assert fit.converged
    assert codes(fit) == ["at_bound"]


def test_a_batch_of_counts_agrees_on_the_edge():
    y = np.array([counts(seed) for seed in range(60, 100)])
    batch = fitline.fit_many(DECAY, {"x": X, "y": y}, loss="poisson")
    alone = [fitline.fit(DECAY, {"x": X, "y": row}, loss="poisson").params["a"] for row in y]
    assert batch.params["a"] == pytest.approx(alone, rel=1e-5)


def test_a_tail_that_fades_is_no_edge():
    y = np.random.default_rng(0).poisson(50 * np.exp(-((X - 2) ** 2) / 0.5))
    assert not fitline.fit("y ~ gaussian(x)", {"x": X, "y": y}, loss="poisson").notes


@pytest.mark.parametrize(
    "terms", ["x:g + x:h", "g:h + g:b", "g:h", "g:x + g:h", "x:z + x:g", "g:h:b + h", "g:h + b"]
)
def test_overlapping_terms_span_their_columns_once(terms):
    rng = np.random.default_rng(0)
    numbers = dict(zip("xzy", rng.normal(size=(3, 400)), strict=True))
    levels = dict(zip("ghb", rng.integers(3, size=(3, 400)), strict=True))
    blocks = {k: v[:, None] for k, v in numbers.items()} | {k: np.eye(3)[v] for k, v in levels.items()}
    columns = [np.ones((400, 1))]
    for term in terms.split(" + "):
        columns.append(columns[0])
        for name in term.split(":"):
            columns[-1] = (columns[-1][:, :, None] * blocks[name][:, None]).reshape(400, -1)
    matrix = np.hstack(columns)
    solution, _, rank, _ = np.linalg.lstsq(matrix, numbers["y"])
    fit = fitline.fit(f"y ~ {terms}", numbers | {k: np.array(list("pqr"))[v] for k, v in levels.items()})
    assert len(fit.params) == rank
    assert fit.rss == pytest.approx(np.sum((numbers["y"] - matrix @ solution) ** 2))
    assert not fit.notes


@pytest.mark.parametrize("formula", ["y ~ x", DECAY])
@pytest.mark.parametrize(
    ("x", "y", "s"),
    [
        (1, 1e-200, 1),
        (1, 1e-162, 1),
        (1, 1e153, 1),
        (1e200, 1, 1),
        (1e-200, 1, 1),
        (1, 1, 1e-200),
        (1, 1, 1e200),
        (1, 1e-100, 1e100),
    ],
)
def test_sizes_out_of_range_are_refused(formula, x, y, s):
    data = {"x": X * x, "y": (X + NOISE) * y, "s": np.full(40, float(s))}
    with pytest.raises(fitline.DataError, match=r"1e-150 and 1e\+150. Change the units"):
        fitline.fit(formula, data, sigma=None if s == 1 else "s")


def test_a_response_of_zeros_is_in_range():
    assert fitline.fit("y ~ x", {"x": X, "y": 0 * X}).params["x"] == 0


def test_a_batch_refuses_just_the_curves_out_of_range():
    y = (X + NOISE) * np.r_[1e-200, 1e153, 1e-100, np.ones(10)][:, None]
    slopes = fitline.fit_many("y ~ x", {"x": X, "y": y}).params["x"]
    assert np.isnan(slopes[:2]).all()
    assert slopes[2:4] * np.array([1e100, 1]) == pytest.approx(np.polyfit(X, X + NOISE, 1)[0])


@pytest.mark.parametrize("unit", [1e120, 1e-120])
def test_errors_whose_squares_are_out_of_range(unit):
    data = {"x": X * unit, "y": (X + NOISE) / unit}
    error = np.sqrt(np.polyfit(X, X + NOISE, 1, cov=True)[1][0, 0])
    assert fitline.fit("y ~ x", data).stderr["x"] * unit * unit == pytest.approx(error)
    for formula in (DECAY, "y ~ poly(x, 2)"):
        with pytest.raises(fitline.DataError, match="Change the units"):
            fitline.fit(formula, data)


@pytest.mark.parametrize("loss", ["sqrt((y-f)^2)", "((y-f)^2)^(1/2)", "sqrt((y-f)*(y-f))", "sqrt(4*(f-y)^2)"])
def test_the_root_of_a_square_is_abs(loss):
    y, matrix = X + NOISE, np.c_[np.ones(40), X, np.eye(40), -np.eye(40)]
    best = linprog(
        np.r_[0, 0, np.ones(80)], A_eq=matrix, b_eq=y, bounds=[(None, None)] * 2 + [(0, None)] * 80
    )
    assert list(fitline.fit("y ~ x", {"x": X, "y": y}, loss=loss).params.values()) == pytest.approx(
        best.x[:2]
    )
