"""One seed gives one answer, on every executor and after a crash."""

import subprocess
import sys
import textwrap

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

import distrcpi
from tests.models import all_gone, numbers, start, wait_until

RUNS = {
    "small rounds": {"simulator": "lost-sales", "iterations": 3, "seed": 3},
    "large rounds": {"simulator": "mountain-car", "states": 300, "budget": 20, "iterations": 4, "seed": 3},
}


def contents(run):
    found = {"history": numbers(pq.read_table(run / "history.parquet")), "result": (run / "result.json").read_text()}
    for folder in sorted(run.glob("iterations/00[1-9]")):
        found[folder.name] = pq.read_table(folder / "q.parquet")
        for name in ("policy.npz", "critic.npz"):
            with np.load(folder / name) as arrays:
                found[folder.name, name] = [array.tobytes() for array in arrays.values()]
    return found


@pytest.fixture(scope="module", params=RUNS.values(), ids=RUNS)
def serial(request, tmp_path_factory):
    """The command line of a run, and what it gives in one process."""
    out = tmp_path_factory.mktemp("serial")
    distrcpi.train(**request.param, workers=1, out=out)
    (_, simulator), *settings = request.param.items()
    return ("train", simulator, *(f"--{name}={value}" for name, value in settings)), contents(out)


@pytest.mark.parametrize("where", [("--workers", 2), ("--ray", "local")])
def test_processes_and_ray_match_one_process(serial, tmp_path, where):
    line, expected = serial
    run = start(*line, *where, "--out", tmp_path)
    assert run.wait() == 0, run.stderr.read()
    assert contents(tmp_path) == expected


def test_kill_9_and_resume(serial, tmp_path):
    line, expected = serial
    run = start(*line, "--workers", 2, "--out", tmp_path)
    wait_until((tmp_path / "iterations/001/record.json").exists)
    (driver,) = psutil.Process(run.pid).children()
    workers = driver.children()
    run.kill()
    run.wait()
    assert all_gone([driver])
    assert not (tmp_path / "result.json").exists()
    assert len(workers) == 2 and all_gone(workers)
    assert start(*line, "--workers", 1, "--out", tmp_path).wait() == 0
    assert contents(tmp_path) == expected


def test_an_unguarded_script_with_a_helper_file_and_a_lambda(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/prices.py").write_text("import numpy\nTABLE = numpy.arange(3.0)\ndef price(a): return TABLE[a]")
    script = """
        import os, shutil, sys
        import numpy as np, distrcpi
        sys.path.append("code"); import prices; shutil.rmtree("code")  # workers cannot import it

        class Walk(distrcpi.Simulator):
            n_actions, discount = 3, 0.9
            def reset(self, rng): return np.zeros(1)
            def step(self, state, action, rng):
                state[0] += rng.normal(action - 1)
                return -abs(state[0]) - 0.1 * prices.price(action), False

        means = [
            distrcpi.estimate_q(Walk(), lambda s: 0 if s[0] > 0 else 2, np.arange(40.0), allocator="auto", **where).mean
            for where in [{"workers": 1}, {"workers": 2}, {"ray": "local"}]
        ]
        print(len({mean.tobytes() for mean in means}))
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr
