"""Losses, messages and demand, with real processes and a real Ray."""

import logging
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import ray
from hypothesis import given
from hypothesis import strategies as st
from ray.autoscaler.v2.sdk import get_cluster_status

from distrcpi.core.errors import WorkerError
from distrcpi.executors import demand, open_executor, ray_pool
from distrcpi.executors.demand import FIRST_STEP, LARGEST_STEP, PERIOD, Demand
from distrcpi.executors.host import Work
from distrcpi.executors.local_worker import LocalWorker
from distrcpi.executors.pool import TRIES
from distrcpi.executors.ray_launch import connected
from tests.executors import tasks
from tests.models import all_gone, wait_until

CPUS = 2


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))  # for `tasks`
        with connected("local", CPUS):
            yield "auto"


@pytest.fixture(params=["processes", "ray"])
def where(request):
    return request.getfixturevalue("cluster") if request.param == "ray" else None


def values(pool, function, shared, work):
    return [result.value for result in pool.map(function, shared, work)]


def test_idle_deaths_cost_no_tries_and_crashes_do(where, tmp_path, monkeypatch):
    monkeypatch.setattr("distrcpi.executors.pool.TRIES", 1)  # so that a single try charged in error fails the task
    (tmp_path / "workers").mkdir()
    with open_executor(CPUS, where) as pool:
        idle = [psutil.Process(pid) for pid in values(pool, tasks.meet, (tmp_path / "workers", CPUS), range(CPUS))]
        for process in idle:
            process.kill()
        assert len(set(idle)) == CPUS and all_gone(idle)
        assert values(pool, abs, (), [-1]) == [1]

        with pytest.raises(WorkerError, match="lost its worker"):
            values(pool, tasks.crash, (tmp_path / "log",), [100])
    assert (tmp_path / "log").read_text() == "xx"  # the first loss, which proves nothing, and the one try


def test_each_warning_of_a_worker_is_logged_once(where, caplog):
    log = logging.getLogger("distrcpi")
    log.warning("the driver's")
    with open_executor(CPUS, where) as pool:
        values(pool, tasks.warn, (), ["the driver's", "100% new", "another"] * TRIES)
        log.warning("another")
    assert sorted(caplog.messages) == ["100% new", "another", "the driver's"]
    assert {(record.name, record.levelname) for record in caplog.records} == {("distrcpi", "WARNING")}
    log.warning("another")
    assert caplog.messages.count("another") == 2


def test_the_warnings_of_a_sweeps_cells_are_relayed(cli, tmp_path, caplog):
    (tmp_path / "still.py").write_text(
        "import numpy as np, distrcpi\n"
        "class Still(distrcpi.Simulator):\n"
        "    n_actions, max_steps = 2, 3\n"
        "    def reset(self, rng): return np.zeros(1)\n"
        "    def step(self, state, action, rng): return float(eval('action')), False\n"
    )
    grid = 'simulator = "still.py:Still"\nmeasure = "labels"\nstates = 2\ntruth = 2\nseed = [0, 1, 2, 3]'
    (tmp_path / "grid.toml").write_text(grid)
    assert cli("sweep", "grid.toml", "--workers", 2)[0] == 0
    assert sum("never changed the state" in text for text in caplog.messages) == 1
    assert sum("did not compile" in text for text in caplog.messages) == 1


def seen_by_an_autoscaler():
    """The CPUs that are asked for in vain, and those in use."""
    status = get_cluster_status(ray.get_runtime_context().gcs_address)
    demands = status.resource_demands.ray_task_actor_demand
    asked = sum(shape.count * shape.bundle["CPU"] for demand in demands for shape in demand.bundles_by_count)
    return asked, sum(usage.used for usage in status.cluster_resource_usage if usage.resource_name == "CPU")


def test_waiting_tasks_are_demand_and_it_is_given_back(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(demand, "PERIOD", 0.1)
    monkeypatch.setattr(ray_pool, "SPARE_AFTER", 0.1)
    first = tmp_path / "first"
    last = tmp_path / "last"
    with open_executor(None, cluster) as pool, ThreadPoolExecutor() as driver:
        work = driver.submit(values, pool, tasks.wait_for, (), [first] * (CPUS + 2) + [last])
        try:
            assert wait_until(lambda: seen_by_an_autoscaler() == (3, CPUS))
            first.touch()
            assert wait_until(lambda: seen_by_an_autoscaler() == (0, 1))
        finally:
            first.touch()
            last.touch()
        assert len(work.result()) == CPUS + 3
        assert values(pool, abs, (), [-1, -2, -3]) == [1, 2, 3]


@given(st.integers(1, 10**6), st.integers(1, 10**4))
def test_demand_begins_after_a_period_is_bounded_and_ends(waiting, cpus):
    wanted = Demand(0.0)
    assert wanted.extra_workers(0.0, waiting, cpus) == wanted.extra_workers(PERIOD / 2, waiting, cpus) == 0
    assert 1 <= wanted.extra_workers(PERIOD, waiting, cpus) <= min(waiting, max(cpus, FIRST_STEP), LARGEST_STEP)
    wanted.extra_workers(1.9 * PERIOD, 0, cpus)
    assert wanted.extra_workers(2 * PERIOD, 0, cpus) > 0  # a pause between two rounds
    assert wanted.extra_workers(4 * PERIOD, 0, cpus) == 0


def test_a_shared_object_that_another_of_the_same_task_pushes_out_is_sent_again():
    worker = LocalWorker(timeout=60)
    try:
        for numbers in ([0, 1], [2, 3], [4, 0]):
            shared = {number: pickle.dumps(number) for number in numbers}
            answer = worker.submit(Work(max, -1).pickled(), shared).result(timeout=60)
            assert pickle.loads(answer).value == max(numbers)
    finally:
        worker.kill()
