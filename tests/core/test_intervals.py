"""Profile and bootstrap intervals, derived quantities, and solving for x."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from reference import path
from scipy import optimize, stats

import fitline

X = np.linspace(0, 4, 25)
DECAY, TRUTH = "y ~ a*exp(-k*x)", {"a": 3, "k": 0.8}


def decay_table(rng, weights=1.0):
    return {
        "x": X,
        "y": 3 * np.exp(-0.8 * X) + rng.normal(0, 0.1, 25) / np.sqrt(weights),
        "w": weights + 0 * X,
    }


def test_dose_response_agrees_with_r():
    table = pl.read_csv(path("reference/real/dnase.csv")).filter(run=1)
    fit = fitline.fit("density ~ bottom + (top - bottom)/(1 + (ec50/conc)^hill)", table)
    assert fit.params["ec50"] == pytest.approx(4.515, abs=5e-4)
    assert fit.conf_int(method="profile")["ec50"] == pytest.approx((3.718, 5.950), abs=5e-4)
    (found,) = fit.solve(1.0)
    assert (found.value, found.low, found.high) == pytest.approx((3.240, 2.968, 3.537), abs=5e-4)


def test_a_logistic_profile_ends_where_the_likelihood_ratio_says():
    rng = np.random.default_rng(0)
    x = rng.normal(5, 1, 60)
    y = rng.random(60) < 1 / (1 + np.exp(5 - x))
    fit = fitline.fit("y ~ x", {"x": x, "y": y})
    intervals = fit.conf_int(method="profile")
    for name, held, free in [("x", x, np.ones(60)), ("Intercept", np.ones(60), x)]:
        for end in intervals[name]:
            peer = sm.GLM(y, free, sm.families.Binomial(), offset=end * held).fit()
            assert 2 * (fit.loglik - peer.llf) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-6)


def test_a_profile_stops_at_a_bound_and_may_be_open():
    table = decay_table(np.random.default_rng(1))
    table["y"] -= 0.05
    low, high = fitline.fit(DECAY + " + c", table, bounds={"c": (0, None)}).conf_int(method="profile")["c"]
    assert low == 0 and 0 < high < 0.2
    x = np.arange(1.0, 9)
    barely_bending = {"x": x, "y": 100 * x / (100 + x) + 0.2 * (-1) ** x * [1, 1, 1, -1, -1, 1, 1, -1]}
    assert fitline.fit("y ~ v*x/(k + x)", barely_bending).conf_int(method="profile")["k"][1] == np.inf


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_the_bootstrap_is_seeded_and_near_wald_on_plenty_of_rows(loss):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    data = {"x": x, "y": 1 + 2 * x + rng.normal(size=400)}
    fit = fitline.fit("y ~ x", data, loss=loss, threads=2)
    found = fit.conf_int(method="bootstrap")
    assert found["x"] == pytest.approx(fit.conf_int()["x"], abs=0.3 * fit.stderr["x"])
    if loss == "squared":
        assert found == fitline.fit("y ~ x", data, threads=1, intervals="bootstrap").conf_int(
            method="bootstrap"
        )


def test_derive_uses_the_covariance():
    fit = fitline.fit(DECAY, decay_table(np.random.default_rng(0)))
    a, k = fit.params.values()
    slopes = np.array([1 / k, -a / k**2])
    stderr = np.sqrt(slopes @ fit.cov @ slopes)
    reach = stats.t.ppf(0.975, 23) * stderr
    assert fit.derive("a/k") == pytest.approx((a / k, stderr, a / k - reach, a / k + reach))
    with pytest.raises(fitline.FormulaError, match=r"kk is not a parameter.*Did you mean k"):
        fit.derive("log(2)/kk")


def test_solve_finds_every_crossing_but_no_pole():
    x = np.linspace(0, 20, 200)
    noise = np.random.default_rng(0).normal(0, 0.01, 200)
    wave = fitline.fit("y ~ sin(x) - 1", {"x": x, "y": np.sin(x) + noise})
    level = np.arcsin(0.5 / wave.params["sin(x)"])
    assert [found.value for found in wave.solve(0.5)] == pytest.approx(
        [k * np.pi + (-1) ** k * level for k in range(7)]
    )
    with pytest.raises(fitline.FitlineError, match=r"No x in the data's range \(0 to 20\) gives y = 2"):
        wave.solve(2)
    pole = fitline.fit("y ~ a/(x - 10)", {"x": x, "y": 1 / (x - 10) + noise})
    assert [found.value for found in pole.solve(1)] == pytest.approx([10 + pole.params["a"]])


def test_solve_inverts_the_prediction_band():
    fit = fitline.fit(DECAY, decay_table(np.random.default_rng(0)))
    (found,) = fit.solve(1)
    ends = [
        optimize.brentq(lambda x, k=k: fit.interval({"x": [x]}, "prediction")[k][0] - 1, 0, 4) for k in (0, 1)
    ]
    assert (found.low, found.high) == pytest.approx(ends)


@pytest.mark.filterwarnings("ignore::fitline.FitWarning")
@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_cover_95_in_100(weighted):
    rng, hits = np.random.default_rng(0), []
    weights = np.geomspace(0.2, 5, 25) if weighted else 1.0
    for _ in range(1500):
        fit = fitline.fit(DECAY, decay_table(rng, weights), start=TRUTH, weights="w" if weighted else None)
        new = {name: values[5:6] for name, values in decay_table(rng, weights).items()}
        truths = [*TRUTH.values(), 3 * np.exp(-0.8 * X[5]), new["y"][0]]
        ends = [*fit.conf_int().values(), fit.interval(new), fit.interval(new, "prediction")]
        hits.append([bool(low <= truth <= high) for truth, (low, high) in zip(truths, ends, strict=True)])
    assert np.mean(hits, axis=0) == pytest.approx([0.95] * 4, abs=0.02)
