"""Large files, a cluster, and a category of many levels. All data are synthetic.

Run this file by itself to measure the time and peak memory of fits to files of 0.4 and 4 GB.
"""

import atexit
import json
import subprocess
import sys
import tempfile
import time
import weakref
from pathlib import Path

import numpy as np
import polars as pl
from harness import Race, benchmark

import fitline

NAMES = [f"x{j}" for j in range(10)]
TERMS = " + ".join(NAMES)
_PANDAS_AND_SKLEARN = """
import sys, pandas
from sklearn.linear_model import Ridge
frame = pandas.read_csv(sys.argv[1], usecols=[*sys.argv[2:], "y"])
model = Ridge(alpha=0, solver="cholesky").fit(frame[sys.argv[2:]], frame["y"])
print([float(model.intercept_), *model.coef_.tolist()])
"""


def synthetic(rows, levels=1, seed=0):
    rng = np.random.default_rng(seed)
    X, group = rng.normal(size=(rows, len(NAMES))), rng.integers(levels, size=rows)
    score = X @ np.linspace(-0.5, 0.6, len(NAMES)) + 0.3 + 0.5 * np.sin(group)
    hit = (score + rng.logistic(size=rows) > 0).astype(int)
    return {
        **dict(zip(NAMES, X.T.copy(), strict=True)),
        "y": score + rng.normal(size=rows),
        "hit": hit,
    }, group


def csv_file(gigabytes):
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    path = Path(folder.name, "table.csv")
    with path.open("wb") as file:
        while (size := file.tell()) < gigabytes * 1e9:
            frame = pl.DataFrame(synthetic(100_000, seed=size)[0])
            file.write(frame.write_csv(include_header=not size, float_precision=6).encode())
    return path


def command(path, *arguments):
    return [Path(sys.executable).with_name("fitline"), "fit", path, *arguments, "--json"]


@benchmark
def csv_to_coefficients():
    path = csv_file(1)

    def ours():
        return list(json.loads(subprocess.check_output(command(path, f"y ~ {TERMS}")))["params"].values())

    def peer():
        return json.loads(subprocess.check_output([sys.executable, "-c", _PANDAS_AND_SKLEARN, path, *NAMES]))

    return Race("1 GB CSV to coefficients, whole command", ours, {"pandas and scikit-learn": peer}, 4)


@benchmark
def logistic_on_a_cluster():
    import dask.dataframe as dd
    import pandas as pd
    from dask_ml.linear_model import LogisticRegression
    from distributed import Client, wait

    client = Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=40
    )
    frame = dd.from_map(lambda seed: pd.DataFrame(synthetic(500_000, seed=seed)[0]), range(8)).persist()
    X, y = (frame[names].to_dask_array(lengths=True).persist() for names in (NAMES, "hit"))
    wait([frame, X, y])

    def ours():
        return list(fitline.fit(f"hit ~ {TERMS}", frame, loss="logistic").params.values())

    def dask_ml(solver):
        model = LogisticRegression(solver=solver, C=1e12, tol=1e-6)
        return lambda: [model.fit(X, y).intercept_, *model.coef_]

    peers = {f"dask-ml `{solver}`": dask_ml(solver) for solver in ("lbfgs", "newton")}
    race = Race("logistic, 4,000,000 × 10, two workers", ours, peers, 4, rtol=1e-3, atol=1e-5)
    weakref.finalize(race, client.shutdown)
    return race


def _many_levels(response, loss, family):
    import pandas as pd
    from glum import GeneralizedLinearRegressor

    columns, group = synthetic(1_000_000, levels=1000)
    frame = pd.DataFrame(columns).assign(
        g=pd.Categorical.from_codes(group, [f"g{k:03}" for k in range(1000)])
    )
    X = frame[[*NAMES, "g"]]

    def ours():
        return list(fitline.fit(f"{response} ~ {TERMS} + g", frame, loss=loss).params.values())

    def glum():
        model = GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True, gradient_tol=1e-8)
        return [model.fit(X, frame[response]).intercept_, *model.coef_]

    return Race(f"{loss}, 1,000,000 × (10 + 1,000 levels)", ours, {"glum": glum}, 2, rtol=1e-4, atol=1e-4)


@benchmark
def squared_with_many_levels():
    return _many_levels("y", "squared", "normal")


@benchmark
def logistic_with_many_levels():
    return _many_levels("hit", "logistic", "binomial")


def print_growth():
    """A child's peak counts from its parent's size at the fork, so a bare interpreter starts each command."""
    launcher = (
        "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    print("| CSV | loss | time | peak memory |\n| --- | --- | --- | --- |")
    for gigabytes in 0.4, 4:
        path = csv_file(gigabytes)
        for response, loss in ("y", "squared"), ("hit", "logistic"), ("y", "huber"):
            fit = command(path, f"{response} ~ {TERMS}", "--loss", loss)
            started = time.perf_counter()
            peak = int(subprocess.check_output([sys.executable, "-c", launcher, *fit]))
            megabytes = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
            print(f"| {gigabytes} GB | {loss} | {time.perf_counter() - started:.1f} s | {megabytes:.0f} MB |")


if __name__ == "__main__":
    print_growth()
