"""How long an episode must be for its score to estimate the model's objective.

The length is fixed if the user's `max_steps` is part of the objective. Otherwise there is a ladder of lengths, each
four times the last, and a sample of episodes shows whether its own was enough.
"""

import math

import numpy as np

from distrcpi.models.model import Model
from distrcpi.policies import cache
from distrcpi.rollouts.episodes import Span

_NEGLIGIBLE_DISCOUNT = 1e-8  # below the six digits that are printed
_NEGLIGIBLE_TAIL = 1e-6  # of a return
_GROWTH = 4
_LONGEST_COMPILED, _LONGEST_IN_PYTHON, _LONGEST_DISCOUNTED = 10**6, 64_000, 2**24
_WARM_UP_SHARE = 0.1
_FALSE_ALARM = 0.001  # the chance that a test finds a drift where there is none
_EXPLOSION = 1e30  # rewards that have grown this far could overflow at the next length


def step_weight(model: Model) -> float:
    """How many ordinary steps one of this model's costs, where its state or its choice of action is very large."""
    is_remembered = model.spaces.integer_states and model.spaces.state_size <= cache.MAX_SIZE
    scans_actions = (model.spaces.masked or model.action_features is not None) and not is_remembered
    return max(
        1.0,
        (model.spaces.state_size + model.spaces.n_features) / 100,
        model.spaces.n_actions / 500 if scans_actions else 0.0,
    )


def discount_horizon(discount: float, forgotten: float) -> float:
    """The steps after which the discount has fallen to `forgotten`."""
    if discount in (0, 1):
        return math.inf if discount else 1
    return math.ceil(math.log(forgotten) / math.log(discount))


def runs_until_done(model: Model) -> bool:
    """Whether nothing but the end of an episode makes its score complete."""
    if model.objective.average_reward or model.objective.truncates:
        return False
    is_discounted = model.objective.unit.measure == "discounted"
    return not (
        is_discounted and discount_horizon(model.objective.discount, _NEGLIGIBLE_DISCOUNT) <= _LONGEST_DISCOUNTED
    )


def spans_of(model: Model) -> list[Span]:
    """The lengths to choose among, from the shortest."""
    steps = model.objective.max_steps
    if model.objective.average_reward:
        first = Span(max(model.objective.warm_up, math.ceil(_WARM_UP_SHARE * steps)), steps)
    elif model.objective.truncates:
        return [Span(0, steps)]
    elif runs_until_done(model):
        first = Span(0, steps, tail=steps * 3 // 4)
    else:
        steps = max(int(discount_horizon(model.objective.discount, _NEGLIGIBLE_DISCOUNT)), steps)
        first = Span(0, steps, tail=steps // 16)
    spans = [first]
    while len(spans) < 2 or spans[-1].steps < (_LONGEST_COMPILED if model.dynamics.compiles else _LONGEST_IN_PYTHON):
        spans.append(Span(*(_GROWTH * length for length in spans[-1])))
    return spans


def drift(model: Model, episodes: np.ndarray) -> int:
    """Whether longer episodes would raise the score (1) or lower it (-1), in the model's unit, or neither (0)."""
    unit = model.objective.unit
    if model.objective.average_reward:
        return unit.sign * _long_run_drift(episodes)
    if episodes["ended"].all():
        return 0
    if unit.measure == "steps":
        return 1
    if np.abs(episodes["rise"]).sum() <= _NEGLIGIBLE_TAIL * np.abs(episodes["reward"]).sum():
        return 0  # those that go on have stopped earning or paying
    return unit.sign if episodes["rise"].sum() > 0 else -unit.sign


def has_exploded(episodes: np.ndarray) -> bool:
    return bool(np.abs(episodes["reward"]).max() > _EXPLOSION)


def _long_run_drift(episodes: np.ndarray) -> int:
    """In the steady state the two halves have one distribution, so their ranks show a drift that outliers hide."""
    if not episodes["rise"].any():
        return 0
    halves = episodes["reward"] + np.outer([-0.5, 0.5], episodes["rise"])
    ordered = np.sort(halves.ravel())
    first, second = np.searchsorted(ordered, halves, "left") + np.searchsorted(ordered, halves, "right")
    return _trend(second - first) or _trend(episodes["rise_since_warm_up"]) or _trend(episodes["rise"])


def _trend(rises: np.ndarray) -> int:
    """The sign of the mean, if a t-test tells it from 0."""
    return int(np.sign(rises.mean())) if abs(rises.mean()) > _margin(rises, 1 / len(rises)) else 0


def _margin(sample: np.ndarray, share_of_variance: float) -> float:
    from scipy.special import stdtrit

    with np.errstate(over="ignore"):
        return stdtrit(len(sample) - 1, 1 - _FALSE_ALARM / 2) * sample.std(ddof=1) * math.sqrt(share_of_variance)


def disagree(short: np.ndarray, long: np.ndarray) -> bool:
    """Whether a few long episodes have another reward per step than the short ones.

    If those were long enough, the variance of a long one is less in proportion to its length.
    """
    shrinkage, (ours, theirs) = short["steps"][0] / long["steps"][0], (short["reward"].mean(), long["reward"].mean())
    margin = _margin(short["reward"], 1 / len(short) + shrinkage / len(long))
    return bool(abs(theirs - ours) > margin + _NEGLIGIBLE_TAIL * abs(ours))


def why_unscored(model: Model, span: Span, direction: int) -> str:
    steps, way = f"{span.steps:,} steps", "rising" if direction > 0 else "falling"
    what = "cost" if model.objective.unit.name == "cost" else "reward"
    if runs_until_done(model):
        return f"some of its episodes go on past {steps}. To cut them short, set max_steps or Gymnasium's TimeLimit"
    if not model.objective.average_reward:
        return f"its discounted {what} is still {way} after {steps}, as the {what} grows as fast as it is discounted"
    return f"its {what} per step is still {way} after {steps}. If it is only slow to settle, raise max_steps"
