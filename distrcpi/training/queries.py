"""Questions about given policies: their Q values, the states they visit, and their scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distrcpi.allocators import as_allocator
from distrcpi.core.arguments import flag, real, whole
from distrcpi.core.errors import InputError
from distrcpi.core.keys import key_of
from distrcpi.core.objective import MAX_STEPS
from distrcpi.executors import open_executor
from distrcpi.executors.base import InProcess
from distrcpi.policies.base import Policy
from distrcpi.policies.loading import as_policy
from distrcpi.rollouts.blocks import Recipe
from distrcpi.rollouts.trial import Trial
from distrcpi.simulators.loading import as_model
from distrcpi.training import pilot
from distrcpi.training.arena import Arena, Count
from distrcpi.training.check import vetted, with_random
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.estimates import QEstimates, RolloutSet
from distrcpi.training.evaluation import Evaluation
from distrcpi.training.lengths import discount_horizon
from distrcpi.training.settings import MAX_STATES
from distrcpi.training.states import rollout_states

MAX_EPISODES = 100_000_000


def estimate_q(
    simulator: Any,
    policy: Any,
    states: Any,
    *,
    allocator: Any = "auto",
    budget: float = 100,
    horizon: int | None = None,
    discount: float | None = None,
    paired: bool = True,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    timeout: float | None = None,
) -> QEstimates:
    """Estimate the value of taking each action in each of `states`, and following `policy` after it.

    `states` may be a number, to draw that many as `sample_states` does. By default, rollouts go on
    until the discount has fallen to 1e-6. With no discount, they go on for the simulator's `max_steps`,
    or else for twenty times the mean length of the policy's episodes.
    """
    model = as_model(simulator, discount)
    rule, allocator, budget = as_policy(policy, model), as_allocator(allocator), real("budget", budget, 0, above=True)
    horizon = None if horizon is None else whole("horizon", horizon, 1, MAX_STEPS)
    seed, paired = whole("seed", seed, 0), flag("paired", paired)
    drawn = isinstance(states, int | np.integer)
    if not drawn and not len(states := model.codec.states(states)):
        raise InputError("There are no states to estimate.")
    with open_executor(workers, ray, timeout) as executor:
        if drawn:
            model = vetted(model, executor, with_random(rule))
        else:
            trial = Trial(starts=states[:: len(states) // 1000 + 1], horizon=horizon or pilot.longest_horizon(model))
            model = vetted(model, executor, [rule], trial)
        work = Dispatcher(model, executor)
        states = draw_states(work, rule, states, seed, spread=True) if drawn else states
        recipe = Recipe(seed, 0, horizon or _whole_horizon(work, rule), model.objective.discount, paired)
        return RolloutSet(work, rule, recipe, states).estimate(allocator, budget)


def _whole_horizon(work: Dispatcher, rule: Policy) -> int:
    """One that cuts nothing off a Q value, unless the user's `max_steps` does."""
    model, horizon = work.model, discount_horizon(work.model.objective.discount, 1e-6)
    if horizon <= MAX_STEPS:
        return int(horizon)
    if model.objective.truncates or model.objective.average_reward:
        return model.objective.max_steps
    (sample,) = Arena(work, key_of("horizon")).samples([rule], Count.exactly(100))
    if sample.reason:
        raise InputError(f"The policy has no finite Q values: {sample.reason}, or pass a horizon.")
    return (
        sample.span.steps
        if not sample.episodes["ended"].all()
        else max(model.objective.max_steps, int(20 * sample.length))
    )


def sample_states(simulator: Any, n: int, policy: Any = None, *, seed: int = 0) -> np.ndarray:
    """n states that `policy` visits. Without one: from `sample_state` if defined, else the starting policy's visits."""
    model = as_model(simulator)
    rule, executor = as_policy(policy, model), InProcess()
    return draw_states(Dispatcher(vetted(model, executor, [rule]), executor), rule, n, seed, spread=policy is None)


def draw_states(work: Dispatcher, rule: Policy, n: Any, seed: int, *, spread: bool) -> np.ndarray:
    n, key = whole("The number of states", n, 1, MAX_STATES), key_of(whole("seed", seed, 0), "sample")
    return rollout_states(work, rule, n, key, None, spread=spread)


def evaluate(
    simulator: Any,
    policies: Any,
    *,
    episodes: int | None = None,
    discount: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    timeout: float | None = None,
) -> Evaluation:
    """Score a policy, or a mapping of names to policies, on the same episodes."""
    model = as_model(simulator, discount)
    named = policies if isinstance(policies, Mapping) else {"policy": policies}
    if not named:
        raise InputError("There are no policies to evaluate.")
    rules = {name: as_policy(policy, model) for name, policy in named.items()}
    count = None if episodes is None else Count.exactly(whole("episodes", episodes, 2, MAX_EPISODES))
    key = key_of(whole("seed", seed, 0), "evaluate")
    with open_executor(workers, ray, timeout) as executor:
        model = vetted(model, executor, list(rules.values()))
        return Arena(Dispatcher(model, executor), key).evaluate(rules, count or pilot.default_episodes(model))
