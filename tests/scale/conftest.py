"""Small synthetic tables, with the part size and the threshold for streaming scaled down."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import fitline

ROWS = 6_000


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    for module in "source", "text":
        monkeypatch.setattr(f"fitline.tables.{module}.HEAD_BYTES", 2**12)
    monkeypatch.setattr("fitline.tables.source.PIECE_BYTES", 2**13)
    monkeypatch.setattr("fitline.tables.frames.PART_BYTES", 2**16)
    monkeypatch.setattr("fitline.fitting.loading.MOST_BYTES_HELD", 2**14)


@pytest.fixture(scope="package")
def start_cluster():
    from distributed import LocalCluster

    any_port = {"dashboard_address": "127.0.0.1:0"}  # the scheduler serves HTTP even with no dashboard
    return partial(LocalCluster, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=any_port)


@pytest.fixture(scope="package")
def cluster(start_cluster):
    with start_cluster(n_workers=2, threads_per_worker=1) as started:
        yield started


@pytest.fixture
def client(cluster):
    with cluster.get_client() as connected:
        yield connected


@pytest.fixture
def table():
    """Its baseline level, "a", is only in the last rows."""
    rng = np.random.default_rng(0)
    x, z, noise = rng.uniform(0, 5, ROWS), rng.normal(size=ROWS), rng.normal(size=ROWS)
    g = np.append(rng.choice(["b", "c", "d"], ROWS - 30), ["a"] * 30)
    return pd.DataFrame({
        "x": x, "z": z, "g": g, "w": rng.integers(1, 4, ROWS),
        "y": 1 + 2 * x - z + 3 * (g == "a") - (g == "c") + noise,
        "decay": 3 * np.exp(-0.7 * x) + 0.5 + 0.05 * noise,
        "wild": 1 + 2 * x + rng.standard_t(2, ROWS),
        "ball": np.where(x - 2.5 + z + rng.logistic(size=ROWS) > 0, "tennis", "golf"),
    })  # fmt: skip


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="table.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture(params=["stream", "dask"])
def fit_in_parts(request, saved):
    """Fits a pandas frame by one of the ways that do not hold it in memory."""

    def fit(formula, frame, **options):
        if request.param == "dask":
            import dask.dataframe as dd

            request.getfixturevalue("client")
            data = dd.from_pandas(frame.reset_index(drop=True), npartitions=5)
        else:
            data = saved(frame)
        if request.param == "scheduler":
            options["scheduler"] = request.getfixturevalue("cluster").scheduler_address
        result = fitline.fit(formula, data, **options)
        source = result._training.task.dataset.source
        assert source.rows is None
        assert source.remote == (request.param != "stream")
        return result

    return fit


@pytest.fixture
def assert_same():
    def check(found, expected):
        assert list(found.params) == list(expected.params)
        assert found.params == pytest.approx(expected.params, rel=1e-8, abs=1e-10)
        assert found.stderr == pytest.approx(expected.stderr, rel=1e-8, nan_ok=True)
        assert found.cost == pytest.approx(expected.cost, rel=1e-8)
        assert (found.n_used, found.classes, found.notes) == (
            expected.n_used,
            expected.classes,
            expected.notes,
        )
        assert found.converged

    return check
