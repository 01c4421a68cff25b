"""A folder may be anyone's, or damaged. Opening it runs nothing that it names, and gives its policy or the cause."""

import io
import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, HistGradientBoostingClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

import distrcpi
from distrcpi.runs.stored import StoredRun
from distrcpi.simulators import InvertedPendulum, MountainCar
from distrcpi.storage import estimators
from tests.models import Queue
from tests.written_models import folder  # noqa: F401

STORED = Path(__file__).parents[1] / "stored/format-1"
SMALL = {"states": 30, "budget": 3, "workers": 1}


@pytest.fixture
def run(folder):  # noqa: F811
    """A stored run, beside a file that leaves a marker if it is ever run."""
    (folder / "marks.py").write_text("open('marker', 'w').close()\ndef mark(state=None): return 0\n")
    yield shutil.copytree(STORED / "run", folder / "run")
    assert not (folder / "marker").exists()


def rewrite(path, keys, value):
    content = holder = json.loads(path.read_text())
    for key in keys[:-1]:
        holder = holder[key]
    holder[keys[-1]] = value
    path.write_text(json.dumps(content))


@pytest.mark.parametrize("name", ["marks.py:mark", "marks:mark", "gym:marks:CartPole-v1"])
@pytest.mark.parametrize("keys", [("settings", "policy"), ("simulator", "name")], ids=".".join)
def test_code_that_a_folder_names_is_not_run(cli, run, keys, name):
    rewrite(run / "settings.json", keys, name)
    rewrite(run / "iterations/001/record.json", ("record", "best"), 0)
    with pytest.raises(distrcpi.InputError, match=r"settings.policy is missing or wrong|your own simulator"):
        distrcpi.load_policy(run)
    for command in ("evaluate run", "evaluate run --simulator=", "export run policy.csv"):
        assert cli(*command.split())[0] == 2


def test_an_environment_is_given_no_file_and_no_window(run):
    about = json.loads((run / "settings.json").read_text())["simulator"] | {"name": "gym:CartPole-v1"}
    rewrite(run / "settings.json", ["simulator"], about | {"parameters": {"render_mode": "human"}})
    rewrite(run / "settings.json", ["simulator", "changed"], ["render_mode"])
    assert StoredRun(run).simulator.rebuild().render_mode is None
    rewrite(run / "settings.json", ["simulator"], about | {"parameters": {"xml_file": "a"}, "changed": ["xml_file"]})
    with pytest.raises(distrcpi.InputError, match="to load a file"):
        distrcpi.load_policy(run)


def test_a_record_names_only_its_own_files(run):
    rewrite(run / "iterations/001/record.json", ["files"], {"../../../marks.py": "0"})
    with pytest.raises(distrcpi.InputError, match="a file that no iteration has"):
        distrcpi.load_policy(run)


def calling(name, *arguments):
    """A skops file that asks for `name(*arguments)`."""
    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(arguments))) as stored:
        content = json.loads(stored.read("schema.json"))
    module, _, kind = name.rpartition(".")
    schema = content | {"__module__": module, "__class__": kind, "__loader__": "ConstructorFromReduceNode"}
    with zipfile.ZipFile(data := io.BytesIO(), "w") as stored:
        stored.writestr("schema.json", json.dumps(schema | {"content": content, "__id__": 1}))
    return data.getvalue()


@pytest.mark.parametrize(
    "name",
    [
        "sklearn.datasets._openml.TemporaryDirectory",  # imported by scikit-learn, not defined
        "sklearn.gaussian_process.kernels.ABCMeta",
        "sklearn.utils._testing.TempMemmap",  # its own, but no part of an estimator
        "marks.mark",
    ],
)
def test_an_estimator_may_hold_only_parts_that_scikit_learn_defines(run, name):
    data = np.frombuffer(calling(name, "marker"), np.uint8)
    np.savez(run / "iterations/001/policy.npz", structure=json.dumps({"estimator": "data"}), data=data)
    with pytest.raises(distrcpi.InputError, match=f"would run {name}"):
        distrcpi.load_policy(run)


class Learner(LogisticRegression):
    pass


def test_resuming_trusts_the_learners_classes_and_not_what_its_module_imports():
    trusts = estimators.trust_in(Learner())
    assert trusts(f"{__name__}.Learner") and trusts(f"{__name__}.Costs")
    assert not trusts(f"{__name__}.Path") and not trusts(f"{__name__}.rewrite")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        AdaBoostClassifier(n_estimators=2),
        BaggingClassifier(KNeighborsClassifier(algorithm="ball_tree", metric="chebyshev"), 2),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        GaussianProcessClassifier(),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
        HistGradientBoostingClassifier(max_iter=2),
        MLPClassifier(3, max_iter=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_fitted_estimators_need_no_trust(estimator):
    features = np.random.default_rng(0).random((40, 2))
    estimator.fit(features, features[:, 0] > 0.5)
    loaded = estimators.load(estimators.dump(estimator), lambda name: False)
    assert np.array_equal(loaded.predict(features), estimator.predict(features))


def places(value, keys=()):
    inner = value.items() if isinstance(value, dict) else ()
    return [keys] * bool(keys) + [place for key, item in inner for place in places(item, (*keys, key))]


JSON_FILES = ("run/settings.json", "run/result.json", "run/iterations/001/record.json", "sweep/sweep.json")
PLACES = [(name, keys) for name in JSON_FILES for keys in places(json.loads((STORED / name).read_text()))]
ODD = [None, True, -1, 7, 10**30, 0.5, float("nan"), "", "x", [], [1], ["x"], [[]], {}, {"x": 1}]


@settings(max_examples=60)
@given(st.sampled_from(PLACES), st.sampled_from(ODD))
def test_any_entry_gives_the_stored_result_or_an_input_error(tmp_path_factory, place, value):
    copy = shutil.copytree(STORED, tmp_path_factory.getbasetemp() / "edited", dirs_exist_ok=True)
    rewrite(copy / place[0], place[1], value)
    expected = json.loads((STORED / "expected.json").read_text())
    try:
        assert distrcpi.load_results(copy / "sweep")["score"].to_pylist() == expected["scores"]
        assert distrcpi.load_policy(copy / "run").predict(expected["states"]).tolist() == expected["actions"]
    except distrcpi.InputError as error:
        assert str(error)


@pytest.mark.parametrize("content", [b"", b"[]", b"null", b"\xff", b"[" * 100_000, b"PK\x03\x04"], ids=range(6))
@pytest.mark.parametrize(
    "name", ["settings.json", "result.json", "iterations/001/record.json", "iterations/001/policy.npz"]
)
def test_a_damaged_file_is_named(run, name, content):
    (run / name).write_bytes(content)
    with pytest.raises(distrcpi.InputError, match=f"{name} is damaged"):
        distrcpi.load_policy(run)


def test_rows_of_another_program_are_named(tmp_path):
    shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    pq.write_table(pa.table({"score": ["high"]}), tmp_path / "sweep/results/part-000001.parquet")
    with pytest.raises(distrcpi.InputError, match=r"part-000001.parquet is damaged"):
        distrcpi.load_results(tmp_path / "sweep")


@pytest.mark.parametrize("removed", [["000"], ["001"], ["001", "../result.json"], ["000", "../result.json"]], ids=str)
def test_a_missing_iteration_is_refused(run, removed):
    shutil.rmtree(run / "iterations" / removed[0])
    for name in removed[1:]:
        (run / "iterations" / name).unlink()
    with pytest.raises(distrcpi.InputError, match=f"{removed[0]}/record.json is missing"):
        distrcpi.load_policy(run)


def test_a_missing_iteration_is_redone_and_never_adopted_by_another_run(tmp_path):
    whole = distrcpi.train(Queue(), iterations=1, out=tmp_path, **SMALL)
    shutil.rmtree(tmp_path / "iterations/000")
    (tmp_path / "result.json").unlink()
    with pytest.raises(distrcpi.InputError, match="another run"):
        distrcpi.train(Queue(0.7), iterations=1, out=tmp_path, **SMALL)
    assert distrcpi.train(Queue(), iterations=1, out=tmp_path, **SMALL).score == whole.score


def test_a_run_stopped_before_its_first_iteration_has_no_policy(tmp_path):
    distrcpi.train(Queue(), iterations=0, out=tmp_path, **SMALL)
    (tmp_path / "result.json").unlink()
    with pytest.raises(distrcpi.InputError, match="no policy yet"):
        distrcpi.load_policy(tmp_path, Queue)


@pytest.mark.parametrize("pendulum", ["inverted-pendulum", InvertedPendulum, InvertedPendulum()], ids=str)
def test_a_mountain_car_run_refuses_the_pendulum(pendulum):
    with pytest.raises(distrcpi.InputError, match="trained on mountain-car, not on inverted-pendulum"):
        distrcpi.load_policy(STORED / "run", pendulum)


def test_other_parameters_of_a_built_in_model_may_be_tried(caplog):
    distrcpi.load_policy(STORED / "run", MountainCar())
    assert not caplog.text
    assert distrcpi.load_policy(STORED / "run", MountainCar(noise=0.1)).model.simulator.noise == 0.1
    assert "not the code or data" in caplog.text


@dataclass(frozen=True)
class Costs:
    holding: float = 1.0


class Limits(NamedTuple):
    low: int = 0
    high: float = 9.0


@dataclass(frozen=True)
class Nested(Queue):
    costs: Costs = Costs()
    limits: Limits = Limits()  # noqa: RUF009


@pytest.mark.usefixtures("folder")
def test_a_nested_parameter_is_restored_or_refused(tmp_path):
    restored, refused = Nested(limits=Limits(1, 2.0)), Nested(costs=Costs(5.0))
    distrcpi.train(restored, iterations=0, out=tmp_path / "restored", **SMALL)
    distrcpi.train(refused, iterations=0, out=tmp_path / "refused", **SMALL)
    assert distrcpi.load_policy(tmp_path / "restored", Nested).model.simulator.limits.high == 2
    with pytest.raises(distrcpi.InputError, match="another value of costs"):
        distrcpi.load_policy(tmp_path / "refused", Nested)
    assert distrcpi.load_policy(tmp_path / "refused", refused).model.simulator.costs.holding == 5
    (tmp_path / "mine.py").write_text(f"from {__name__} import Costs, Nested\nshop = Nested(costs=Costs(5.0))")
    assert distrcpi.load_policy(tmp_path / "refused", f"{tmp_path}/mine.py:shop").model.simulator == refused
