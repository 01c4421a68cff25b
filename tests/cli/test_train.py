import json
import subprocess
import sys

import pytest

import distrcpi

MODEL = """
from dataclasses import dataclass
import numpy as np, distrcpi

@dataclass(frozen=True)
class Guess(distrcpi.Simulator):
    prize: float = 1.0
    n_actions = 2
    def reset(self, rng): return np.array([rng.random()])
    def step(self, state, action, rng): return self.prize * (action == (state[0] > 0.3)), True
"""


def test_train_then_evaluate_a_file(cli, tmp_path):
    (tmp_path / "queue.py").write_text(MODEL)  # the name of a standard module
    status, out, err = cli("train", "queue.py:Guess", "--set", "prize=5", "--iterations", 2, "--workers", 1, "--json")
    result = json.loads(out)
    assert (status, result["unit"]) == (0, "return")
    assert result["score"] > 4.9 > 2.6 > result["start_score"]
    assert "iteration  2" in err
    assert "--simulator FILE.py:Guess" in cli("evaluate", result["out"])[2]
    status, out, _ = cli("evaluate", result["out"], "--simulator", "queue.py:Guess", "--workers", 1, "--json")
    assert json.loads(out)["score"] > 4.9


def test_what_a_simulator_prints_stays_out_of_the_json(cli, tmp_path):
    (tmp_path / "chatty.py").write_text(f"{MODEL}print('loading prices')")
    _, out, err = cli("check", "chatty.py:Guess", "--json")
    assert json.loads(out)["actions"] == 2
    assert "loading prices" in err


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("train mountan-car", "Did you mean 'mountain-car'"),
        ("train mountain-car --set nosie=1", "Did you mean 'noise'"),
        ("train mountain-car --set noise=loud", "noise must be a number"),
        ("train mountain-car --set noise", "key=value"),
        ("train lost-sales --set demand=poison", "Did you mean 'poisson'"),
        ("train mountain-car --allocator unifrom", "Did you mean 'uniform'"),
        ("train mountain-car --learner forrest", "Did you mean 'forest'"),
        ("train mountain-car --budget -1", "budget must be"),
        ("train mountain-car --ray locall", '"local"'),
        ("train missing.py:Model", "Unknown file"),
        ("train mountain-car --out taken", "holds something else"),
        ("train mountain-car --out taken/notes.txt/run", "Cannot write"),
        ("evaluate nowhere", "Unknown run folder"),
    ],
)
def test_mistakes_exit_2_with_the_cause(cli, tmp_path, args, cause):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes.txt").touch()
    status, _, err = cli(*args.split())
    assert status == 2
    assert cause in err


def test_help_loads_nothing_heavy():
    program = "import sys, distrcpi.cli; print({'numba', 'numpy', 'ray', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_stored_policy_is_scored_under_other_parameters(cli):
    distrcpi.train("lost-sales", iterations=0, workers=1, out="run")

    def cost(*options):
        return -json.loads(cli("evaluate", "run", "--exact", "--json", *options)[1])["value"]

    assert cost("--set", "penalty=18", "--set", "holding=2") == pytest.approx(2 * cost())
    assert "other actions or states" in cli("evaluate", "run", "--set", "lead_time=2")[2]
