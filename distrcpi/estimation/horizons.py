"""How far rollouts look ahead, where the user has not said."""

import math
from dataclasses import dataclass

import numpy as np

from distrcpi.core.arguments import MAX_STEPS
from distrcpi.core.errors import InputError
from distrcpi.core.keys import generator, key_of
from distrcpi.core.objective import Objective
from distrcpi.estimation.candidates import Candidates
from distrcpi.estimation.rollout_set import QEstimator
from distrcpi.evaluation.evaluate import evaluator_for
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.base import Policy
from distrcpi.rollouts.blocks import Blocks

SHORTEST_HORIZON = 10


def discounted_horizon(objective: Objective, weight: float = 0.01) -> int:
    """The steps after which the discount has fallen to `weight`, within limits."""
    if objective.discount == 0:
        return 1
    if objective.discount == 1:
        return objective.max_steps
    return int(np.clip(objective.steps_until(weight), 2 * SHORTEST_HORIZON, max(10 * objective.max_steps, 1000)))


def whole_horizon(dispatcher: Dispatcher, policy: Policy) -> int:
    """One that cuts nothing off a Q value, unless the user's `max_steps` does."""
    objective = dispatcher.model.objective
    horizon = objective.steps_until(1e-6)
    if horizon <= MAX_STEPS:
        return int(horizon)
    if objective.truncates or objective.average_reward:
        return objective.max_steps
    (sample,) = evaluator_for(dispatcher, key_of("horizon")).samples([policy], EpisodeCount.exactly(100))
    if sample.reason:
        raise InputError(f"The policy has no finite Q values: {sample.reason}, or pass a horizon.")
    if not sample.episodes["ended"].all():
        return sample.span.steps
    return max(objective.max_steps, int(20 * sample.length))


@dataclass(frozen=True)
class HorizonProbe:
    """For a task that never ends: finds the horizon whose last two doublings changed nothing that can be measured.

    It compares two actions in a few states, at horizons that double from a quarter of the estimator's.
    """

    states: int
    replicates: int

    def horizon(self, estimator: QEstimator, states: np.ndarray) -> int:
        settings = estimator.settings
        longest = discounted_horizon(estimator.dispatcher.model.objective)
        rng = generator(settings.seed, "probe", settings.iteration)
        states = states[rng.permutation(len(states))[: self.states]]
        blocks = self._two_actions_each(estimator.candidates.choose(estimator.policy, states, rng), rng)
        if not len(blocks.state):
            return min(max(settings.horizon, 4 * SHORTEST_HORIZON), longest)

        def differences(horizon: int) -> np.ndarray:
            probe = settings._replace(horizon=horizon, paired=True, iteration=-1 - settings.iteration)
            returns = estimator.dispatcher.returns(estimator.policy, probe, states, blocks).value
            return np.diff(returns.reshape(-1, 2, self.replicates), axis=1)[:, 0]

        horizon = max(settings.horizon // 4, SHORTEST_HORIZON)
        quiet_doublings = 0
        short = differences(horizon)
        while quiet_doublings < 2 and horizon < longest:
            horizon = min(2 * horizon, longest)
            long = differences(horizon)
            quiet_doublings = quiet_doublings + 1 if _are_alike(short, long) else 0
            short = long
        return min(horizon, longest)

    def _two_actions_each(self, candidates: Candidates, rng: np.random.Generator) -> Blocks:
        with_choice = np.flatnonzero(candidates.allowed.sum(axis=1) > 1)
        shuffled = np.argsort(-rng.random(candidates.allowed.shape) * candidates.allowed, axis=1)
        state = with_choice.repeat(2)
        action = candidates.actions[state, shuffled[with_choice, :2].ravel()]
        return Blocks(state, action, np.zeros_like(state), np.full_like(state, self.replicates))


def _are_alike(short: np.ndarray, long: np.ndarray) -> bool:
    change, stderr = _mean_square_of_expectations(long - short)
    size, _ = _mean_square_of_expectations(long)
    return bool(long.any()) and change <= max(1e-4 * size, 3 * stderr)


def _mean_square_of_expectations(samples: np.ndarray) -> tuple[float, float]:
    """An unbiased estimate over the rows, and its standard error."""
    squares = samples.mean(axis=1) ** 2 - samples.var(axis=1, ddof=1) / samples.shape[1]
    return float(squares.mean()), float(squares.std() / math.sqrt(len(squares)))
