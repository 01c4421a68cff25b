"""Whole episodes from the simulator's start states, by which a policy is scored."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from distrcpi.core.errors import SimulatorError
from distrcpi.core.keys import derive, key_of, keys_after
from distrcpi.core.objective import Objective
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.rollouts.engine import RolloutResults, Rollouts, engine_for

_NEGLIGIBLE = 1e-8  # a rise, relative to the rewards
_MOST_TIMELESS_STEPS = 100_000


def blank_records(model: Model, episodes: int) -> np.ndarray:
    """Room for what is recorded of each episode that is played."""
    fields = [
        ("reward", float),  # discounted, total or per step, as the objective asks
        ("measures", float, (model.spaces.n_measures,)),  # likewise
        ("steps", float),
        ("time", float),  # under average reward, per step
        ("ended", bool),
        ("tail_reward", float),  # the part of the reward that came in the span's tail
        ("rise", float),  # under average reward, from the first half to the second
        ("rise_since_warm_up", float),  # under average reward, from a window in the warm-up to the second half
    ]
    return np.zeros(episodes, fields)


class Span(NamedTuple):
    """The length of an episode."""

    warm_up: int
    steps: int
    tail: int = 0
    """The last steps, whose reward shows whether the episode was long enough."""


class Episodes(NamedTuple):
    """Those numbered from `first` on in the endless series of a key. Policies that play the same ones are paired."""

    key: int
    first: int
    size: int
    span: Span

    @property
    def numbers(self) -> np.ndarray:
        return self.first + np.arange(self.size)

    def uniforms(self, purpose: str, each: int) -> np.ndarray:
        """(episodes, each) keyed numbers from 0 to 1."""
        return derive(key_of(self.key, purpose), self.numbers[:, None] * each + np.arange(each)) / 2.0**64

    def rollouts(self, model: Model, horizon: int) -> Rollouts:
        starts = model.dynamics.start_states(key_of(self.key, "starts"), self.first, self.size)
        keys = derive(key_of(self.key, "noise"), self.numbers)
        return Rollouts(starts, np.arange(self.size), keys, horizon, model.objective.discount)


def weight_left(played: np.ndarray, discount: float) -> float:
    """The mean discount of what would have come after these episodes."""
    return float(np.mean(discount ** played["time"] * ~played["ended"]))


def player_for(objective: Objective) -> Callable[[Model, Policy, Episodes], np.ndarray]:
    """The function that plays episodes, and gives a record for each."""
    return _play_long_run if objective.average_reward else _play


def _play(model: Model, policy: Policy, episodes: Episodes) -> np.ndarray:
    """Up to each episode's end, or the span's."""
    tail = episodes.span.tail
    before_tail = episodes.span.steps - tail
    rollouts = episodes.rollouts(model, before_tail)
    if model.objective.unit.measure == "total":
        rollouts = rollouts._replace(discount=1.0)
    head = _leg(model, policy, rollouts, keep_states=tail > 0)
    played = blank_records(model, episodes.size)
    played["reward"] = head.returns
    played["measures"] = head.measures
    played["steps"] = head.steps
    played["time"] = head.time
    played["ended"] = head.ended
    going = np.flatnonzero(~head.ended)
    if tail and len(going):
        keys = keys_after(rollouts.key[going], before_tail)
        rest = _leg(model, policy, Rollouts(head.states, going, keys, tail, rollouts.discount), keep_states=False)
        head_time = head.time[going] if model.spaces.timed else before_tail
        weight = np.broadcast_to(rollouts.discount**head_time, len(going))
        is_discounted = model.objective.unit.measure == "discounted"
        played["measures"][going] += weight[:, None] * rest.measures if is_discounted else rest.measures
        played["tail_reward"][going] = weight * rest.returns
        played["reward"] += played["tail_reward"]
        played["steps"][going] += rest.steps
        played["time"][going] += rest.time
        played["ended"][going] = rest.ended
    return played


class _PerStep(NamedTuple):
    """The means over a leg of each episode. Time is in usual steps."""

    reward: np.ndarray
    time: np.ndarray
    measures: np.ndarray
    """(measures, episodes)."""

    def rise_since(self, earlier: _PerStep) -> np.ndarray:
        """In the reward per unit of time. Unlike a difference of ratios, it has mean 0 in the steady state."""
        return self.reward * earlier.time - earlier.reward * self.time


def _play_long_run(model: Model, policy: Policy, episodes: Episodes) -> np.ndarray:
    """Under average reward.

    The warm-up has a start, a window whose reward is compared with the end's, and a longer rest. A drift that is too
    small to see in the window has faded much further by the time that the rest is over. The start and the rest are of
    random lengths, so that a model's cycles average out.
    """
    eighth = math.ceil(episodes.span.warm_up / 8)
    chance = episodes.uniforms("warm-up", 2)
    start = eighth + (2 * eighth * chance[:, 0]).astype(np.int64)
    window = 2 * eighth
    rest = 5 * eighth + (4 * eighth * chance[:, 1]).astype(np.int64)
    first_half = (episodes.span.steps + 1) // 2
    second_half = max(episodes.span.steps // 2, 1)
    legs = start, window, rest, first_half, second_half
    at_start, in_window, _, first, second = _means_per_step(model, policy, episodes, legs)

    size = np.maximum(np.abs(at_start.reward), np.abs(second.reward))
    played = blank_records(model, episodes.size)
    played["steps"] = first_half + second_half
    played["rise"] = _without_rounding(second.rise_since(first), size)
    played["rise_since_warm_up"] = _without_rounding(second.rise_since(in_window), size)
    for name, earlier, later in zip(_PerStep._fields, first, second, strict=True):
        mean = (first_half * earlier + second_half * later) / (first_half + second_half)
        played[name] = np.where(played["rise"] == 0, later, mean).T  # without the last trace of a faded start
    played["time"] *= model.objective.step_time
    return played


def _means_per_step(
    model: Model, policy: Policy, episodes: Episodes, legs: Sequence[int | np.ndarray]
) -> Iterator[_PerStep]:
    """In each of the legs, which are given by their lengths and played one after another."""
    rollouts = episodes.rollouts(model, episodes.span.steps)
    for length in legs:
        leg = _leg(model, policy, rollouts._replace(horizon=length))
        if leg.ended.any():
            raise SimulatorError(f"{model.name} has average_reward = True, so its step must never return done.")
        yield _PerStep(leg.returns / length, leg.time / length / model.objective.step_time, leg.measures.T / length)
        rollouts = rollouts._replace(states=leg.states, key=keys_after(rollouts.key, length))


def _leg(model: Model, policy: Policy, rollouts: Rollouts, *, keep_states: bool = True) -> RolloutResults:
    """A part of some episodes. Those in which no time passed are followed further, to see that it ever does."""
    engine = engine_for(model, policy)
    if not model.spaces.timed:
        return engine.run(rollouts, keep_states=keep_states)
    leg = engine.run(rollouts, keep_states=True)
    timeless = np.flatnonzero((leg.time == 0) & ~leg.ended)
    states, keys = leg.states[timeless], keys_after(rollouts.key, rollouts.horizon)[timeless]
    steps = 1
    while len(states):
        if steps > _MOST_TIMELESS_STEPS:
            raise SimulatorError(
                f"{model.name} took over {_MOST_TIMELESS_STEPS:,} steps in a row in which no time elapsed, up to the "
                f"state {states[0]}. Let every cycle of steps take some time, or bar its actions with `allowed`."
            )
        further = engine.run(Rollouts(states, np.arange(len(states)), keys, steps, 1.0), keep_states=True)
        stuck = (further.time == 0) & ~further.ended
        states, keys = further.states[stuck], keys_after(keys, steps)[stuck]
        steps *= 2
    return leg


def _without_rounding(rise: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.where(np.abs(rise) > _NEGLIGIBLE * np.abs(size), rise, 0.0)
