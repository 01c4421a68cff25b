"""`estimate_q` and `sample_states`."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from distrcpi.allocators import AllocatorLike, as_allocator
from distrcpi.checks.trial import Trial, after_trial, with_random
from distrcpi.core.arguments import as_budget, as_horizon, as_seed, as_state_count, flag
from distrcpi.core.errors import InputError
from distrcpi.estimation.candidates import AllActions
from distrcpi.estimation.estimates import QEstimates
from distrcpi.estimation.horizons import discounted_horizon, time_price, whole_horizon
from distrcpi.estimation.rollout_set import QEstimator, RolloutSet
from distrcpi.estimation.states import sampled_states, states_for_seed, visited_states
from distrcpi.executors import open_executor
from distrcpi.executors.base import InProcess
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.models.model import Model
from distrcpi.policies.loading import PolicyLike, as_policy
from distrcpi.rollouts.tasks import RolloutSettings
from distrcpi.simulators.loading import ModelLike, as_model

_TRIAL_STATES = 1000


def estimate_q(
    simulator: ModelLike,
    policy: PolicyLike | None,
    states: ArrayLike,
    *,
    allocator: AllocatorLike = "auto",
    budget: float = 100,
    horizon: int | None = None,
    discount: float | None = None,
    paired: bool = True,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    timeout: float | None = None,
) -> QEstimates:
    """Estimate the value of taking each action in each state, and following a policy after it.

    For an action in parts, these are the values of its first part. The policy chooses the others.

    Args:
        simulator: As for `train`.
        policy: The one to follow, in any form that `train` takes.
        states: The states; or a number, to draw that many as `sample_states` does.
        allocator: As for `train`.
        budget: The mean number of rollouts for an allowed state-action pair.
        horizon: The most steps in a rollout. Default: until the discount has fallen to 1e-6. With no discount it is
            your `max_steps`, or else twenty times the policy's mean episode, and at least 1,000.
        discount: As for `train`.
        paired: As for `train`.
        seed: As for `train`.
        workers: As for `train`.
        ray: As for `train`.
        timeout: As for `train`.

    Example:
        >>> q = distrcpi.estimate_q("mountain-car", "random", [[-0.5, 0.0]], budget=20)
        >>> q.mean.shape
        (1, 3)
    """
    model = as_model(simulator, discount)
    followed = as_policy(policy, model)
    allocator = as_allocator(allocator)
    budget = as_budget(budget)
    horizon = None if horizon is None else as_horizon(horizon)
    seed = as_seed(seed)
    paired = flag("paired", paired)
    given = as_state_count(states) if isinstance(states, int | np.integer) else _given_states(model, states)
    with open_executor(workers, ray, timeout) as executor:
        if isinstance(given, int):
            dispatcher = Dispatcher(after_trial(model, executor, with_random(followed)), executor)
            given = states_for_seed(sampled_states, dispatcher, followed, given, seed)
        else:
            some = given[:: len(given) // _TRIAL_STATES + 1]
            trial = Trial(starts=some, horizon=horizon or discounted_horizon(model.objective))
            dispatcher = Dispatcher(after_trial(model, executor, [followed], trial), executor)
        horizon = horizon or whole_horizon(dispatcher, followed)
        settings = RolloutSettings(seed, 0, horizon, paired, time_price=time_price(dispatcher, followed, seed))
        estimator = QEstimator(dispatcher, followed, settings, AllActions(dispatcher.model))
        estimates = estimator.estimate(RolloutSet(given), allocator, budget)
    return replace(estimates, states=model.codec.own_states(estimates.states))


def _given_states(model: Model, given: ArrayLike) -> np.ndarray:
    states = model.codec.states(given)
    if not len(states):
        raise InputError("There are no states to estimate.")
    return states


def sample_states(simulator: ModelLike, n: int, policy: PolicyLike | None = None, *, seed: int = 0) -> np.ndarray:
    """Draw states to start rollouts from.

    Args:
        simulator: As for `train`.
        n: How many.
        policy: The one whose visits they are. Default: they come from the simulator's `sample_state` if it has one,
            and else from the starting policy's visits.
        seed: As for `train`.

    Example:
        >>> distrcpi.sample_states("mountain-car", 50).shape
        (50, 2)
    """
    model = as_model(simulator)
    visitor = as_policy(policy, model)
    executor = InProcess()
    dispatcher = Dispatcher(after_trial(model, executor, [visitor]), executor)
    sampler = sampled_states if policy is None else visited_states
    return model.codec.own_states(states_for_seed(sampler, dispatcher, visitor, n, seed))
