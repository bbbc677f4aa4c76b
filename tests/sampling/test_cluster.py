"""Fits on a real Dask scheduler with two worker processes."""

import os
import signal
import threading

import pandas as pd
import pytest
import xarray as xr
from designs import model_of
from distributed import Client, LocalCluster
from typer.testing import CliRunner

import stability as st
from stability.cli.main import app
from stability.sampling import workers
from stability.sampling.sample import sample_all

DESIGN = {"model": 3, "idea": 8, "profile": 4}


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=3, **local) as cluster:  # noqa: SIM117
        with Client(cluster, set_as_default=False) as connected:
            yield connected


def study(seed=1):
    return st.simulate(DESIGN, options=3, repeats=4, seed=seed).study


def assert_same_draws(found, expected):
    for group in ("posterior", "effects", "sample_stats"):
        xr.testing.assert_equal(found[group].to_dataset(), expected[group].to_dataset())


def test_studies_scales_and_chains_on_a_cluster_equal_the_local_fits(client):
    studies, settings = {"a": study(1), "b": study(2)}, {"scale": "both", "progress": False}
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    remote = st.fit_each(studies, scheduler=client.scheduler.address, **settings)
    after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert all(after[worker] > count for worker, count in before.items())
    for name, own in studies.items():
        for label, expected in st.fit(own, **settings).idata.items():
            assert_same_draws(remote[name].idata[label], expected)


def test_the_command_takes_a_scheduler(client, tmp_path):
    study().answers.to_csv(tmp_path / "answers.csv", index=False)
    tables = []
    for extra in ([], ["--scheduler", client.scheduler.address]):
        line = ["analyze", str(tmp_path / "answers.csv"), "--out", str(tmp_path / "out")]
        assert CliRunner().invoke(app, [*line, "--scale", "category", *extra]).exit_code == 0
        tables.append(pd.read_csv(tmp_path / "out" / "decomposition.csv"))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_workers_with_other_kernels_are_refused(client, monkeypatch):
    monkeypatch.setattr(workers, "REVISION", 0)
    with pytest.raises(st.InputError, match="this version"):
        st.fit(study(), scheduler=client.scheduler.address, progress=False)


def test_a_bad_address_is_bad_input():
    with pytest.raises(st.InputError, match="No Dask scheduler"):
        st.fit(study(), scheduler="tcp://127.0.0.1:port", progress=False)


def test_a_fit_survives_the_worker_that_holds_its_data(client):
    model, killed = model_of(study()), []

    def kill_during_sampling(made, planned, verdict):
        if made > 700 and not killed:
            held = client.has_what()
            killed.append(client.run(os.getpid)[max(held, key=lambda worker: len(held[worker]))])
            threading.Timer(0.02, os.kill, (killed[0], signal.SIGKILL)).start()

    settings = {"seed": 1, "budget": 1000}
    address = client.scheduler.address
    [[remote]] = sample_all([([model], kill_during_sampling)], scheduler=address, **settings)
    [[local]] = sample_all([([model], lambda *_: None)], scheduler=None, **settings)
    assert killed[0] not in client.run(os.getpid, on_error="ignore").values()
    assert_same_draws(remote.idata, local.idata)


def test_the_number_of_cores_does_not_change_a_fit(monkeypatch):
    fits = []
    for cores in (1, 11):
        monkeypatch.setattr(workers, "CORES", cores)
        fits.append(st.fit(study(), scale="both", progress=False).idata)
    for label, expected in fits[0].items():
        assert_same_draws(fits[1][label], expected)
