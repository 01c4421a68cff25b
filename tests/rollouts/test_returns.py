from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distrcpi
from distrcpi.core.keys import STEP, derive
from distrcpi.core.rng import Rng
from distrcpi.models.model import Model
from distrcpi.policies.functions import FunctionPolicy
from distrcpi.rollouts.engine import Engine, Rollouts
from distrcpi.simulators import LostSales, MountainCar
from tests.models import Queue, thrust_along_v

SALES = LostSales(lead_time=2)


def one_rollout(simulator, policy, state, action, key, horizon, discount):
    state, total = state.copy(), 0.0
    for t in range(horizon):
        reward, done = simulator.step(state, policy(state) if t else action, Rng((int(key) + t * int(STEP)) % 2**64))
        total += discount**t * reward
        if done:
            break
    return total, t + 1


@pytest.mark.parametrize(("simulator", "policy"), [(MountainCar(), thrust_along_v), (SALES, SALES.baseline)])
@given(seed=st.integers(0, 999), group=st.integers(1, 9), groups=st.integers(1, 60), horizon=st.integers(1, 30))
def test_lanes_and_merging_equal_one_rollout_at_a_time(simulator, policy, seed, group, groups, horizon):
    rng, model = np.random.default_rng(seed), Model.of(simulator)
    states, origin = model.dynamics.start_states(seed, 0, groups), np.arange(groups).repeat(group)
    actions, keys = rng.integers(3, size=len(origin)), derive(seed, origin)
    jobs = Rollouts(states, origin, keys, horizon, 0.9, actions, np.arange(len(origin)) % group > 0)
    outcomes = Engine(model, FunctionPolicy(policy)).run(jobs)
    expected = [
        one_rollout(simulator, policy, *job, horizon, 0.9) for job in zip(states[origin], actions, keys, strict=True)
    ]
    np.testing.assert_allclose(np.column_stack([outcomes.returns, outcomes.steps]), expected, rtol=1e-12)


def test_pairing_gives_identical_actions_identical_returns():
    car, states = MountainCar(actions=5), distrcpi.sample_states(MountainCar(), 20)
    paired, apart = (
        distrcpi.estimate_q(car, "random", states, allocator="uniform", budget=9, horizon=300, paired=p, workers=1)
        for p in (True, False)
    )
    assert np.array_equal(paired.mean[:, 1], paired.mean[:, 3])
    assert not np.array_equal(apart.mean[:, 1], apart.mean[:, 3])


def test_masked_actions_are_never_sampled():
    q = distrcpi.estimate_q(Queue(), None, [[0], [3]], allocator="uniform", budget=3000, horizon=7, workers=1)
    assert q.count.tolist() == [[3000, 3000, 0], [3000] * 3]
    assert np.isnan(q.mean[0, 2])
    assert q.steps == 15_000 * 7


@dataclass(frozen=True)
class Faulty(distrcpi.Simulator):
    table: tuple = (1.0, 2.0, 3.0)
    n_actions = 2

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] += action
        return self.table[state[0]], False


def test_an_index_out_of_range_names_the_line_and_the_state():
    with pytest.raises(
        distrcpi.SimulatorError, match=r"(?s)IndexError in state \[2\] with action 1.*self.table\[state"
    ):
        distrcpi.estimate_q(Faulty(), "random", [[0]], workers=1)


class RarelyNan(Faulty):
    def step(self, state, action, rng):
        return np.nan if action and rng.random() < 1e-4 else 1.0, True


def test_a_nan_return_stops_with_state_action_and_seed():
    with pytest.raises(distrcpi.SimulatorError, match=r"state \[0\] with first action 1 returned nan.*seed 7"):
        distrcpi.estimate_q(RarelyNan(), "random", [[0]], allocator="uniform", budget=1e5, seed=7, workers=1)


def test_a_policy_that_breaks_the_mask_is_stopped():
    with pytest.raises(distrcpi.SimulatorError, match=r"state \[0\].*not allowed"):
        distrcpi.evaluate(Queue(), lambda state: 2, workers=1)
