"""What rollouts take from a critic and give to it, and the walkers that find their states."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import distrcpi
from distrcpi.core.keys import derive, keys_after, stratified
from distrcpi.core.rng import Rng
from distrcpi.models.model import Model
from distrcpi.policies.critic import Critic
from distrcpi.policies.functions import BaselinePolicy
from distrcpi.policies.predictors.base import Indifferent
from distrcpi.policies.predictors.table import ValueTable
from distrcpi.policies.random_actions import ExploringPolicy
from distrcpi.rollouts.blocks import Blocks
from distrcpi.rollouts.engine import Rollouts, engine_for
from distrcpi.rollouts.successors import telling_replicates
from distrcpi.rollouts.tasks import BlockTask, RolloutSettings, list_task
from distrcpi.rollouts.walkers import Walk, walk


@dataclass(frozen=True)
class Corridor(distrcpi.Simulator):
    length: int = 6
    slip: float = 0.5
    discount: float = 0.9
    n_actions = 3

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] = max(state[0] + (action - 1 if rng.random() >= self.slip else 0), 0)
        return state[0] - 0.5 * action, state[0] == self.length

    def baseline(self, state):
        return 2 if state[0] % 3 else 1


MODEL = Model.of(Corridor())
POLICY = BaselinePolicy()
VALUES = np.array([3.0, -1, 4, 1, -5, 9, 2])
CRITIC = Critic(ValueTable(VALUES), np.array([10.0, 2.0, 20.0]))


def by_hand(start, action, key, horizon):
    """The return, and the first step's state and reward."""
    state = np.array([start])
    total = 0.0
    for t in range(horizon):
        reward, done = Corridor().step(state, action, Rng(keys_after(np.array([key]), t)[0]))
        total += 0.9**t * reward
        if t == 0:
            first = state[0], reward
        if done:
            return total, *first
        action = Corridor().baseline(state)
    return total + 0.9**horizon * min(10 + 2 * VALUES[state[0]], 20), *first


@settings(max_examples=15, deadline=None)
@given(st.integers(1, 400), st.integers(1, 12))
def test_merged_and_ended_rollouts_are_closed_as_by_hand(groups, horizon):
    origin = np.arange(groups).repeat(3) % 6
    action = np.tile([0, 1, 2], groups)
    key = derive(horizon, np.arange(groups).repeat(3))
    watched = np.arange(3 * groups)[::-1]
    rollouts = Rollouts(np.arange(6)[:, None], origin, key, horizon, 0.9, action, action > 0, watched)
    results = engine_for(MODEL, POLICY, CRITIC, watches=True).run(rollouts)
    expected = np.array([by_hand(*each, horizon) for each in zip(origin, action, key, strict=True)])
    np.testing.assert_allclose(results.returns, expected[:, 0], atol=1e-9)
    np.testing.assert_array_equal(results.first_step.rows[:, 0], expected[watched, 1])
    np.testing.assert_array_equal(results.first_step.reward, expected[watched, 2])


@given(st.integers(0, 2**64 - 1), st.integers(2, 64))
def test_stratified_first_draws_leave_no_large_gap(key, count):
    draws = np.sort([Rng(each).random() for each in stratified(np.full(count, key, np.uint64), np.arange(count))])
    assert np.diff(draws, append=1 + draws[0]).max() < 2 / count


def test_stratified_draws_are_uniform_and_later_ones_independent():
    generators = [Rng(key) for key in stratified(derive(0, np.arange(4000)), np.full(4000, 3))]
    draws = np.array([[rng.random(), rng.random()] for rng in generators])
    counts = np.histogram2d(*draws.T, bins=4, range=[[0, 1]] * 2)[0]
    assert abs(counts - 250).max() < 60


class Forward(Corridor):
    def baseline(self, state):
        return 2


@pytest.mark.parametrize("length", [1, 3, 40])
def test_walkers_see_every_time_of_an_episode_alike(length):
    task = Walk(key=1, states=20_000, episode_steps=length, party=None, head_start=1000, searches=False)
    states, _ = walk(Model.of(Forward(length, slip=0.0, discount=1.0)), POLICY, task)
    np.testing.assert_allclose(np.bincount(states[:, 0]), 20_000 / length, rtol=0.2)


def test_searching_walkers_reach_what_usual_ones_never_do():
    class Back(Corridor):
        def baseline(self, state):
            return 0

    def furthest(policy, searches):
        walkers = None
        for key in range(8):
            states, walkers = walk(model, policy, Walk(key, 256, 200, walkers, 100, searches))
        return states.max()

    model = Model.of(Back(1000, discount=0.99))
    assert furthest(ExploringPolicy(POLICY, 0.6), False) < 10 < 60 < furthest(ExploringPolicy(POLICY, 0.6, 6), True)


def test_the_critic_learns_from_all_replicates_like_the_first_that_tells_actions_apart():
    couples = [[(1, 1), (1, 2), (3, 2), (1, 2)], [(4, 4), (5, 5), (4, 4), (4, 4)]]
    marks = telling_replicates(np.array(couples)[..., None])
    assert marks.astype(int).tolist() == [[0, 1, 0, 1], [1, 0, 1, 1]]


class Pulled(Corridor):
    """The action is the sum of two parts, of which the policy's second is 1."""

    n_actions = (2, 2)

    def step(self, state, action, rng):
        return CORRIDOR_STEP(self, state, action[0] + action[1], rng)

    def baseline(self, state):
        return np.array([int(state[0] % 3 > 0), 1])


CORRIDOR_STEP = Corridor.step


def test_a_first_step_is_closed_by_the_critic_and_its_successors_are_continued():
    model = Model.of(Pulled(slip=0.0))
    critic = Critic(Indifferent(), np.array([10.0, 2.0, 20.0]))
    starts = np.arange(6)
    blocks = Blocks(starts.repeat(2), np.tile([0, 1], 6), np.zeros(12, np.int64), np.full(12, 3))
    one_step = RolloutSettings(seed=0, stream=0, horizon=1, paired=True, wants_successors=True, continuation=2)
    task = BlockTask(one_step, blocks, starts, model.codec.states(starts[:, None]))
    (returns, _), byproducts = list_task(model, POLICY, critic, task)

    def value(place, steps):
        if place == 6 or not steps:
            return 10.0 * (place < 6)
        move = int(place % 3 > 0)
        return place + move - 0.5 * (move + 1) + 0.9 * value(place + move, steps - 1)

    expected = [s + move - 0.5 * (move + 1) + 0.9 * value(s + move, 0) for s in starts for move in (0, 1)]
    np.testing.assert_allclose(returns, np.repeat(expected, 3))
    (successors,) = byproducts.successors
    assert successors.exists.sum() == 11
    np.testing.assert_allclose(successors.returns, [[value(s, 2), value(s + 1, 2)] for s in starts])
