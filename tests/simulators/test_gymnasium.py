import random
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils import EzPickle

import distrcpi

QUICK = {"allocator": "uniform", "workers": 1}


class Coin(gymnasium.Env):
    """Pays a random reward for five steps."""

    action_space, observation_space = spaces.Discrete(2), spaces.Discrete(6)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return 0, {}

    def draw(self):
        return self.np_random.random()

    def step(self, action):
        self.t += 1
        return self.t, self.draw(), self.t == 5, False, {}


class OwnGenerator(Coin):
    def __init__(self):
        self.dice = np.random.default_rng(1), random.Random(1)

    def draw(self):
        return (self.dice[0].random() + self.dice[1].random()) / 2


class GlobalGenerator(Coin):
    def draw(self):
        return np.random.random()


class Forgetful(Coin, EzPickle):
    def __init__(self):
        EzPickle.__init__(self)


class Locked(Coin):
    def __init__(self):
        self.guard = threading.Lock()


class Hooked(Locked):
    def snapshot(self):
        return self.t

    def restore(self, snapshot):
        self.t = snapshot


class Unseeded(Coin):
    def draw(self):
        return np.random.default_rng().random()


@pytest.mark.parametrize("kind", [Coin, OwnGenerator, GlobalGenerator, Forgetful, Hooked])
def test_every_rollout_is_reseeded_and_restored_whole(kind):
    env, before = kind(), np.random.get_state()[2]
    states = distrcpi.sample_states(env, 6)
    first, again = (distrcpi.estimate_q(env, "random", states, budget=150, discount=1, **QUICK) for _ in range(2))
    left = np.array([5 - state.observation for state in states])
    assert np.array_equal(first.mean, again.mean) and first.stderr.min() > 0.01
    assert np.abs(first.mean[:, 0] - left / 2).max() < 0.2 and first.steps == 300 * left.sum()
    assert np.random.get_state()[2] == before


@pytest.mark.parametrize(
    ("env", "cause"),
    [(Locked(), r"Locked\.guard.*snapshot"), (Unseeded(), "behaves differently"), ("gym:Pendulum-v1", "ActionWrapper")],
)
def test_what_cannot_be_used_is_refused_with_the_cause(env, cause):
    with pytest.raises(distrcpi.InputError, match=cause):
        distrcpi.check(env)


def test_a_time_limit_ends_episodes_but_not_rollouts():
    env = gymnasium.wrappers.TimeLimit(Coin(), 2)
    assert distrcpi.evaluate(env, "random", workers=1).steps["policy"].mean == 2
    start = [state for state in distrcpi.sample_states(env, 9) if state.observation == 0][:1]
    assert distrcpi.estimate_q(env, "random", start, budget=1, horizon=50, **QUICK).steps == 2 * 5


class Doors(gymnasium.Env):
    """Three times, open the door shown, or the next one if that is barred. A barred door would pay most."""

    action_space = spaces.Discrete(3, start=-1)
    observation_space = spaces.Dict(
        shown=spaces.Discrete(3), barred=spaces.Tuple([spaces.Discrete(3)]), t=spaces.Box(0, 3, (1,))
    )

    def _deal(self):
        self.shown, self.barred = self.np_random.integers(3, size=2)
        return {"shown": self.shown, "barred": (self.barred,), "t": np.array([self.t], np.float32)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self._deal(), {}

    def action_masks(self):
        return np.arange(3) != self.barred

    def step(self, action):
        assert action + 1 != self.barred
        reward, self.t = float(action + 1 == (self.shown + (self.shown == self.barred)) % 3), self.t + 1
        return self._deal(), reward, self.t == 3, False, {}


def test_a_masked_env_with_dict_observations_reaches_its_optimum(tmp_path):
    assert distrcpi.train(Doors(), iterations=2, budget=2, workers=2, out=tmp_path).score.mean == 3
    env, policy = Doors(), distrcpi.load_policy(tmp_path, Doors())
    for seed in range(30):
        observation, _ = env.reset(seed=seed)
        assert policy(observation, [0, 0, 1]) == 1
        assert env.step(policy(observation))[1] == 1


class Match(gymnasium.Env):
    action_space = observation_space = spaces.MultiDiscrete([3, 4], start=[1, 0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted = self.np_random.integers([1, 0], 4)
        return self.wanted, {"action_mask": np.ones(7)}

    def step(self, action):
        return self.wanted, -float(np.abs(action - self.wanted).sum()), True, False, {}


def test_multi_discrete_actions_are_the_envs_own():
    policy = distrcpi.train(Match(), lambda observation: np.array([1, 0]), iterations=1, budget=2, workers=1).policy
    assert policy(np.array([3, 2])).tolist() == [3, 2]
    assert policy.predict([[1, 3], [2, 0]]).tolist() == [[1, 3], [2, 0]]


def test_cartpole_is_solved_and_the_policy_runs_in_the_real_env(cli):
    assert cli("train", "gym:CartPole-v1", "--workers", 1, "--out", "run")[0] == 0
    env, policy = gymnasium.make("CartPole-v1"), distrcpi.load_policy("run")
    (observation, _), over, steps = env.reset(seed=1), False, 0
    while not over:
        observation, _, ended, cut, _ = env.step(policy(observation))
        over, steps = ended or cut, steps + 1
    assert steps == 500


class Dials(gymnasium.Env):
    """Set each dial to the one level that is shown, ten times over."""

    observation_space = spaces.Discrete(3)

    def __init__(self, dials=20):
        self.action_space = spaces.MultiDiscrete([4, 5] * (dials // 2), start=[1] * dials)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown, self.t = self.np_random.integers(3), 0
        return self.shown, {}

    def step(self, action):
        self.t += 1
        return self.shown, -float(np.abs(action - 2 - self.shown).sum()), self.t == 10, False, {}


class BarredDials(Dials):
    """No dial may be at 3."""

    def action_masks(self):
        return np.concatenate([np.arange(1, size + 1) != 3 for size in self.action_space.nvec])

    def step(self, action):
        assert 3 not in action
        return super().step(action)


class JointlyBarredDials(Dials):
    def action_masks(self):
        return np.indices(self.action_space.nvec).sum(axis=0) <= 4


def test_a_huge_grid_of_actions_is_learned_in_parts(tmp_path):
    assert distrcpi.train(Dials(), iterations=2, workers=1, out=tmp_path).score.mean == 0
    policy = distrcpi.load_policy(tmp_path, Dials())
    assert policy.predict([0, 2]).tolist() == [[2] * 20, [4] * 20]
    assert policy(0, [True, False, False, False] + [True] * 86).tolist() == [1] + [2] * 19
    assert distrcpi.report(tmp_path, Dials()).exists()


def test_masks_of_a_large_grid_hold_for_each_entry_or_jointly():
    start = {
        "policy": lambda shown: np.ones(4, int),
        "iterations": 1,
        "states": 200,
        "budget": 1,
        "horizon": 1,
        "workers": 1,
    }
    assert distrcpi.train(BarredDials(4), **start).score.mean == pytest.approx(-40 / 3, abs=3)
    env = JointlyBarredDials(4)
    assert distrcpi.train(env, **start).policy(2, env.action_masks()).sum() <= 8


def test_a_large_grid_that_format_1_numbered_still_opens():
    run = Path(__file__).parent.parent / "stored" / "format-1" / "grid"
    env = BarredDials(4)
    policy = distrcpi.load_policy(run, env)
    in_a_loop = [env.reset(seed=seed) and env.step(policy(env.shown, env.action_masks()))[1] for seed in range(300)]
    score = distrcpi.evaluate(env, policy, episodes=300, workers=1)["policy"]
    assert score.mean / 10 == pytest.approx(np.mean(in_a_loop), abs=0.5)
    assert score.mean > -30
