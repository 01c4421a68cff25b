import numpy as np
import pytest

import distrcpi
from distrcpi.evaluation.comparison import compare
from distrcpi.evaluation.evaluate import evaluator_for
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.executors.base import InProcess
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.models.model import Model
from distrcpi.policies.greedy import GreedyPolicy


class Offers(distrcpi.Simulator):
    """Action 1 earns 0.005% more than action 0, action 2 far more, and action 3 the same."""

    n_actions, max_steps = 4, 1

    def reset(self, rng):
        return np.zeros(1)

    def step(self, state, action, rng):
        shared, own = rng.normal(100, 10), rng.normal(0, 0.3)
        return shared + (0.0, 0.005, 1.0, 0.0)[action] + own * (action > 0), True


def compared(new, old, seed, steps=1e7):
    evaluator = evaluator_for(Dispatcher(Model.of(Offers()), InProcess()), seed)
    return compare(
        evaluator, GreedyPolicy.constant(new, 1), GreedyPolicy.constant(old, 1), EpisodeCount.exactly(100), steps
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_comparison_tells_five_parts_in_100_000_apart(seed):
    assert compared(1, 0, seed)[0].mean > 0 > compared(0, 1, seed)[0].mean


def test_only_a_close_call_takes_many_episodes():
    assert compared(2, 0, 0)[1] == 100
    assert compared(3, 0, 0)[1] == 51_200  # the first count above (3 · 0.3 / 0.005)²
    assert compared(0, 0, 0)[1] == 25_600  # the first above 1 / 0.005%
    assert compared(3, 0, 0, steps=1000)[1] == 800
