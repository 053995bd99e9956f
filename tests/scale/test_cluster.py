"""What is particular to a cluster: what travels, what is left behind, and what may fail."""

import os
import pickle
import signal
import socket
import sys
import time

import dask.dataframe as dd
import numpy as np
import pytest
from distributed import WorkerPlugin

import fitline
from fitline.engines.parted import Parted
from fitline.errors import FitlineError


def keys_left(client):
    """Workers forget keys a moment after they are released."""
    for _ in range(200):
        if not (keys := client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))):
            break
        time.sleep(0.05)
    return keys


def test_no_row_reaches_the_client_and_none_stays_on_the_cluster(table, client, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(Parted, "sample", None)
        fit = fitline.fit("decay ~ a*exp(-k*x) + c", dd.from_pandas(table, npartitions=4))
        fit.save(tmp_path / "model.json")
    assert len(pickle.dumps(fit)) < table.x.nbytes / 2
    assert keys_left(client) == []
    assert fit.importance == pytest.approx(fitline.fit("decay ~ a*exp(-k*x) + c", table).importance)


def test_rows_come_when_they_are_asked_for(table, client):
    fit = fitline.fit("y ~ x + z + g", dd.from_pandas(table, npartitions=4))
    np.testing.assert_allclose(fit.residuals, table.y - fit.predict(table), atol=1e-12)
    assert fit.plot("residuals").axes[0].has_data()
    assert keys_left(client) == []


def test_a_refusal_leaves_nothing_behind(table, client):
    frame = dd.from_pandas(table, npartitions=4)
    with pytest.raises(FitlineError, match="Cross-validation needs the rows in memory"):
        fitline.fit("y ~ x", frame, folds=3)
    with pytest.raises(FitlineError, match="infinite or undefined"):
        fitline.fit("y ~ log(z)", frame)
    assert keys_left(client) == []


def test_no_scheduler_at_the_address(table, saved, monkeypatch):
    monkeypatch.setattr("fitline.engines.cluster._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as ours:  # bound, so that nobody else has the port, but not listening
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(FitlineError, match="No Dask scheduler answers at"):
            fitline.fit("y ~ x", saved(table), scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")


def test_a_scheduler_needs_the_extra_and_files(table, saved, cluster, monkeypatch):
    with pytest.raises(FitlineError, match="takes files or a Dask frame"):
        fitline.fit("y ~ x", table, scheduler=cluster.scheduler_address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(FitlineError, match='needs the "dask" extra'):
        fitline.fit("y ~ x", saved(table), scheduler=cluster.scheduler_address)


def test_compressed_files_are_read_by_the_workers(table, saved, tmp_path, cluster, assert_same):
    saved(table[:4000], "part-0.csv.gz"), saved(table[4000:], "part-1.csv.gz")
    fit = fitline.fit("y ~ x + z + g", tmp_path / "part-*", scheduler=cluster.scheduler_address)
    assert_same(fit, fitline.fit("y ~ x + z + g", table))


@pytest.mark.parametrize("driving", [False, True], ids=["a helper", "the one that runs the solver"])
def test_a_worker_killed_mid_fit_changes_nothing(table, client, tmp_path, driving):
    class DieOnce(WorkerPlugin):
        passes = 0

        def setup(self, worker):
            self.worker = worker

        def transition(self, key, start, finish, **_):
            self.passes += finish == "executing" and str(key).startswith("fitline-pass")
            drives = any(str(task.key).startswith("fitline-fit") for task in self.worker.state.long_running)
            if self.passes == 3 and drives == driving and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2)
    frame = dd.from_pandas(table, npartitions=8)
    expected = fitline.fit("ball ~ x + z + g", frame)
    client.register_plugin(DieOnce(), name="die")
    try:
        fit = fitline.fit("ball ~ x + z + g", frame)
    finally:
        client.wait_for_workers(2)
        client.unregister_worker_plugin("die")
    assert (tmp_path / "died").exists()
    assert (fit.params, fit.stderr) == (expected.params, expected.stderr)
