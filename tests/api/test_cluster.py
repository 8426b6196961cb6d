"""A real Dask scheduler and two worker processes, on the loopback interface."""

import os
import signal
import socket
import threading
import time

import pandas as pd
import pytest

import bayes_dl as bdl

distributed = pytest.importorskip("distributed")


def own_model():
    # Defined here, so that no worker could import it.
    class Sticky(bdl.Rule):
        parameters = {"bonus": bdl.Parameter("bonus for the last deck")}

        def start(self, p):
            return {"last": 0.0}

        def update(self, p, state, trial):
            return {"last": 1.0 * trial.chosen}

        def logit(self, p, state, trial):
            return p["bonus"] * state["last"]

    return bdl.get_model({"habit": Sticky})


@pytest.mark.slow
def test_results_equal_local_ones_even_if_a_worker_is_killed(tmp_path, cohort, monkeypatch):
    monkeypatch.setattr("bayes_dl.report.render", lambda study, workers=None: {})
    options = {"models": [own_model(), "wsls"], "methods": ["mle", "individual"], "seed": 1}
    local = bdl.analyze(cohort, out=tmp_path / "local", jobs=1, **options)
    layout = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**layout) as cluster, distributed.Client(cluster) as client:
        # Workers sit in another folder, and the client's paths are relative, so they can share no file.
        client.run(os.chdir, str(tmp_path.parent))
        monkeypatch.chdir(tmp_path)
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            while not killed:
                busy = [address for address, tasks in client.processing().items() if tasks]
                if busy and list(tmp_path.glob("remote/fits/*.nc")):
                    os.kill(pids[busy[0]], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
                    killed.append(busy[0])
                time.sleep(0.01)

        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        remote = bdl.analyze(cohort, out="remote", scheduler=cluster.scheduler_address, **options)
        assert killed
        fit = bdl.fit(cohort.select(task="igt"), own_model(), method="individual", seed=1, scheduler=client)
    for name, table in local.tables.items():
        pd.testing.assert_frame_equal(remote.tables[name], table, check_exact=True)
    assert fit.tree.equals(local.fits(task="igt", method="individual")["Sticky"].tree)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Sticky. Not converged")
def test_one_hierarchical_fit_goes_whole_to_a_worker(igt):
    options = {"formula": "~ age", "seed": 1, "draws": 100, "tune": 20, "progress": False}
    local = bdl.fit(igt, own_model(), jobs=1, **options)
    layout = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**layout) as cluster, distributed.Client(cluster) as client:
        remote = bdl.fit(igt, own_model(), scheduler=client, **options)
        assert list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == [1]
    assert remote.tree.equals(local.tree)
    assert remote._record.log_evidence.value == local._record.log_evidence.value


def test_an_unreachable_scheduler_is_named_before_any_work(tmp_path, cohort, monkeypatch):
    monkeypatch.setattr("bayes_dl.inference.workers.CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(bdl.InputError, match=f"No Dask scheduler answers at {address}"):
            bdl.analyze(cohort, out=tmp_path / "out", models="wsls", scheduler=address)
    assert not (tmp_path / "out").exists()
