"""Whole episodes from the simulator's start states: to score a policy, or to collect the states it visits."""

import math
from typing import NamedTuple

import numpy as np

from distrcpi.core.errors import SimulatorError
from distrcpi.core.keys import STEP, derive, key_of
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.rollouts.engine import Engine, Rollouts, engine_for

PLAYED = np.dtype(
    [
        ("reward", float),  # discounted, total or per step, as the model's unit asks
        ("steps", float),
        ("ended", bool),
        ("rise", float),  # under average reward, from the first half to the second; else the reward of the tail
        ("rise_since_warm_up", float),  # under average reward, from a window in the warm-up to the second half
    ]
)
_NEGLIGIBLE = 1e-8  # a rise, relative to the rewards


class Span(NamedTuple):
    """The length of an episode."""

    warm_up: int
    steps: int
    tail: int = 0
    """The last steps, whose reward shows whether the episode was long enough."""


class Episodes(NamedTuple):
    """Episodes `first` onwards of a key. Policies that run the same ones are paired."""

    key: int
    first: int
    length: int
    discount: float
    span: Span
    visits: int = 0
    """For `visit`: the states to take from each episode."""

    @property
    def numbers(self) -> np.ndarray:
        return self.first + np.arange(self.length)

    def rollouts(self, model: Model, horizon: int) -> Rollouts:
        starts = model.dynamics.start_states(key_of(self.key, "starts"), self.first, self.length)
        noise = derive(key_of(self.key, "noise"), self.numbers)
        return Rollouts(starts, np.arange(self.length), noise, horizon, self.discount)


def play(model: Model, rule: Policy, episodes: Episodes) -> np.ndarray:
    """A row of `PLAYED` for each episode."""
    engine, jobs = engine_for(model, rule), episodes.rollouts(model, episodes.span.steps)
    if model.objective.average_reward:
        return _play_long_run(engine, jobs, episodes)
    if model.objective.unit.measure == "total":
        jobs = jobs._replace(discount=1.0)
    rows, (_, steps, tail) = np.zeros(episodes.length, PLAYED), episodes.span
    most = engine.run(jobs._replace(horizon=steps - tail), keep_states=tail > 0)
    rows["reward"], rows["steps"], rows["ended"], _ = most
    if tail and (going := np.flatnonzero(~most.ended)).size:
        last = engine.run(Rollouts(most.states, going, _later(jobs.noise[going], steps - tail), tail, jobs.discount))
        rows["rise"][going] = jobs.discount ** (steps - tail) * last.returns
        rows["reward"] += rows["rise"]
        rows["steps"][going] += last.steps
        rows["ended"][going] = last.ended
    return rows


def _play_long_run(engine: Engine, jobs: Rollouts, episodes: Episodes) -> np.ndarray:
    """The warm-up has a start, a window whose reward is compared with the end's, and a longer rest.

    A drift that is too small to see in the window has faded much further by the time that the rest is over. The start
    and the rest are of random lengths, so that a model's cycles average out.
    """
    eighth, steps = math.ceil(episodes.span.warm_up / 8), episodes.span.steps
    chance = derive(key_of(episodes.key, "warm-up"), episodes.numbers[:, None] * 2 + [0, 1]) / 2.0**64
    start = eighth + (2 * eighth * chance[:, 0]).astype(np.int64)
    rest = 5 * eighth + (4 * eighth * chance[:, 1]).astype(np.int64)
    halves = (steps + 1) // 2, max(steps // 2, 1)
    rates = []
    for length in (start, 2 * eighth, rest, *halves):
        leg = engine.run(jobs._replace(horizon=length), keep_states=True)
        require_endless(engine.model, leg.ended)
        rates.append(leg.returns / length)
        jobs = jobs._replace(states=leg.states, noise=_later(jobs.noise, length))
    at_start, in_window, _, first, second = rates
    size = np.maximum(np.abs(at_start), np.abs(second))
    rows = np.zeros(episodes.length, PLAYED)
    rows["reward"], rows["steps"] = (halves[0] * first + halves[1] * second) / sum(halves), sum(halves)
    rows["rise"] = _without_rounding(second - first, size)
    rows["reward"] = np.where(rows["rise"] == 0, second, rows["reward"])  # without the last trace of a faded start
    rows["rise_since_warm_up"] = _without_rounding(second - in_window, size)
    return rows


def _without_rounding(rise: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.where(np.abs(rise) > _NEGLIGIBLE * np.abs(size), rise, 0.0)


def require_endless(model: Model, ended: np.ndarray) -> None:
    if model.objective.average_reward and ended.any():
        raise SimulatorError(f"{model.name} has average_reward = True, so its step must never return done.")


def visit(model: Model, rule: Policy, episodes: Episodes) -> np.ndarray:
    """States at random times of each episode, episode by episode.

    A first pass finds each episode's length, and a second replays it in legs that end at the chosen times.
    Every other time is drawn in proportion to its discount, as early states weigh more in the objective.
    """
    engine, jobs = engine_for(model, rule), episodes.rollouts(model, episodes.span.warm_up + episodes.span.steps)
    times = _times(episodes, engine.run(jobs).steps)
    states, now, found = jobs.states, np.zeros(episodes.length, np.int64), []
    for until in times.T:
        moving = np.flatnonzero(until > now)
        leg = Rollouts(states, moving, _later(jobs.noise, now)[moving], (until - now)[moving], 1.0)
        states = states.copy()
        states[moving] = engine.run(leg, keep_states=True).states
        found.append(states)
        now = until
    return np.stack(found, axis=1).reshape(-1, *states.shape[1:])


def _times(episodes: Episodes, lengths: np.ndarray) -> np.ndarray:
    number = episodes.numbers[:, None] * episodes.visits + np.arange(episodes.visits)
    u, span, gamma = derive(key_of(episodes.key, "times"), number) / 2.0**64, lengths[:, None], episodes.discount
    times = u * span
    if 0 < gamma < 1:
        times = np.where(number % 2, np.log1p(-u * (1 - gamma**span)) / np.log(gamma), times)
    return np.sort(np.minimum(times.astype(np.int64), span - 1), axis=1)


def _later(noise: np.ndarray, steps: int | np.ndarray) -> np.ndarray:
    return noise + np.broadcast_to(steps, noise.shape).astype(np.uint64) * STEP
