"""`evaluate`, and the choice of an evaluator to suit the objective."""

from collections.abc import Mapping

from distrcpi.checks.trial import after_trial
from distrcpi.core.arguments import as_episode_count, as_seed
from distrcpi.core.errors import InputError
from distrcpi.core.keys import key_of
from distrcpi.evaluation.episodic import (
    NEGLIGIBLE_DISCOUNT,
    DiscountedEvaluator,
    TruncatedEvaluator,
    UntilDoneEvaluator,
)
from distrcpi.evaluation.evaluator import Evaluator
from distrcpi.evaluation.long_run import LongRunEvaluator
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.evaluation.results import Evaluation
from distrcpi.executors import open_executor
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.loading import PolicyLike, as_policy
from distrcpi.simulators.loading import ModelLike, as_model

_LONGEST_DISCOUNTED = 2**24  # steps; a discount that needs more is treated like none


def evaluator_for(dispatcher: Dispatcher, key: int) -> Evaluator:
    objective = dispatcher.model.objective
    if objective.average_reward:
        return LongRunEvaluator(dispatcher, key)
    if objective.truncates:
        return TruncatedEvaluator(dispatcher, key)
    if objective.unit.measure == "discounted" and objective.steps_until(NEGLIGIBLE_DISCOUNT) <= _LONGEST_DISCOUNTED:
        return DiscountedEvaluator(dispatcher, key)
    return UntilDoneEvaluator(dispatcher, key)


def evaluate(
    simulator: ModelLike,
    policies: PolicyLike | Mapping[str, PolicyLike],
    *,
    episodes: int | None = None,
    discount: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    timeout: float | None = None,
) -> Evaluation:
    """Score policies on the same episodes.

    Args:
        simulator: As for `train`.
        policies: A mapping of names to policies; or one policy, which is then named "policy".
        episodes: How many each plays. Default: from 100 to 20,000, by their length.
        discount: As for `train`.
        seed: As for `train`.
        workers: As for `train`.
        ray: As for `train`.
        timeout: As for `train`.

    Example:
        >>> def along_velocity(state):
        ...     return 2 if state[1] > 0 else 0
        >>> scores = distrcpi.evaluate("mountain-car", along_velocity)
        >>> scores.unit, scores["policy"].mean < 60
        ('steps to goal', True)
    """
    model = as_model(simulator, discount)
    given = policies if isinstance(policies, Mapping) else {"policy": policies}
    if not given:
        raise InputError("There are no policies to evaluate.")
    named = {name: as_policy(policy, model) for name, policy in given.items()}
    count = None if episodes is None else EpisodeCount.exactly(as_episode_count(episodes))
    key = key_of(as_seed(seed), "evaluate")
    with open_executor(workers, ray, timeout) as executor:
        model = after_trial(model, executor, list(named.values()))
        evaluator = evaluator_for(Dispatcher(model, executor), key)
        return evaluator.evaluate(named, count or evaluator.allowance.default_episodes)
