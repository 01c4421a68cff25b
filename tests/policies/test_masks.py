import gymnasium
import pytest

import distrcpi
from tests.models import Queue


def test_a_mask_narrows_what_the_simulator_allows():
    policy = distrcpi.train(Queue(), iterations=1, states=200, budget=20, textbook=True, workers=1).policy
    for action in range(3):
        assert policy([5], [other == action for other in range(3)]) == action
    assert policy([0], [0, 1, 1]) == 1
    with pytest.raises(distrcpi.InputError, match="No action is allowed"):
        policy([0], [0, 0, 1])
    with pytest.raises(distrcpi.InputError, match="3 values of true or false"):
        policy([0], [1, 2])


def test_a_mask_holds_on_an_environment_that_runs_from_its_table():
    env = gymnasium.make("Taxi-v4")
    policy = distrcpi.train(env, iterations=1, states=20, budget=2, workers=1).policy
    for seed in range(20):
        state, info = env.reset(seed=seed)
        assert info["action_mask"][policy(state, info["action_mask"])]
