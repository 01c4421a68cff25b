import json
from dataclasses import dataclass, field

import numpy as np
import pyarrow.parquet as pq
import pytest

import distrcpi
from distrcpi.simulators import InvertedPendulum, LostSales, MountainCar
from tests.models import Queue, numbers

SMALL = {"states": 200, "budget": 10, "workers": 1}


def test_mountain_car_comes_near_its_optimum():
    policy = distrcpi.train(MountainCar(), iterations=5, workers=1).policy
    assert distrcpi.evaluate(MountainCar(), policy, episodes=40_000, workers=1)["policy"].mean <= 50.6


def test_the_pendulum_balances():
    assert distrcpi.train(InvertedPendulum(), iterations=1, workers=1).score.mean >= 2970


def test_lost_sales_beats_its_baseline_within_the_mask():
    sales = LostSales(lead_time=2)
    result = distrcpi.train(sales, iterations=2, workers=1)
    assert result.evaluation.difference("policy", "start").high < 0
    states = np.random.default_rng(0).integers(0, 20, (500, 2))
    assert all(map(sales.allowed, states, result.policy.predict(states), strict=True))


def test_a_start_that_cannot_be_beaten_is_kept(tmp_path, caplog):
    def idle(state):
        return 0

    empty = Queue(arrival=0.0)
    result = distrcpi.train(empty, idle, iterations=2, out=tmp_path, **SMALL)
    assert result.best_iteration == 0
    assert "No iteration beat" in caplog.text
    with pytest.raises(distrcpi.InputError, match="policy="):
        distrcpi.load_policy(tmp_path, empty)
    assert distrcpi.load_policy(tmp_path, empty, policy=idle)([5]) == 0


def test_textbook_returns_the_last_of_five_iterations():
    result = distrcpi.train(MountainCar(), textbook=True, allocator="uniform", **SMALL)
    assert result.best_iteration == 5
    assert result.policy.inner.predictor.weights[0].shape == (2, 10)
    assert result.history["rollouts"].to_pylist() == [0] + [6000] * 5


def test_without_out_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    distrcpi.train(Queue(), iterations=1, **SMALL)
    assert not list(tmp_path.iterdir())


def test_raising_iterations_continues_and_damage_is_redone(tmp_path, caplog):
    whole = distrcpi.train(MountainCar(), iterations=4, **SMALL)
    distrcpi.train(MountainCar(), iterations=3, out=tmp_path, **SMALL)
    first = (tmp_path / "iterations/001/policy.npz").stat().st_mtime_ns
    (tmp_path / "iterations/003/q.parquet").write_bytes(b"PAR1")
    resumed = distrcpi.train(MountainCar(), iterations=4, out=tmp_path, **SMALL)
    assert "003/q.parquet is damaged" in caplog.text
    assert (tmp_path / "iterations/001/policy.npz").stat().st_mtime_ns == first
    assert numbers(resumed.history) == numbers(whole.history) == numbers(pq.read_table(tmp_path / "history.parquet"))
    states = distrcpi.sample_states(MountainCar(), 500)
    assert np.array_equal(distrcpi.load_policy(tmp_path).predict(states), whole.policy.predict(states))


def test_other_settings_are_refused_with_the_difference(tmp_path):
    distrcpi.train(Queue(), iterations=1, out=tmp_path, **SMALL)
    with pytest.raises(distrcpi.InputError, match=r"set.arrival was 0.5 and is now 0.7; seed was 0 and is now 1"):
        distrcpi.train(Queue(0.7), iterations=1, seed=1, out=tmp_path, **SMALL)


@pytest.mark.parametrize("allocator", ["auto", "successive-rejects", "rspi"])
def test_allocators_work_in_small_rounds(allocator):
    result = distrcpi.train(MountainCar(), learner="online", allocator=allocator, budget=4, iterations=2, workers=1)
    assert result.history["rounds"][2].as_py() > 1 and result.score.mean < 70


def test_an_attempt_that_failed_at_once_leaves_its_folder_free(tmp_path):
    with pytest.raises(distrcpi.InputError):
        distrcpi.train(Queue(), lambda state: 7, iterations=1, out=tmp_path, **SMALL)
    assert len(distrcpi.train(Queue(), iterations=1, out=tmp_path, **SMALL).history) == 2


@dataclass(frozen=True)
class Priced(Queue):
    prices: np.ndarray = field(default_factory=lambda: np.zeros(200))


def test_a_class_whose_default_is_not_what_was_trained_on_is_refused(tmp_path):
    for folder, model in (("same", Priced()), ("other", Priced(prices=np.ones(200)))):
        distrcpi.train(model, iterations=1, out=tmp_path / folder, **SMALL)
    assert distrcpi.load_policy(tmp_path / "same", Priced).model.name == "Priced"
    with pytest.raises(distrcpi.InputError, match="another value of prices"):
        distrcpi.load_policy(tmp_path / "other", Priced)


def test_a_run_keeps_a_default_that_was_edited_and_says_when_code_differs(tmp_path, caplog):
    distrcpi.train(Queue(), iterations=1, out=tmp_path, **SMALL)
    assert distrcpi.load_policy(tmp_path, Queue).model.simulator == Queue() and "not the code" not in caplog.text

    @dataclass(frozen=True)
    class Edited(Queue):
        arrival: float = 0.9

    assert distrcpi.load_policy(tmp_path, Edited).model.simulator.arrival == 0.5
    assert "not the code" in caplog.text


def test_an_edited_global_is_other_code(tmp_path, monkeypatch):
    before = distrcpi.train(Queue(), iterations=1, out=tmp_path, **SMALL)
    monkeypatch.setattr("tests.models.COSTS", np.array([9.0, 1.5, 4.0]))
    with pytest.raises(distrcpi.InputError, match="code or data of the simulator has changed"):
        distrcpi.train(Queue(), iterations=1, out=tmp_path, **SMALL)
    assert distrcpi.evaluate(Queue(), "baseline", workers=1)["policy"].mean < before.evaluation["start"].mean - 80


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(distrcpi.InputError, match="Upgrade"):
        distrcpi.load_policy(tmp_path)


@pytest.mark.parametrize(
    "bad", [{"budget": 0}, {"budget": float("nan")}, {"states": 1.5}, {"states": 10**9}, {"seed": -1}, {"workers": 0}]
)
def test_bad_settings_name_themselves(bad):
    with pytest.raises(distrcpi.InputError, match=next(iter(bad))):
        distrcpi.train(Queue(), **bad)
