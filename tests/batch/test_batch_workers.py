"""The processes that `batch` works with, on tasks that take no time."""

import errno
import multiprocessing
import os
import signal
import time
from functools import partial

import dask
import pytest
from distributed import LocalCluster

from echocancel.batch.cluster import run_on_cluster
from echocancel.batch.workers import Lost, RunCutShortError, run_locally


def die_or_outlast(folder, item):
    """`die` waits until `outlast` is in hand, which goes on until `last` has been reached after the death."""
    (folder / item).touch()
    while not (folder / {"die": "outlast", "outlast": "last"}.get(item, item)).exists():
        time.sleep(0.01)
    if item == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if item == "exit":
        os._exit(7)
    return item.upper()


def test_a_death_loses_only_the_item_that_caused_it(tmp_path):
    answers = dict(run_locally(partial(die_or_outlast, tmp_path), ["die", "outlast", "exit", "last"], 2))
    assert answers == {
        "die": Lost("its worker was killed, as when memory runs out; try fewer --workers"),
        "outlast": "OUTLAST",
        "exit": Lost("its worker died with exit code 7"),
        "last": "LAST",
    }
    assert not multiprocessing.active_children()


def test_there_are_never_more_workers_than_items():
    assert not list(run_locally(abs, [], 100))
    for item, answer in run_locally(abs, [-1, -2], 100):
        assert answer == -item
        assert len(multiprocessing.active_children()) <= 2


def test_a_worker_that_cannot_start_ends_the_run(monkeypatch):
    def refuse(_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(multiprocessing.get_context("spawn").Process, "start", refuse)
    with pytest.raises(RunCutShortError, match="Too many open files; try fewer --workers"):
        list(run_locally(abs, [1, 2, 3], 2))


def test_a_cluster_clears_what_a_dying_worker_also_had_in_hand(tmp_path):
    def task(item):
        (tmp_path / item).touch()
        while item == "die" and not (tmp_path / "innocent").exists():
            time.sleep(0.01)
        if item == "die":
            (tmp_path / "died").write_text(str(os.getpid()))
            os._exit(1)
        while not (tmp_path / "died").exists() or (tmp_path / "died").read_text() in ("", str(os.getpid())):
            time.sleep(0.01)
        return item.upper()

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
    ):
        answers = dict(run_on_cluster(task, ["die", "innocent"], cluster.scheduler_address))
        with cluster.get_client() as client:  # Dask cannot close a cluster while it restarts a worker
            client.submit(os.getpid).result()
    assert answers == {"die": Lost("every worker that tried it died, as when memory runs out"), "innocent": "INNOCENT"}
