"""Sweeps on a Ray cluster of several nodes, all real processes. Cells wait at gates, so nothing depends on timing."""

import json
from contextlib import suppress

import psutil
import pytest

import distrcpi
from cluster.loopback import running
from tests.models import all_gone, numbers, start, wait_until

MODEL = """
import os, time
from dataclasses import dataclass
import numpy as np, distrcpi

@dataclass(frozen=True)
class Gated(distrcpi.Simulator):
    gates: str = ""
    stage: int = 0
    n_actions = 2
    def reset(self, rng): return np.array([rng.random()])
    sample_state = reset
    def step(self, state, action, rng):
        gate = f"{self.gates}/{self.stage}"
        while os.path.exists(f"{gate}.shut"):
            open(f"{gate}.waiting.{os.getpid()}", "w").close()
            time.sleep(0.05)
        return self.stage * action * 0.05 + rng.normal(state[0] * action), True
"""
GRID = 'simulator = "model.py:Gated"\nmeasure = "labels"\nstates = 20\ntruth = 30\n[set]\ngates = {}\nstage = {}\n'


class Sweep:
    """A cell for each stage. A cell whose gate is shut waits there."""

    def __init__(self, folder):
        self.folder = folder
        self.drivers = []
        self.seen = set()
        (folder / "model.py").write_text(MODEL)

    def plan(self, stages, shut=()):
        (self.folder / "grid.toml").write_text(GRID.format(json.dumps(str(self.folder)), list(range(stages))))
        for stage in shut:
            (self.folder / f"{stage}.shut").touch()

    def open(self, stage):
        (self.folder / f"{stage}.shut").unlink()

    def waiting_at(self, stage):
        """The next process to come to that gate."""

        def arrivals():
            assert self.drivers[-1].poll() is None, self.drivers[-1].stderr.read()
            return set(self.folder.glob(f"{stage}.waiting.*")) - self.seen

        mark = wait_until(arrivals).pop()
        self.seen.add(mark)
        return psutil.Process(int(mark.suffix[1:]))

    def start(self, *options, out="out", env=None):
        self.drivers.append(start("sweep", "grid.toml", "--out", out, "--json", *options, cwd=self.folder, env=env))
        return self.drivers[-1]

    def start_on(self, cluster, *options, **variables):
        return self.start("--ray", cluster.address, *options, env=cluster.environment() | variables)

    def results(self, out="out"):
        return distrcpi.load_results(self.folder / out).sort_by("cell")


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_health_check_period_ms", "500")  # Ray then misses a node in 3 s, not 15
    made = Sweep(tmp_path)
    yield made
    for driver in made.drivers:
        driver.kill()
        driver.wait()


def summary(driver):
    out, err = driver.communicate(timeout=120)
    assert driver.returncode == 0, err
    return json.loads(out)


def refusal(driver, status):
    err = driver.communicate(timeout=120)[1]
    assert driver.returncode == status and "Traceback" not in err, err
    return err


def family(node):
    return [psutil.Process(node.pid), *psutil.Process(node.pid).children(recursive=True)]


def test_killing_an_actor_a_node_and_the_driver_changes_no_result(sweep):
    sweep.plan(stages=8, shut=(1, 3, 5))
    with running(nodes=2) as cluster:
        driver = sweep.start_on(cluster)
        actor = sweep.waiting_at(1)
        survivor = sweep.waiting_at(3)
        actor.kill()
        replacement = sweep.waiting_at(1)

        node = next(family(node) for node in cluster.nodes if replacement in family(node))
        for process in node:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        losses = (line for line in driver.stderr if "worker was lost" in line)
        assert next(losses) and next(losses)  # the actor's, then the node's
        sweep.open(3)
        assert sweep.waiting_at(1) == survivor
        sweep.open(1)

        sweep.waiting_at(5)
        driver.kill()
        assert all_gone([survivor, *node])
        sweep.open(5)
        resumed = summary(sweep.start_on(cluster))
    assert resumed["stored"] > 0 and resumed["ran"] > 0
    summary(sweep.start("--workers", 1, out="serial"))
    assert numbers(sweep.results()) == numbers(sweep.results("serial"))
    assert sweep.results()["status"].to_pylist() == ["ok"] * 8


def test_a_node_that_joins_during_a_run_is_used(sweep):
    sweep.plan(stages=2, shut=(0, 1))
    with running(nodes=1) as cluster:
        driver = sweep.start_on(cluster)
        first = sweep.waiting_at(0)
        late = cluster.add_node(cpus=1)
        second = sweep.waiting_at(1)
        assert second in family(late)
        sweep.open(0)
        sweep.open(1)
        summary(driver)
    assert set(sweep.results()["worker_pid"].to_pylist()) == {first.pid, second.pid}


def test_a_wrong_token_and_a_lack_of_free_cpus_are_errors(sweep):
    sweep.plan(stages=1)
    with running(nodes=0) as cluster:
        without_cpus = sweep.start_on(cluster, "--timeout", 15)
        with_wrong_token = sweep.start_on(cluster, "--out", "other", RAY_AUTH_TOKEN="wrong")
        assert "needs its token" in refusal(with_wrong_token, status=2)
        assert "no free CPUs" in refusal(without_cpus, status=1)
