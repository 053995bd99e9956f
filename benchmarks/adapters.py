"""The drop-in `curve_fit` and estimators, beside what they replace. All data are synthetic."""

import math

import numpy as np
import scipy.optimize
from harness import Race, benchmark
from least_squares import START, peak, peak_data

import fitline


def untraceable_peak(x, a, m, s, c):
    return peak(x, a, m, math.fabs(s), c)


def _curve_race(f, rows, target):
    x, y = peak_data(rows)

    def contender(curve_fit):
        def run():
            values, covariance = curve_fit(f, x, y, list(START.values()))
            return [*values, *np.sqrt(covariance.diagonal())]

        return run

    work = f"`curve_fit`, {f.__name__.replace('_', ' ')}, {rows:,} rows"
    peers = {"SciPy": contender(scipy.optimize.curve_fit)}
    return Race(work, contender(fitline.curve_fit), peers, target, rtol=1e-4)


@benchmark
def large_traced():
    return _curve_race(peak, 1_000_000, 10)


@benchmark
def small_traced():
    return _curve_race(peak, 64, 1)


@benchmark
def large_untraceable():
    return _curve_race(untraceable_peak, 1_000_000, 1)


@benchmark
def small_untraceable():
    return _curve_race(untraceable_peak, 64, 1)


def _estimator_race(rows, columns, classes, target):
    from sklearn.linear_model import LinearRegression, LogisticRegression

    from fitline.sklearn import Classifier, Regressor

    rng = np.random.default_rng(2)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) / math.sqrt(columns) + rng.logistic(size=rows)
    ours, peers = Regressor(), {"`LinearRegression`": LinearRegression()}
    if classes:
        y, ours = (y > 0).astype(int), Classifier()
        peers = {
            f"`LogisticRegression` ({solver})": LogisticRegression(C=np.inf, solver=solver, tol=1e-8)
            for solver in ("lbfgs", "newton-cholesky")
        }

    def contender(model):
        return lambda: model.fit(X, y).coef_

    work = f"`{type(ours).__name__}.fit`, {rows:,} × {columns}"
    return Race(
        work, contender(ours), {name: contender(peer) for name, peer in peers.items()}, target, atol=1e-5
    )


@benchmark
def large_regressor():
    return _estimator_race(1_000_000, 50, False, 4)


@benchmark
def small_regressor():
    return _estimator_race(200, 3, False, 1)


@benchmark
def large_classifier():
    return _estimator_race(1_000_000, 50, True, 2)


@benchmark
def small_classifier():
    return _estimator_race(200, 3, True, 1)
