"""The hot loops work on vectors of lanes. A change to them, or to numba, could lose that and break nothing else."""

import re

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from distrcpi.compiler import routine
from distrcpi.models.lanes import WIDTH
from distrcpi.models.model import Model
from distrcpi.policies.loading import as_policy
from distrcpi.simulators import InvertedPendulum, LostSales, MountainCar

DOUBLES = r"<\d+ x double>"


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """The optimised LLVM code of a routine, by its class. Cached code has none, so all is compiled afresh."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(routine, "_code", {})

    def of(name):
        (code,) = [code for key, code in routine._code.items() if key.startswith(f"{name}_")]
        (text,) = code.jitted.inspect_llvm().values()
        return text

    return of


@pytest.mark.parametrize("simulator", [MountainCar(), InvertedPendulum(), LostSales(demand="geometric")], ids=repr)
def test_a_step_is_vectorised_with_its_guards(simulator, compiled):
    model = Model.of(simulator)
    model.dynamics.stepper(model.spaces.lanes(WIDTH))
    assert re.search(rf"call {DOUBLES} @llvm\.fma", compiled("Step"))  # of the sine, or the logarithm in a draw


KERNELS = {
    "_Forward": (
        MLPClassifier((4,), "tanh", max_iter=5),
        [rf"fsub {DOUBLES}", r"fmuladd\.v\d+f32", r"fdiv <\d+ x float>"],
    ),
    "_Descend": (RandomForestClassifier(2, max_depth=3), [rf"fdiv {DOUBLES}", rf"fcmp ogt {DOUBLES}"]),
    "_Vote": (SVC(), [rf"fmul {DOUBLES} (%\S+), \1\n", rf"fmul {DOUBLES} .*double 7\.8125", rf"fdiv {DOUBLES}"]),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_policy_kernel_is_vectorised(kernel, compiled):
    classifier, loops = KERNELS[kernel]
    features = np.random.default_rng(0).normal(size=(60, 2))
    model = Model.of(MountainCar())
    as_policy(classifier.fit(features, np.arange(60) % 3), model).bind(model, model.spaces.lanes(WIDTH))
    assert [loop for loop in loops if not re.search(loop, compiled(kernel))] == []
