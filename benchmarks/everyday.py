"""What people do around a fit: frames, files, penalties, predictions, intervals, plots. Synthetic data."""

import atexit
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import Race, benchmark, benchmark_each
from least_squares import PEAK, START, peak, peak_data, values_and_errors
from losses import correlated_columns
from scipy.optimize import curve_fit

import fitline
from fitline.fitting.bootstrap import RESAMPLES

FORMULA = "price ~ area + age + district"


def houses(rows, seed=5):
    rng = np.random.default_rng(seed)
    area, age, district = rng.uniform(30, 250, rows), rng.integers(100, size=rows), rng.integers(6, size=rows)
    price = 3e3 * area - 900 * age + 2e4 * district + rng.normal(0, 3e4, rows)
    names = np.array([f"district {k}" for k in range(6)])
    return pd.DataFrame({"price": price, "area": area, "age": age, "district": names[district]})


def statsmodels_fit(frame):
    import statsmodels.formula.api as smf

    return smf.ols(FORMULA, frame).fit()


def scratch_file(name):
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name, name)


@benchmark_each(("pandas", 300), ("pandas", 500_000), ("polars", 500_000), ("Arrow", 500_000))
def frame(kind, rows):
    table = houses(rows)
    given = {"pandas": table, "polars": pl.from_pandas(table), "Arrow": pl.from_pandas(table).to_arrow()}[
        kind
    ]
    return Race(
        f"terms and a text column, {kind}, {rows:,} rows",
        lambda: sorted(fitline.fit(FORMULA, given).params.values()),
        {"statsmodels, on pandas": lambda: sorted(statsmodels_fit(table).params)},
    )


@benchmark_each(("csv", 300), ("csv", 500_000), ("parquet", 500_000))
def file(suffix, rows):
    path = scratch_file(f"houses.{suffix}")
    getattr(houses(rows), f"to_{suffix}")(path, index=False)
    read = getattr(pd, f"read_{suffix}")
    return Race(
        f"the same from a .{suffix} file, {rows:,} rows",
        lambda: sorted(fitline.fit(FORMULA, path).params.values()),
        {"pandas and statsmodels": lambda: sorted(statsmodels_fit(read(path)).params)},
    )


@benchmark_each((1,), (500_000,))
def predict(rows):
    table, new = houses(1000), houses(rows, seed=6)
    ours, theirs = fitline.fit(FORMULA, table), statsmodels_fit(table)
    peers = {"statsmodels": partial(theirs.predict, new)}
    return Race(f"`predict`, a frame of {rows:,} × 3", partial(ours.predict, new), peers)


@benchmark_each((100,), (500_000,))
def interval(rows):
    table, new = houses(1000), houses(rows, seed=6)
    ours, theirs = fitline.fit(FORMULA, table), statsmodels_fit(table)
    peers = {"statsmodels": lambda: theirs.get_prediction(new).conf_int(obs=True).T}
    return Race(f"prediction `interval`, {rows:,} rows", partial(ours.interval, new, "prediction"), peers)


@benchmark
def predict_block():
    from sklearn.linear_model import LinearRegression

    X, scores, _ = correlated_columns(1_000_000, 50)
    ours = fitline.fit("y ~ X", {"X": X[:9000], "y": scores[:9000, 0]})
    peers = {"scikit-learn": partial(LinearRegression().fit(X[:9000], scores[:9000, 0]).predict, X)}
    return Race("`predict`, 1,000,000 × 50 array", partial(ours.predict, {"X": X}), peers, atol=1e-9)


@benchmark
def predict_curve():
    x, y = peak_data(1_000_000)
    ours = fitline.fit(PEAK, {"x": x[::1000], "y": y[::1000]})
    peers = {"the formula in NumPy": partial(peak, x, **ours.params)}
    return Race("`predict`, a peak at 1,000,000 points", partial(ours.predict, {"x": x}), peers)


@benchmark_each(("l1", 200_000, 40), ("l2", 200_000, 40), ("l1", 300, 20), ("l1", 5000, 500))
def penalty(kind, rows, columns):
    from sklearn.linear_model import Lasso, Ridge

    X, scores, rng = correlated_columns(rows, columns)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), scores[:, 0] + rng.normal(size=rows)
    models = {"`Ridge`": Ridge(alpha=0.01 * rows)}
    if kind == "l1":
        models = {
            f"`Lasso(precompute={p})`": Lasso(0.01, precompute=p, tol=1e-8, max_iter=10**5)
            for p in (True, False)
        }
    return Race(
        f"`{kind}` penalty, {rows:,} × {columns}",
        lambda: list(fitline.fit("y ~ X", {"X": X, "y": y}, **{kind: 0.02}).params.values()),
        {name: lambda m=m: [m.fit(X, y).intercept_, *m.coef_] for name, m in models.items()},
        atol=1e-5,
    )


@benchmark
def folds():
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import KFold, cross_val_predict

    X, scores, rng = correlated_columns(100_000, 20)
    y = scores[:, 0] + rng.normal(size=len(X))

    def peer():
        predicted = cross_val_predict(Ridge(alpha=0), X, y, cv=KFold(5, shuffle=True, random_state=0))
        return np.mean((y - predicted) ** 2) ** 0.5

    def ours():
        return fitline.fit("y ~ X", {"X": X, "y": y}, folds=5).validation["rmse"]

    return Race("5 folds, 100,000 × 20", ours, {"scikit-learn": peer}, rtol=1e-3)


@benchmark
def profile():
    import lmfit

    x, y = peak_data(200)
    ours, theirs = fitline.fit(PEAK, {"x": x, "y": y}, start=START), lmfit.Model(peak).fit(y, x=x, **START)

    def peer():
        limits = lmfit.conf_interval(theirs, theirs, sigmas=[0.95])
        return [(limits[name][0][1], limits[name][-1][1]) for name in START]

    def profiled():
        return list(ours.conf_int(method="profile").values())

    return Race("profile intervals of a peak, 200 rows", profiled, {"lmfit": peer}, rtol=1e-3)


@benchmark
def bootstrap():
    x, y = peak_data(200)
    fit, rng = fitline.fit(PEAK, {"x": x, "y": y}, start=START), np.random.default_rng(0)

    def peer():
        picks = rng.integers(len(x), size=(RESAMPLES // 10, len(x)))
        fits = [curve_fit(peak, x[rows], y[rows], list(fit.params.values()))[0] for rows in picks]
        return np.quantile(fits, (0.025, 0.975), axis=0).T

    def ours():
        return list(fit.conf_int(method="bootstrap").values())

    return Race("bootstrap of a peak, 200 rows", ours, {"`curve_fit` loop": peer}, rtol=0.03, peer_share=0.1)


@benchmark
def tukey():
    import statsmodels.api as sm

    table = houses(300)
    X = np.column_stack((np.ones(len(table)), table[["area", "age"]]))
    model = partial(sm.RLM, table["price"].to_numpy(), X, sm.robust.norms.TukeyBiweight())
    return Race(
        "Tukey's loss, 300 × 2",
        lambda: values_and_errors(fitline.fit("price ~ area + age", table, loss="tukey")),
        {"statsmodels": lambda: model().fit(conv="coefs", tol=1e-6).params},
        rtol=1e-4,
    )


@benchmark_each((200,), (200_000,))
def custom_loss(rows):
    from scipy.optimize import least_squares

    x, y = peak_data(rows)

    def ours():
        return values_and_errors(fitline.fit(PEAK, {"x": x, "y": y}, start=START, loss="sqrt(1 + (y - f)^2)"))

    def peer():
        return least_squares(lambda p: peak(x, *p) - y, list(START.values()), loss="soft_l1").x

    return Race(f"a peak with a custom loss, {rows:,} rows", ours, {"`least_squares`": peer}, rtol=1e-4)


@benchmark_each((200,), (10_000_000,))
def plot(rows):
    """The peer draws the same two panels from numbers that are ready, and is given at most 1,000,000."""
    from matplotlib.figure import Figure

    x, y = peak_data(rows)
    fit, step = fitline.fit(PEAK, {"x": x, "y": y}, start=START), max(rows // 1_000_000, 1)
    grid = np.linspace(-5, 5, 400)
    curve, band, residuals = fit.predict({"x": grid}), fit.interval({"x": grid}), fit.residuals

    def saved(figure):
        figure.savefig(io.BytesIO(), format="png", dpi=120)
        return 1

    def peer():
        figure = Figure((7.2, 4.8), layout="constrained")
        above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        above.plot(x[::step], y[::step], ".", grid, curve)
        above.fill_between(grid, *band)
        below.plot(x[::step], residuals[::step], ".")
        above.set(title=PEAK, ylabel="y"), below.set(xlabel="x", ylabel="residual")
        return saved(figure)

    return Race(f"`plot` to PNG, {rows:,} rows", lambda: saved(fit.plot()), {"matplotlib by hand": peer}, 1)


@benchmark
def summary():
    table = houses(1000)
    peers = {"statsmodels": lambda: bool(str(statsmodels_fit(table).summary()))}
    return Race("fit and `summary`, 1,000 rows", lambda: bool(fitline.fit(FORMULA, table).summary()), peers)


@benchmark
def save_and_load():
    import statsmodels.api as sm

    table, path = houses(1000), scratch_file("model")
    ours, theirs = fitline.fit(FORMULA, table), statsmodels_fit(table)
    return Race(
        "`save` and `load`",
        lambda: ours.save(path) or sorted(fitline.load(path).params.values()),
        {"statsmodels' pickle": lambda: theirs.save(path) or sorted(sm.load(path).params)},
    )
