"""Folders written by earlier releases open whole. Each format keeps some runs and a sweep under `stored`."""

import json
import shutil
from pathlib import Path

import pytest

import distrcpi
from distrcpi.policies.critic import ValueFunction
from distrcpi.runs.iterations import IterationFiles
from distrcpi.runs.stored import StoredRun
from distrcpi.storage.estimators import trust_nothing

STORED = sorted((Path(__file__).parent.parent / "stored").glob("format-*"))


@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.name)
def test_a_stored_run_and_sweep_open(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    expected = json.loads((folder / "expected.json").read_text())
    assert distrcpi.load_policy(tmp_path / "run").predict(expected["states"]).tolist() == expected["actions"]
    for name, other in expected.get("other_runs", {}).items():
        assert distrcpi.load_policy(tmp_path / name).predict(other["states"]).tolist() == other["actions"]
    if family := expected.get("family"):
        member = distrcpi.load_policy(tmp_path / "family").given(**family["given"])
        assert member.predict(family["states"]).tolist() == family["actions"]
    if "values" in expected:
        stored = StoredRun(tmp_path / "run")
        critic = IterationFiles(stored.path, stored.best_iteration).critic(trust_nothing)
        value = ValueFunction(stored.policy().model, critic)
        assert list(map(value, expected["states"])) == pytest.approx(expected["values"], rel=1e-4)
    assert distrcpi.load_results(tmp_path / "sweep")["score"].to_pylist() == expected["scores"]
    assert all(distrcpi.report(tmp_path / kind).stat().st_size > 10_000 for kind in ("run", "sweep"))
