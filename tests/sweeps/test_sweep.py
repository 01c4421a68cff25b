import json
import signal

import psutil
import pyarrow.parquet as pq
import pytest

import distrcpi
from tests.models import all_gone, numbers, start, wait_until

MODEL = """
import os, time
from dataclasses import dataclass
import numpy as np, distrcpi

def trouble(kind):
    if kind and not os.path.exists(f"cured-{kind}"):
        if kind in ("crash", "hang"):
            open(f"cured-{kind}", "w").close()
        {"raise": lambda: 1 / 0, "hang": lambda: time.sleep(999)}.get(kind, lambda: os._exit(9))()

@dataclass(frozen=True)
class Guess(distrcpi.Simulator):
    prizes: tuple = (1.0, 2.0)
    fault: str = ""
    n_actions = 2
    def reset(self, rng): return np.array([rng.random()])
    sample_state = reset
    def step(self, state, action, rng):
        trouble(self.fault)
        return self.prizes[action] * (rng.random() < state[0] * action + 0.2), True
"""
GRID = 'simulator = "model.py:Guess"\nmeasure = "labels"\nstates = 20\ntruth = 30\n'
CAR = {"simulator": "mountain-car", "states": 30, "iterations": 1, "budget": [2, 3], "episodes": 50, "seed": [0, 1]}


@pytest.fixture
def run(cli, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)

    def run(text, *options):
        (tmp_path / "grid.toml").write_text(GRID + text)
        status, out, err = cli("sweep", "grid.toml", "--out", "out", "--json", *(options or ("--workers", 1)))
        return status, json.loads(out) if out else err

    return run


def test_cells_equal_train_and_share_episodes(tmp_path):
    table = distrcpi.sweep(CAR, tmp_path, workers=2)
    assert numbers(table) == numbers(distrcpi.sweep(CAR, workers=1))
    first, second = table.slice(0, 2).to_pylist()
    assert (first["seed"], second["seed"]) == (0, 0) and first["start_score"] == second["start_score"]
    alone = distrcpi.train("mountain-car", states=30, iterations=1, budget=2, workers=1)
    assert first["curve"] == alone.history["score"].to_pylist()


def test_a_larger_grid_runs_only_the_new_cells(run, tmp_path):
    assert run("budget = [2, 3]")[1]["ran"] == 2
    larger = "budget = [2.0, 3, 4]\nhorizon = 5\n[set]\nprizes = [[1.0, 2.0], [3.0, 1.0]]"
    assert run(larger.replace("horizon = 5\n", ""), "--dry-run")[1] == {
        "cells": 6, "stored": 2, "to_run": 4, "rollouts": 520 + 4 * 1200, "largest_cell": 160 + 1200, "self_sizing": 0
    }  # fmt: skip
    assert run(larger.replace("horizon = 5\n", ""))[1]["ran"] == 4
    assert run(larger)[1]["ran"] == 6
    assert pq.read_table(tmp_path / "out/results")["horizon"].to_pylist().count(5) == 6


def test_a_default_written_as_a_whole_number_is_the_same_cell(tmp_path):
    spec = CAR | {"simulator": "inverted-pendulum", "budget": 2, "seed": 0}
    distrcpi.sweep(spec, tmp_path, workers=1)
    assert len(distrcpi.sweep(spec | {"set": {"noise": [10, 15]}}, tmp_path, workers=1)) == 2


def test_an_axis_with_no_effect_is_refused(run):
    status, err = run('learner = ["tree", "svm"]')
    assert status == 2 and "learner has an effect only" in err


def test_edited_code_never_mixes_with_old_results(run, tmp_path):
    run("budget = [2, 3]")
    (tmp_path / "model.py").write_text(MODEL.replace("import os", "# a comment\nimport os"))
    assert run("budget = 2")[1]["ran"] == 0
    (tmp_path / "model.py").write_text(MODEL.replace("+ 0.2", "+ 0.3"))
    assert run("budget = 2")[1]["ran"] == 1
    assert len(distrcpi.load_results("out")) == 1
    assert sum(len(pq.read_table(path)) for path in tmp_path.glob("out/superseded/*")) == 2


def test_a_failing_cell_is_recorded_and_tried_again(run, tmp_path):
    status, summary = run('[set]\nfault = ["raise", ""]')
    assert (status, summary["ran"], summary["failed"]) == (1, 2, 1)
    assert "ZeroDivisionError" in distrcpi.load_results("out")["error"][1].as_py()
    (tmp_path / "cured-raise").touch()
    status, summary = run('[set]\nfault = ["raise", ""]')
    assert (status, summary["ran"], distrcpi.load_results("out")["status"].to_pylist()) == (0, 1, ["ok", "ok"])


def test_crashed_and_hung_workers_are_replaced_up_to_a_cap(run):
    status, summary = run('[set]\nfault = ["crash", "hang", "always"]', "--workers", 2, "--timeout", 2)
    assert (status, summary["failed"]) == (1, 1)
    assert "lost its worker 4 times" in summary["error"]


def test_a_damaged_file_is_named_and_redone(run, tmp_path):
    run("budget = [2, 3]")
    before = distrcpi.load_results("out")
    (tmp_path / "out/results/part-000000.parquet").write_bytes(b"PAR1")
    with pytest.raises(distrcpi.InputError, match=r"part-000000\.parquet is damaged"):
        distrcpi.load_results("out")
    assert run("budget = [2, 3]")[1]["ran"] == 2
    assert numbers(distrcpi.load_results("out")) == numbers(before)


def test_a_full_disk_loses_nothing_that_was_stored(run, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    run("budget = 2")
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        status, message = run("budget = [2, 3]")
    assert (status, "No space left" in message) == (1, True)
    assert run("budget = [2, 3]")[1] == {"cells": 2, "stored": 1, "ran": 1, "failed": 0, "out": "out"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("budgit = 2", "'budget'"),
        ("[set]\nprize = 1", "'prizes'"),
        ("budget = [1, -1]", "above 0"),
        ("budget = [", "TOML"),
    ],
)
def test_mistakes_are_refused_before_any_work(run, tmp_path, text, cause):
    status, message = run(text)
    assert (status, cause in message, (tmp_path / "out").exists()) == (2, True, False)


def test_a_second_driver_is_refused_and_sigterm_saves(tmp_path):
    grid = tmp_path / "grid.toml"
    grid.write_text(
        f'simulator = "mountain-car"\nmeasure = "labels"\nstates = 50\ntruth = 99\nseed = {list(range(20_000))}'
    )
    first = start("sweep", grid, "--out", tmp_path / "out", "--workers", 2)
    wait_until(lambda: list(tmp_path.glob("out/results/*.parquet")))
    seen = len(pq.read_table(tmp_path / "out/results"))
    with pytest.raises(distrcpi.InputError, match="Another process"):
        distrcpi.sweep(grid, tmp_path / "out")
    workers = psutil.Process(first.pid).children()
    first.send_signal(signal.SIGTERM)
    assert first.wait() == 143 and all_gone(workers)
    assert len(distrcpi.load_results(tmp_path / "out")) >= seen > 0


def test_reports_are_self_contained_and_keep_text_as_text(run, cli, tmp_path):
    (tmp_path / "cured-<b>$x^{$").touch()
    run('allocator = ["uniform", "auto"]\nbudget = [2, 3]\nseed = [0, 1]\n[set]\nfault = ["<b>$x^{$", ""]')
    distrcpi.train("mountain-car", states=50, budget=3, iterations=1, workers=1, out=tmp_path / "run")
    for folder, figures in (("out", {"scores", "differences"}), ("run", {"learning-curve", "policy-map", "budget"})):
        assert cli("report", folder)[0] == 0
        page = (tmp_path / folder / "report/index.html").read_text()
        assert {path.stem for path in tmp_path.glob(f"{folder}/report/*.png")} == figures
        assert page.count('src="data:image/png') == page.count("src=") == len(figures)
        assert "<b>" not in page


def test_a_report_draws_each_unit_apart(tmp_path):
    grid = {"simulator": ["mountain-car", "race-car"], "allocator": ["uniform", "auto"], "iterations": 0, "episodes": 2}
    distrcpi.sweep(grid, tmp_path, workers=1)
    page = distrcpi.report(tmp_path).read_text()
    assert "Lower is better" in page and "Higher is better" in page
    assert len(list(tmp_path.rglob("scores*.png"))) == 2
