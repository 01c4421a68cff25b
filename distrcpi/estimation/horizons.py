"""How far rollouts look ahead, where the user has not said, and what they are charged for their time."""

import numpy as np

from distrcpi.core.arguments import MAX_STEPS
from distrcpi.core.errors import InputError
from distrcpi.core.keys import key_of
from distrcpi.core.objective import Objective
from distrcpi.evaluation.evaluate import evaluator_for
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.base import Policy
from distrcpi.rollouts.episodes import Episodes, Span, player_for, weight_left

_SHORTEST_HORIZON = 20
_NEGLIGIBLE = 1e-6  # of the discount
_PROBES = 100  # episodes


def discounted_horizon(objective: Objective, weight: float = 0.01) -> int:
    """The steps after which the discount has fallen to `weight`, within limits."""
    if objective.step_discount == 0:
        return 1
    if objective.step_discount == 1:
        return objective.max_steps
    return int(np.clip(objective.steps_until(weight), _SHORTEST_HORIZON, max(10 * objective.max_steps, 1000)))


def whole_horizon(dispatcher: Dispatcher, policy: Policy) -> int:
    """One that cuts nothing off a Q value, unless the user's `max_steps` does."""
    objective = dispatcher.model.objective
    horizon = objective.steps_until(_NEGLIGIBLE)
    if horizon <= MAX_STEPS:
        return _until_faded(dispatcher, policy, int(horizon)) if dispatcher.model.spaces.timed else int(horizon)
    if objective.truncates or objective.average_reward:
        return objective.max_steps
    (sample,) = evaluator_for(dispatcher, key_of("horizon")).samples([policy], EpisodeCount.exactly(_PROBES))
    if sample.reason:
        raise InputError(f"The policy has no finite Q values: {sample.reason}, or pass a horizon.")
    if not sample.episodes["ended"].all():
        return sample.span.steps
    return max(objective.max_steps, int(20 * sample.length))


def _until_faded(dispatcher: Dispatcher, policy: Policy, horizon: int) -> int:
    """The policy's steps may be shorter than the usual ones."""
    objective = dispatcher.model.objective
    while horizon <= MAX_STEPS:
        episodes = Episodes(key_of("horizon"), 0, _PROBES, Span(0, horizon))
        if weight_left(dispatcher.episodes(player_for(objective), policy, episodes), objective.discount) <= _NEGLIGIBLE:
            return horizon
        horizon *= 2
    raise InputError("Too little time elapses under the policy for the discount to fade. Pass a horizon.")


def time_price(dispatcher: Dispatcher, policy: Policy, seed: int) -> float:
    """For rollouts of a policy that has not been scored yet."""
    evaluator = evaluator_for(dispatcher, key_of(seed, "time price"))
    return evaluator.time_price(policy, evaluator.allowance.default_episodes)
