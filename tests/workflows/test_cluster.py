import json
import operator
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from datasets import QUICK, app, contents, write_dataset
from distributed import Client
from simulate import run, study
from threadpoolctl import threadpool_info

from glen_bids import InputError
from glen_bids.options.inference import Settings
from glen_bids.workers import Workers
from glen_bids.workflows.group import describe_all, fit_study
from glen_bids.workflows.studies import from_arrays

BIN = Path(sys.executable).parent


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    shared = ["--scheduler-file", folder / "s.json", "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"]] + [["worker", "--no-nanny", "--nthreads", "1"]] * 2
    processes = [
        subprocess.Popen([BIN / "dask", *each, *shared], cwd=folder, stderr=subprocess.DEVNULL)
        for each in commands
    ]
    try:
        with Client(
            scheduler_file=str(folder / "s.json"), timeout=120, set_as_default=False
        ) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads((folder / "s.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    source = write_dataset(tmp_path_factory.mktemp("cluster") / "in", 8)
    assert app(source, source.with_name("out"), "participant") == 0
    return source, contents(source.with_name("out"))


def test_subjects_on_a_cluster(cluster, local, tmp_path):
    assert app(local[0], tmp_path, "participant --scheduler", cluster[0]) == 0
    assert contents(tmp_path) == local[1]


def test_permutations_on_a_cluster_that_loses_a_worker(cluster):
    (address, workers), (matrices, table) = cluster, study()
    options = {"n_permutations": 3000, "n_resamples": 4}
    expected = run(matrices, table, **options)
    pd.testing.assert_frame_equal(
        run(matrices, table, scheduler=address, **options).table(), expected.table()
    )

    def kill_midway(task, done, total):
        if done == 3 and total > 10:
            workers[0].kill()

    settings = Settings(model="group", **options)
    given = from_arrays(matrices, table)
    cohort = fit_study(given, settings, Workers(1, address, kill_midway))
    [found] = describe_all(cohort.test(settings), cohort, given)
    assert workers[0].wait(1) == -9
    assert found.nulls[0] == pytest.approx(expected.nulls[0], abs=1e-4)
    pd.testing.assert_frame_equal(found.table(), expected.table())


def test_a_cluster_that_loses_every_copy_of_the_data(cluster):
    address, workers = cluster
    command = [BIN / "dask", "worker", address, "--no-nanny", "--no-dashboard"]
    command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]

    def replace_workers(task, done, total):
        if done == 3:
            for worker in workers:
                worker.kill()
            fresh = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            stack.enter_context(fresh)
            stack.callback(fresh.kill)

    with ExitStack() as stack:
        found = Workers(1, address, replace_workers).map(operator.add, 100, range(9), "")
    assert found == list(range(100, 109))


# The libraries are loaded before the fork, so that the jobs write at the same moment.
JOBS = """
import multiprocessing, sys
import bids, nilearn.signal, glen_bids.workflows.participant
from glen_bids.cli.bids_app import main
def job(number):
    sys.exit(main([*sys.argv[1:], "participant", "--participant-label", f"{number:02d}"]))
jobs = [multiprocessing.get_context("fork").Process(target=job, args=[k]) for k in range(1, 9)]
[each.start() for each in jobs], [each.join() for each in jobs]
print("Statuses:", *(each.exitcode for each in jobs))
"""


def test_eight_jobs_share_one_output_folder(local, tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", JOBS, local[0], tmp_path], text=True)
    assert printed.splitlines()[-1] == "Statuses:" + " 0" * 8
    assert contents(tmp_path) == local[1]
    assert app(local[0], tmp_path, "group --model group", QUICK) == 0


def test_without_dask_the_message_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="pip install"):
        run(*study(), scheduler="inproc://unused")


def test_workers_bound_every_thread_pool():
    def threads(_, job):
        return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    assert Workers(2).map(threads, None, range(4), "") == [1] * 4
