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
from distributed import SchedulerPlugin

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


def test_a_scheduler_with_no_workers(table, saved, start_cluster, monkeypatch):
    monkeypatch.setattr("fitline.engines.cluster._SECONDS_TO_CONNECT", 1)
    with start_cluster(n_workers=0) as empty, pytest.raises(FitlineError, match="has no workers"):
        fitline.fit("y ~ x", saved(table), scheduler=empty.scheduler_address)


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


@pytest.mark.parametrize("driving", [False, True], ids=["holds rows", "runs the solver"])
def test_a_worker_killed_mid_fit_changes_nothing(table, cluster, client, driving):
    class KillOne(SchedulerPlugin):
        passes, killed = 0, False

        def transition(self, key, start, finish, *_, **__):
            workers = cluster.scheduler.workers.values()
            solving = any(worker.long_running for worker in workers)
            self.passes += solving and finish == "memory" and str(key).startswith("fitline-pass")
            if self.passes == 3 and not self.killed:
                victim = next(worker for worker in workers if bool(worker.long_running) == driving)
                self.killed = True
                os.kill(process_ids[victim.address], signal.SIGKILL)

    client.wait_for_workers(2)
    process_ids = client.run(os.getpid)
    halves = [
        client.persist(dd.from_pandas(half, npartitions=4), workers=[worker], allow_other_workers=True)
        for half, worker in zip((table[:3000], table[3000:]), process_ids, strict=True)
    ]
    expected, killer = fitline.fit("ball ~ x + z + g", dd.concat(halves)), KillOne()
    cluster.scheduler.add_plugin(killer, name="killer")
    try:
        fit = fitline.fit("ball ~ x + z + g", dd.concat(halves))
    finally:
        cluster.scheduler.remove_plugin("killer")
    assert killer.killed
    assert (fit.params, fit.stderr) == (expected.params, expected.stderr)
