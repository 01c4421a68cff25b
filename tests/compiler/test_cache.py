"""Machine code is reused only for the code and data that it was made from, and its cache costs only time."""

import os
import subprocess
import sys

import numpy as np
import pytest

import distrcpi
from distrcpi.compiler import routine
from distrcpi.models.model import Model
from distrcpi.plugins.names import load

MODEL = """
import numba, numpy as np, distrcpi
from typing import NamedTuple
{definitions}

class Priced(distrcpi.Simulator):
    n_actions = 1
    def reset(self, rng): return np.zeros(1, int)
    def step(self, state, action, rng): return {reward}, True
"""
EDITS = {
    "vectorize": ("@numba.vectorize(['float64(int64)'])\ndef cost(x): return x + PRICE", "cost(state[0])"),
    "module as an argument": ("import prices\ndef cost(module): return module.VALUE", "cost(prices)"),
    "object as an argument": (
        "class Rates: value = PRICE\nRATES = Rates()\ndef cost(r): return r.value",
        "cost(RATES)",
    ),
    "default": ("def cost(x=PRICE): return x", "cost()"),
    "named tuple": ("class Pair(NamedTuple):\n    a: float\n    b: float\nPAIR = Pair(0.0, PRICE)", "PAIR.b"),
    "array in a tuple": ("ARRAYS = (np.array([PRICE]), np.zeros(2))", "ARRAYS[0][0]"),
}


def stepped(simulator):
    """The reward that the library's stepper gives, with no trial to notice that it is stale."""
    model = Model.of(simulator)
    lanes = model.spaces.lanes(8)
    model.dynamics.stepper(lanes).run(1)
    return lanes.reward[0]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_gives_new_machine_code(edit, tmp_path):
    definitions, reward = EDITS[edit]
    for price in (1.0, 5.0):
        (tmp_path / "prices.py").write_text(f"VALUE = {price}")
        text = MODEL.format(definitions=definitions.replace("PRICE", str(price)), reward=reward)
        (tmp_path / "model.py").write_text(text)
        simulator = load(f"{tmp_path}/model.py:Priced")()
        assert stepped(simulator) == price
        assert Model.of(simulator).dynamics.compiles == (edit != "vectorize")


REWARDS = np.array([1.0])


class ReadsGlobal(distrcpi.Simulator):
    n_actions = 1

    def reset(self, rng):
        return np.zeros(1, int)

    def step(self, state, action, rng):
        return REWARDS[state[0]], True


def test_a_global_array_that_is_changed_and_restored_is_read_afresh(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert stepped(ReadsGlobal()) == 1
    REWARDS[0] = 5
    assert distrcpi.solve(ReadsGlobal()).start_value == 5
    REWARDS[0] = 1
    assert distrcpi.solve(ReadsGlobal()).start_value == 1
    monkeypatch.setattr(routine, "_code", {})  # as in a later process
    assert distrcpi.solve(ReadsGlobal()).start_value == 1


PROGRAM = """
import numpy as np, distrcpi
from distrcpi.models.model import Model
from distrcpi.tabular.threads import Csr, _row_sums

model = Model.of(distrcpi.simulators.MountainCar())
lanes = model.spaces.lanes(8)
stepper = model.dynamics.stepper(lanes)
stepper.run(1)
sums = np.zeros(1)
_row_sums(0, 1, Csr(np.ones(2), np.arange(2), np.array([0, 2])), sums)
print(stepper.compiled, lanes.states[:, 0], sums)
"""


def run_with_cache(folder, **settings):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)} | settings
    return subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)


def test_a_damaged_unwritable_or_shared_cache_changes_nothing(tmp_path):
    expected = run_with_cache(tmp_path)
    files = sorted(tmp_path.rglob("*.code"))
    first, second = files
    assert expected.startswith("True")

    whole = first.read_bytes()
    first.write_bytes(whole[:-2000] + bytes(1000) + whole[-1000:])
    second.write_bytes(b"")
    assert run_with_cache(tmp_path) == expected
    assert run_with_cache(first / "not a folder") == expected

    mended = [file.read_bytes() for file in files]
    assert run_with_cache(tmp_path, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="") == expected
    assert len(list(tmp_path.rglob("*.code"))) == 4
    assert [file.read_bytes() for file in files] == mended
