"""An environment's table P is used only if it describes what its step and reset do."""

import functools

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv

import distrcpi
from distrcpi import InputError, TabularMDP, solve
from distrcpi.simulators.loading import as_model


class Costly(FrozenLakeEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, 20 * reward - 1, *rest


class NearTheGoal(FrozenLakeEnv):
    def reset(self, **options):
        super().reset(**options)
        self.s = 14
        return 14, {}


class Counting(FrozenLakeEnv):
    steps = 0

    def step(self, action):
        self.steps += 1
        return super().step(action)


class Ladder(gymnasium.Env):
    """Action 1 climbs with a chance of a half, and the top pays 1. The parameters make step and reset depart from P."""

    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def __init__(self, chance=0.5, prize=1.0, starts=(1,)):
        self.chance, self.prize, self.starts = chance, prize, starts
        self.P = {
            s: {0: [(1, s, 0, False)], 1: [(0.5, s, 0, False), (0.5, s + 1, float(s == 2), s == 2)]} for s in range(3)
        }
        self.P[3] = {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = self.starts[self.np_random.integers(len(self.starts))]
        return self.rung, {}

    def step(self, action):
        self.rung += int(action == 1 and self.np_random.random() < self.chance)
        return self.rung, self.prize * (self.rung == 3), self.rung == 3, False, {}


@pytest.mark.parametrize(("kind", "method"), [(Costly, "step"), (NearTheGoal, "reset")])
def test_an_overridden_method_is_refused(kind, method):
    with pytest.raises(InputError, match=f"The {method} of {kind.__name__} was overridden"):
        solve(kind(is_slippery=False), 1)
    with pytest.raises(InputError, match=f"does not describe {method}"):
        TabularMDP.from_gymnasium(kind(is_slippery=False))


def test_a_harmless_override_can_be_solved_through_its_table():
    env = Counting()
    assert solve(TabularMDP.from_gymnasium(env)).start_value == pytest.approx(0.542026, abs=2e-6)
    assert env.steps == 0


@pytest.mark.parametrize("layer", [lambda env: env, lambda env: env.unwrapped], ids=["wrapper", "inner"])
def test_a_method_replaced_on_the_object_is_refused(layer):
    env = gymnasium.make("FrozenLake-v1")
    step = layer(env).step
    layer(env).step = lambda action: (step(action)[0], 5.0, True, False, {})
    with pytest.raises(InputError, match=r"step .* was overridden"):
        solve(env)
    with pytest.raises(InputError, match="replaced on the object"):
        distrcpi.evaluate(env, "random", workers=1)


def test_a_method_replaced_on_the_class_is_followed(monkeypatch):
    assert as_model("gym:FrozenLake-v1").dynamics.compiles
    step = FrozenLakeEnv.step
    paying = functools.wraps(step)(lambda self, action: (step(self, action)[0], 5.0, True, False, {}))
    monkeypatch.setattr(FrozenLakeEnv, "step", paying)
    with pytest.raises(InputError, match="does not describe step"):
        solve("gym:FrozenLake-v1")
    assert distrcpi.evaluate("gym:FrozenLake-v1", "random", episodes=20, workers=1)["policy"].mean == 5


def test_a_changed_start_distribution_holds():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    env.unwrapped.initial_state_distrib = np.eye(16)[13]
    assert solve(env, 0.5).start_value == pytest.approx(0.5, abs=1e-6)


def test_an_own_environment_starts_where_its_reset_does():
    last_rung = 0.5 / (1 - 0.45)
    assert solve(Ladder(), 0.9).start_value == pytest.approx(0.45 * last_rung / (1 - 0.45), abs=1e-6)


@pytest.mark.parametrize(
    ("changes", "method"), [({"chance": 0.4}, "step"), ({"prize": 2}, "step"), ({"starts": (0, 1)}, "reset")]
)
def test_an_own_environment_that_departs_from_its_table_is_refused(changes, method):
    with pytest.raises(InputError, match=f"does not describe {method}"):
        solve(Ladder(**changes))


def test_a_wrapper_that_changes_rewards_is_not_passed_over():
    with pytest.raises(InputError, match="does not describe step"):
        TabularMDP.from_gymnasium(gymnasium.wrappers.TransformReward(FrozenLakeEnv(), lambda reward: reward - 1))
