from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import distrcpi
from distrcpi import InputError, solve
from distrcpi.compiler import Routine
from distrcpi.exact import as_mdp


@dataclass(frozen=True)
class Dice(distrcpi.Simulator):
    """Pays 1 if two dice, numbered from 0, sum to at least their number of sides."""

    sides: int = 2
    flips: int = 0
    average_reward: bool = True
    n_actions = 1

    def reset(self, rng):
        heads = 0
        for _ in range(self.flips):
            heads += rng.integers(2)
        return np.array([heads])

    def step(self, state, action, rng):
        state[0] = int(rng.integers(self.sides) + rng.integers(self.sides) >= self.sides)
        return 1.0 * state[0], False


@pytest.mark.parametrize("sides", [10, 300, 1000])
def test_rounding_is_not_a_chance_of_ending(sides):
    assert solve(Dice(sides)).start_value == pytest.approx((sides - 1) / (2 * sides), abs=1e-6)
    with pytest.raises(InputError, match="never ends"):
        solve(Dice(sides, average_reward=False), 1)


@pytest.mark.parametrize(("model", "method"), [(Dice(flips=40), "reset"), (Dice(sides=10**6), "step")])
def test_too_many_draws_are_refused(model, method, monkeypatch):
    monkeypatch.setattr("distrcpi.exact.enumeration.MAX_OUTCOMES", 100_000)
    with pytest.raises(InputError, match=f"Dice.{method} has more than 100,000 combinations"):
        solve(model)


def test_a_long_call_is_enumerated_with_pauses_in_which_python_can_be_interrupted(monkeypatch):
    sizes = []
    run = Routine.run
    as_mdp(Dice())  # compiled before `run` is replaced
    monkeypatch.setattr(Routine, "run", lambda routine, n: sizes.append(n) or run(routine, n))
    mdp = as_mdp(Dice(sides=200, flips=18))
    outcomes = 2**18 + 19 * 200**2
    assert max(sizes) <= 10_000 and sum(sizes) >= outcomes
    np.testing.assert_allclose(mdp.start, stats.binom(18, 0.5).pmf(mdp.states[:, 0]))
    np.testing.assert_allclose(mdp.rewards, 199 / 400)


class Wide(distrcpi.Simulator):
    """More starts and successors than there is room for at first."""

    n_actions = 1

    def reset(self, rng):
        return np.array([rng.integers(5000)])

    def step(self, state, action, rng):
        state[0] = rng.integers(70_000) if state[0] == 7 else 0
        return 1.0 * state[0], False


def test_a_call_that_outgrows_its_room_is_counted_once():
    mdp = as_mdp(Wide())
    np.testing.assert_allclose(mdp.start, (mdp.states[:, 0] < 5000) / 5000)
    np.testing.assert_allclose(mdp.transitions[[7]].toarray(), np.full((1, 70_000), 1 / 70_000))
    assert mdp.rewards[7] == pytest.approx(69_999 / 2)
