"""One least-squares fit, standard errors included. All data are synthetic."""

import numpy as np
from harness import Race, benchmark
from scipy.optimize import curve_fit

import fitline

PEAK = "y ~ a*exp(-(x - m)^2/(2*s^2)) + c"
START = {"a": 2.5, "m": 0.2, "s": 1.0, "c": 0.3}


def peak(x, a, m, s, c):
    return a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c


def peak_data(rows):
    x = np.linspace(-5, 5, rows)
    return x, peak(x, 3, 0.5, 0.8, 0.5) + np.random.default_rng(0).normal(0, 0.1, rows)


def values_and_errors(fit):
    return [*fit.params.values(), *fit.stderr.values()]


def _peak_race(rows, target):
    x, y = peak_data(rows)

    def scipy():
        values, covariance = curve_fit(peak, x, y, p0=list(START.values()))
        return [*values, *np.sqrt(np.diag(covariance))]

    def ours():
        return values_and_errors(fitline.fit(PEAK, {"x": x, "y": y}, start=START))

    return Race(f"peak from a start, {rows:,} rows", ours, {"`curve_fit`": scipy}, target, rtol=1e-4)


@benchmark
def large_peak():
    return _peak_race(2_000_000, 20)


@benchmark
def small_peak():
    return _peak_race(64, 2)


def _plane_race(rows, columns, target):
    import statsmodels.api as sm
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import LinearRegression, Ridge

    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=columns)
    y = X @ rng.normal(size=columns) + 3 + rng.normal(size=rows)

    def estimator(model):
        return lambda: [model.fit(X, y).intercept_, *model.coef_]

    def statsmodels():
        fit = sm.OLS(y, sm.add_constant(X)).fit()
        return [*fit.params, *fit.bse]

    peers = {
        "NumPy `lstsq`": lambda: np.linalg.lstsq(np.column_stack((np.ones(rows), X)), y)[0],
        "scikit-learn `Ridge`": estimator(Ridge(alpha=0, solver="cholesky")),
        "scikit-learn `LinearRegression`": estimator(LinearRegression()),
        "statsmodels": statsmodels,
        "glum": estimator(GeneralizedLinearRegressor(alpha=0)),
    }

    def ours():
        return values_and_errors(fitline.fit("y ~ X", {"X": X, "y": y}))

    return Race(f"least squares, {rows:,} × {columns:,}", ours, peers, target)


@benchmark
def tall_plane():
    return _plane_race(1_000_000, 50, 4)


@benchmark
def wide_plane():
    return _plane_race(20_000, 1000, 2)


@benchmark
def small_plane():
    return _plane_race(200, 3, 1)
