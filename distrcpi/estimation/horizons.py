"""How far rollouts look ahead, where the user has not said."""

import numpy as np

from distrcpi.core.arguments import MAX_STEPS
from distrcpi.core.errors import InputError
from distrcpi.core.keys import key_of
from distrcpi.core.objective import Objective
from distrcpi.evaluation.evaluate import evaluator_for
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.base import Policy

_SHORTEST_HORIZON = 20


def discounted_horizon(objective: Objective, weight: float = 0.01) -> int:
    """The steps after which the discount has fallen to `weight`, within limits."""
    if objective.discount == 0:
        return 1
    if objective.discount == 1:
        return objective.max_steps
    return int(np.clip(objective.steps_until(weight), _SHORTEST_HORIZON, max(10 * objective.max_steps, 1000)))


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
