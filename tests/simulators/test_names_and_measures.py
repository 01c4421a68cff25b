"""Named entries, actions and measures."""

import json
from dataclasses import dataclass
from enum import Enum, IntEnum

import numpy as np
import pandas as pd
import pytest

import distrcpi


class Entry(IntEnum):
    STOCK, DAY = range(2)


class Measure(IntEnum):
    WASTE, SOLD, DEMAND = range(3)


class Season(Enum):
    LOW, HIGH = range(2)


PRICES = (3.0, 4.0)


@dataclass(frozen=True)
class Bakery(distrcpi.Simulator):
    """What is baked is sold on that day or thrown away. Demand is 0, 1, 2 or 3."""

    average_reward: bool = True
    season: Season = Season.LOW

    n_actions = 4
    discount = 0.5
    state_names = Entry
    action_names = ("=none", "one", "two", "three")
    measure_names = Measure
    measure_ratios = {"fill rate": ("sold", "demand")}  # noqa: RUF012

    def reset(self, rng):
        return np.array([0, 0])

    def step(self, state, action, rng, measures):
        demand = rng.integers(4)
        sold = min(demand, action)
        measures[Measure.WASTE] += action - sold
        measures[Measure.SOLD] = sold
        measures[Measure.DEMAND] = demand
        state[Entry.DAY] = 1 - state[Entry.DAY]
        return (PRICES[Entry.STOCK] if self.season is Season.LOW else 9.0) * sold - action, False

    def baseline(self, state):
        return 1


class BakeryInPython(Bakery):
    def step(self, state, action, rng, measures):
        return {"answer": Bakery.step(self, state, action, rng, measures)}["answer"]


class TimedBakeryInParts(Bakery):
    n_actions = (2, 3)
    action_names = ("morning", "noon")

    def step(self, state, action, rng, measures):
        reward, done = BAKERY_STEP(self, state, int(action.sum()), rng, measures)
        return reward, done, 1.0 + measures[Measure.DEMAND] / 1.5

    def baseline(self, state):
        return 1, 0


BAKERY_STEP = Bakery.step
PER_DAY = {"waste": 0.25, "sold": 0.75, "demand": 1.5}  # under the baseline


def holds(score, value):
    return abs(score.mean - value) <= 3.5 * score.stderr < 0.03 * abs(value)


@pytest.mark.parametrize(
    ("model", "days", "unit"),
    [
        (Bakery(), 1, "waste per step"),
        (Bakery(average_reward=False), 2, "waste per episode, discounted"),
        (TimedBakeryInParts(), 0.5, "waste per unit of time"),
    ],
)
def test_measures_are_averaged_as_the_score_is(model, days, unit):
    assert distrcpi.check(model).compiled
    scores = distrcpi.evaluate(model, "baseline", episodes=20_000, workers=1)
    assert all(holds(scores.measures[name]["policy"], days * mean) for name, mean in PER_DAY.items())
    assert holds(scores.measures["fill rate"]["policy"], 0.5)
    assert unit in str(scores)
    assert distrcpi.solve(model).start_value == pytest.approx(1.75 * days)


def test_a_ratio_is_of_the_totals_and_differences_are_paired():
    """Episodes of one day have no ratio of their own where there is no demand."""

    class OneDay(Bakery):
        max_steps, unit = 1, "total reward"

    scores = distrcpi.evaluate(OneDay(False), {"two": lambda state: 2, "one": "baseline"}, episodes=20_000, workers=1)
    assert holds(scores.measures["fill rate"].difference("two", "one"), 1 / 3)
    assert holds(scores.measures["waste"].difference("two", "one"), 0.5)
    assert scores.measures["demand"].difference("two", "one").high == 0
    assert scores.to_dict()["measures"]["waste"]["unit"] == "waste per episode"


def test_python_and_workers_record_the_same():
    runs = [(Bakery(), 1), (BakeryInPython(), 1), (Bakery(), 2)]
    first, *others = (distrcpi.evaluate(model, "random", episodes=3, workers=n).measures for model, n in runs)
    for other in others:
        np.testing.assert_allclose(other["waste"].samples["policy"], first["waste"].samples["policy"])


def test_a_stored_run_keeps_its_names_and_measures(tmp_path):
    result = distrcpi.train(Bakery(), iterations=1, workers=1, out=tmp_path)
    assert holds(result.evaluation.measures["waste"]["policy"], 0.75)
    assert "fill rate" in json.loads((tmp_path / "result.json").read_text())["measures"]
    assert "waste per step" in distrcpi.report(tmp_path).read_text()
    assert distrcpi.load_policy(tmp_path).action({"day": 1, "stock": 0}) == "two"


def test_a_sweep_has_the_measures(tmp_path):
    table = distrcpi.sweep({"simulator": Bakery, "iterations": 0, "episodes": 100}, tmp_path, workers=1)
    assert dict(table["measures"][0].as_py())["waste"] == pytest.approx(0.25, rel=0.05)


def test_states_may_be_given_by_name():
    policy = distrcpi.train(Bakery(), lambda state: state[Entry.DAY], iterations=0, workers=1).policy
    frame = pd.DataFrame({"note": ["a", "b"], "day": [1, 0], "stock": [0, 3]})
    assert policy.predict(frame).tolist() == policy.predict(frame.to_dict("records")).tolist() == [1, 0]
    assert policy(frame.iloc[0]) == policy([0, 1]) == 1
    assert distrcpi.solve(Bakery()).action({"day": 1, "stock": 0}) == "two"
    with pytest.raises(distrcpi.InputError, match="lacks 'stock'"):
        policy({"day": 1})


def test_exports_have_the_names_as_text(tmp_path):
    class Odd(Bakery):
        state_names = ("=stock", "day")

    distrcpi.export_policy(Odd(), lambda state: 0, tmp_path / "policy.csv")
    assert (tmp_path / "policy.csv").read_text().splitlines()[:2] == ['"\'=stock","day","action"', '0,0,"\'=none"']
    assert distrcpi.export_policy(TimedBakeryInParts(), "baseline").column_names == ["stock", "day", "morning", "noon"]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"state_names": ("stock",)}, "must have 2 names"),
        ({"state_names": "ab"}, "tuple of strings"),
        ({"state_names": IntEnum("FromOne", "A B")}, "values 0, 1, 2"),
        ({"action_names": ("a", "b", "a", "c")}, "'a' twice"),
        ({"measure_ratios": {"rate": ("sold", "wanted")}}, "two of the measures"),
        ({"step": lambda self, state, action, rng: (0.0, False)}, r"step\(self, state, action, rng, measures\)"),
        ({"step": lambda self, state, action, rng, measures: (measures.fill(np.nan) or 0.0, False)}, "finite"),
    ],
)
def test_mistakes_are_named(members, message):
    with pytest.raises(distrcpi.InputError, match=message):
        distrcpi.check(type("Changed", (Bakery,), members)())
