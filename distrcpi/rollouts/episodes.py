"""Whole episodes from the simulator's start states: to score a policy, or to collect the states it visits."""

from typing import NamedTuple

import numpy as np

from distrcpi.errors import SimulatorError
from distrcpi.model import Model
from distrcpi.policies.rules import Rule
from distrcpi.randomness import STEP, derive, key_of
from distrcpi.rollouts.engine import Rollouts, engine_for
from distrcpi.simulator import UNITS


class Episodes(NamedTuple):
    """Episodes `first` onwards of a key. Policies that run the same ones are paired."""

    key: int
    first: int
    length: int
    discount: float
    visits: int = 0
    """For `visit`: the states to take from each episode."""

    def rollouts(self, model: Model, horizon: int) -> Rollouts:
        index = np.arange(self.length)
        starts = model.draw(key_of(self.key, "starts"), self.first, self.length)
        return Rollouts(starts, index, derive(key_of(self.key, "noise"), self.first + index), horizon, self.discount)


def play(model: Model, rule: Rule, episodes: Episodes) -> np.ndarray:
    """Rows of (reward, steps). The reward is discounted, total or per step, as the model's unit asks."""
    engine, jobs = engine_for(model, rule), episodes.rollouts(model, model.max_steps)
    if UNITS[model.unit].measure == "total":
        jobs = jobs._replace(discount=1.0)
    if model.warm_up:
        warm = engine.run(jobs._replace(horizon=model.warm_up), keep_states=True)
        require_endless(model, warm.ended)
        jobs = jobs._replace(states=warm.states, noise=_later(jobs.noise, model.warm_up))
    returns, steps, ended, _ = engine.run(jobs)
    require_endless(model, ended)
    return np.column_stack([returns / steps if model.average_reward else returns, steps])


def require_endless(model: Model, ended: np.ndarray) -> None:
    if model.average_reward and ended.any():
        raise SimulatorError(f"{model.name} has average_reward = True, so its step must never return done.")


def visit(model: Model, rule: Rule, episodes: Episodes) -> np.ndarray:
    """States at random times of each episode, episode by episode.

    A first pass finds each episode's length, and a second replays it in legs that end at the chosen times.
    Every other time is drawn in proportion to its discount, as early states weigh more in the objective.
    """
    engine, jobs = engine_for(model, rule), episodes.rollouts(model, model.warm_up + model.max_steps)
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
    number = (episodes.first + np.arange(episodes.length))[:, None] * episodes.visits + np.arange(episodes.visits)
    u, span, gamma = derive(key_of(episodes.key, "times"), number) / 2.0**64, lengths[:, None], episodes.discount
    times = u * span
    if 0 < gamma < 1:
        times = np.where(number % 2, np.log1p(-u * (1 - gamma**span)) / np.log(gamma), times)
    return np.sort(np.minimum(times.astype(np.int64), span - 1), axis=1)


def _later(noise: np.ndarray, steps: int | np.ndarray) -> np.ndarray:
    return noise + np.broadcast_to(steps, noise.shape).astype(np.uint64) * STEP
