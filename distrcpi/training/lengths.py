"""How long an episode must be for its score to estimate the model's objective.

A length is fixed if the user set `max_steps`, or if the discount decides it. Otherwise there is a ladder of lengths,
each four times the last, and a sample of episodes shows whether its own was enough.
"""

import math

import numpy as np

from distrcpi.model import Model
from distrcpi.rollouts.episodes import Span
from distrcpi.simulator import UNITS

_NEGLIGIBLE_DISCOUNT = 1e-8  # below the six digits that are printed
_GROWTH = 4
_LONGEST_COMPILED, _LONGEST_IN_PYTHON, _LONGEST_DISCOUNTED = 10**6, 64_000, 2**24
_WARM_UP_SHARE = 0.1
_FALSE_ALARM = 0.001  # the chance that a test finds a drift where there is none


def discount_horizon(discount: float, forgotten: float) -> float:
    """The steps after which the discount has fallen to `forgotten`."""
    if discount in (0, 1):
        return math.inf if discount else 1
    return math.ceil(math.log(forgotten) / math.log(discount))


def spans_of(model: Model) -> list[Span]:
    """The lengths to choose among, from the shortest."""
    if not model.average_reward:
        if model.truncates:
            return [Span(0, model.max_steps)]
        horizon = discount_horizon(model.discount, _NEGLIGIBLE_DISCOUNT)
        if UNITS[model.unit].measure == "discounted" and horizon <= _LONGEST_DISCOUNTED:
            return [Span(0, max(int(horizon), model.max_steps))]
    warm_up = max(model.warm_up, math.ceil(_WARM_UP_SHARE * model.max_steps)) if model.average_reward else 0
    spans = [Span(warm_up, model.max_steps, is_on_trial=True)]
    while len(spans) < 2 or spans[-1].steps < (_LONGEST_COMPILED if model.compiles else _LONGEST_IN_PYTHON):
        spans.append(Span(_GROWTH * spans[-1].warm_up, _GROWTH * spans[-1].steps, is_on_trial=True))
    return spans


def drift(model: Model, episodes: np.ndarray) -> int:
    """Whether longer episodes would raise the score (1) or lower it (-1), in the model's unit, or neither (0)."""
    unit = UNITS[model.unit]
    if model.average_reward:
        return unit.sign * (_trend(episodes["rise_since_warm_up"]) or _trend(episodes["rise"]))
    if episodes["ended"].all():
        return 0
    if unit.measure == "steps":
        return 1
    if not episodes["rise"].any():  # those that go on have stopped earning or paying
        return 0
    return unit.sign if episodes["rise"].sum() > 0 else -unit.sign


def _trend(rises: np.ndarray) -> int:
    """The sign of the mean, if a t-test tells it from 0."""
    from scipy.special import stdtrit

    margin = stdtrit(len(rises) - 1, 1 - _FALSE_ALARM / 2) * rises.std(ddof=1) / math.sqrt(len(rises))
    return int(np.sign(rises.mean())) if abs(rises.mean()) > margin else 0


def why_unscored(model: Model, span: Span, direction: int) -> str:
    if not model.average_reward:
        return f"some of its episodes go on past {span.steps:,} steps. To score them as cut short, set max_steps"
    what, way = "cost" if model.unit == "cost" else "reward", "rising" if direction > 0 else "falling"
    return (
        f"its {what} per step is still {way} after {span.steps:,} steps, so it is unstable. "
        f"If it is only slow to settle, set max_steps to {span.steps:,} or more"
    )
