import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import fitline
from fitline.engines import median
from fitline.engines.threads import InMemory
from fitline.fitting.options import Options
from fitline.fitting.task import pose
from fitline.formula.losses import Y
from fitline.kernels.rows import Rows

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

PULLS = {
    "huber": lambda u: u.clip(-1.345, 1.345),
    "huber(2.0)": lambda u: u.clip(-2, 2),
    "tukey": lambda u: u * (1 - (u / 4.685).clip(-1, 1) ** 2) ** 2,
    "cauchy": lambda u: u / (1 + (u / 2.385) ** 2),
}
SEEDS = st.integers(0, 10**6)


@given(SEEDS, st.integers(15, 300), st.sampled_from(list(PULLS)))
def test_solves_the_estimating_equations_at_its_own_scale(seed, count, loss):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(count, 2)), rng.uniform(0.2, 5, count)
    y = X @ [1, 2] + rng.standard_t(2, count) / weights**0.5
    fit = fitline.fit("y ~ X", {"X": X, "y": y, "w": weights}, loss=loss, weights="w")
    residuals = fit.residuals * weights**0.5
    pulls = PULLS[loss](residuals / np.median(np.abs(residuals)) * 0.6745) * weights**0.5
    assert fit.converged
    assert [pulls.sum(), *pulls @ X] == approx([0, 0, 0], abs=1e-7)


@given(SEEDS, st.sampled_from(["tukey", "cauchy"]))
def test_a_far_cluster_does_not_capture_the_line(seed, loss):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 60)
    y = 1 + 2 * x + rng.normal(0, 0.1, 60)
    x[:12], y[:12] = rng.normal(40, 1, 12), rng.normal(-50, 1, 12)
    assert fitline.fit("y ~ x", {"x": x, "y": y}, loss=loss).params["x"] == approx(2, abs=0.05)


@pytest.mark.parametrize("loss", ["huber", "tukey", "cauchy", "absolute", "abs(y - f)", "log(cosh(y - f))"])
def test_how_wild_a_row_is_makes_no_difference(loss):
    x = np.arange(30.0)
    y = 1 + 2 * x + np.random.default_rng(0).normal(size=30)
    near, far = (
        fitline.fit("y ~ x", {"x": x, "y": np.where(x == 7, wild, y)}, loss=loss) for wild in (1e6, 9.9e37)
    )
    assert far.converged
    assert far.params == approx(near.params, rel=1e-5)


@settings(max_examples=8)
@given(SEEDS, st.sampled_from(["huber", "tukey", "cauchy"]))
def test_spikes_do_not_capture_a_peak_with_no_start(seed, loss):
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 20, 120)
    y = 4 * np.exp(-((x - 12) ** 2) / 4.5) + 1 + rng.normal(0, 0.05, 120)
    y[rng.choice(120, 8, replace=False)] += rng.uniform(50, 500, 8)
    fit = fitline.fit("y ~ a*exp(-(x - m)^2/(2*s^2)) + c", {"x": x, "y": y}, loss=loss)
    assert np.abs(list(fit.params.values())) == approx([4, 12, 1.5, 1], abs=0.15)


@pytest.mark.parametrize("loss", ["huber", "tukey", "cauchy"])
@pytest.mark.parametrize("slope", [0, 3])
def test_mostly_exact_rows_give_a_zero_scale(loss, slope):
    x = np.arange(20.0)
    y = slope * x
    y[[2, 9, 15]] += 5, -7, 30
    fit = fitline.fit("y ~ x", {"x": x, "y": y}, loss=loss)
    assert fit.params == approx({"Intercept": 0, "x": slope}, abs=1e-10)
    assert (fit.converged, [note.code for note in fit.notes]) == (True, ["exact_fit"])


@pytest.mark.parametrize("loss", ["huber", "tukey"])
def test_a_table_in_parts_gives_the_same_fit(fit_in_parts, loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 2))
    data = {"X": X, "y": 3 + X @ [1, 2] + rng.standard_t(2, len(X))}
    whole, parts = fitline.fit("y ~ X", data, loss=loss), fit_in_parts("y ~ X", data, loss=loss)
    assert parts.params == approx(whole.params, rel=1e-9)
    assert parts.stderr == approx(whole.stderr, rel=1e-8)


@given(st.lists(st.floats(-1e100, 1e100) | st.sampled_from([0.0, 1.0, -2.0]), min_size=2, max_size=60))
def test_the_median_in_parts_is_exact_however_little_may_be_gathered(values):
    problem = pose("y ~ 1", {"y": [1.0]}, Options()).problem
    problem = problem.on_rows(Rows({"y": np.array(values)}, len(values)))
    whole = InMemory(problem.source.rows)
    problem.source.rows, problem.source.map = None, whole.map
    problem.source.sample = lambda count: whole.rows.take(np.array([0, 1]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(median, "_MOST_GATHERED", 3)
        assert median.median_size(problem, np.zeros(1), Y) == approx(
            np.median(np.abs(values)), rel=1e-15, abs=1e-320
        )


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ b + m*x"])
def test_a_far_cluster_does_not_capture_a_line_through_many_rows(formula, seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.uniform(0, 10, 140), rng.normal(30, 1, 60))
    y = np.append(1 + 2 * x[:140], np.zeros(60)) + rng.normal(size=200)
    assert list(fitline.fit(formula, {"x": x, "y": y}, loss="tukey").params.values())[1] == approx(
        2, abs=0.15
    )


@pytest.mark.parametrize("loss", ["huber", "absolute"])
def test_a_far_origin_is_named_for_any_loss(loss):
    x = np.linspace(0, 8, 40)
    y = 5 * np.exp(-0.6 * x) + 1 + np.random.default_rng(0).normal(0, 0.05, 40)
    with pytest.warns(fitline.FitWarning, match=r"write \(x - 2000\)"):
        fitline.fit("y ~ a*exp(-k*x) + c", {"x": x + 2000, "y": y}, loss=loss)


@pytest.mark.parametrize("seed", range(12))
def test_two_rows_in_five_may_be_too_high(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 150)
    y = 1 + 2 * x + rng.normal(0, 0.1, 150) + np.append(rng.uniform(0, 50, 62), np.zeros(88))
    assert fitline.fit("y ~ x", {"x": x, "y": y}, loss="tukey").params["Intercept"] == approx(1, abs=0.2)
