"""Where very many actions are rated by their features, rollouts choose among a shortlist, and scores among all."""

import numpy as np
import pytest

import distrcpi
from distrcpi.models.model import Model
from distrcpi.policies.calling import actions_in


class Darts(distrcpi.Simulator):
    """Aim at the state's point, twice. Only the multiples of `spacing` are allowed."""

    n_actions = 5000
    discount = 1.0
    unit = "cost"

    def __init__(self, spacing=1):
        self.spacing = spacing

    def reset(self, rng):
        return np.array([rng.random(), 0.0])

    def allowed(self, state, action):
        return action % self.spacing == 0

    def step(self, state, action, rng):
        miss = abs(action / 5000 - state[0])
        state[0] = rng.random()
        state[1] += 1
        return -miss, state[1] == 2


class ByPairs(Darts):
    def pair_features(self, state, action):
        return np.array([abs(action / 5000 - state[0])])


class ByActions(Darts):
    def action_features(self, action):
        return np.array([action / 5000])


STATES = np.array([[0.1, 0], [0.5, 0], [0.9, 1]])


@pytest.fixture(scope="module", params=[ByPairs, ByActions])
def trained(request):
    sizes = {"states": 200, "budget": 1} if request.param is ByActions else {}
    return request.param, distrcpi.train(request.param(), iterations=2, workers=1, **sizes)


def test_the_policy_chooses_among_all_actions(trained):
    _, result = trained
    assert result.score.mean < 0.04  # at random it is 2/3
    assert len(set(result.policy.predict(distrcpi.sample_states(result.policy.model.simulator, 1000)))) > 256


def test_a_narrowed_policy_takes_the_best_of_its_list_or_else_the_first_allowed(trained):
    kind, result = trained
    narrowed = result.policy.inner.among(np.array([600, 2401, 4400]))
    for spacing, actions in {1: [600, 2401, 4400], 7: [2401] * 3, 9: [0] * 3}.items():
        assert actions_in(Model.of(kind(spacing)), narrowed, STATES).tolist() == actions


def test_a_sparse_mask_still_leaves_rollouts_their_choice():
    """Twenty actions are allowed, of which a list of 256 would hold one."""
    result = distrcpi.train(ByPairs(250), iterations=2, workers=1)
    assert result.score.mean < 0.04
