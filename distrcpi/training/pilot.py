"""Sizes that the user left open, worked out from the problem and never from the clock.

An iteration is given a number of simulator steps, according to whether the model compiles. That and
the current policy's episode length give the budget, which doubles each time an iteration stalls.
"""

import math
from typing import NamedTuple

import numpy as np

from distrcpi.model import Model
from distrcpi.policies.rules import Rule
from distrcpi.randomness import generator
from distrcpi.rollouts.blocks import Blocks, Recipe
from distrcpi.training.dispatch import Dispatcher

_SHORTEST = 10


class Scale(NamedTuple):
    steps: float
    """Of an iteration's rollouts, before any doubling."""
    states: int
    probe_states: int
    probe_replicates: int


def scale_of(model: Model) -> Scale:
    if not model.compiles:
        return Scale(3e4, 200, 16, 8)
    # Integer states repeat, so their rollouts merge and their decisions are cached.
    return Scale(4e7, 2000, 128, 32) if model.dtype.kind == "i" else Scale(4e6, 1000, 128, 32)


def longest_horizon(model: Model, forgotten: float = 0.01) -> int:
    """The steps after which the discount has fallen to `forgotten`."""
    if model.discount == 1:
        return model.max_steps
    if model.discount == 0:
        return 1
    steps = math.ceil(math.log(forgotten) / math.log(model.discount))
    return min(max(steps, 2 * _SHORTEST), max(10 * model.max_steps, 1000))


def episodes_for(steps: float, length: float) -> int:
    return int(np.clip(steps / length, 20, 20_000))


def default_episodes(model: Model) -> int:
    return max(episodes_for(scale_of(model).steps / 2, model.max_steps), 100)


def default_budget(steps: float, pairs: int, length: float) -> float:
    return float(np.clip(round(steps / (pairs * length)), 2, 20_000))


def sufficient_horizon(work: Dispatcher, rule: Rule, recipe: Recipe, states: np.ndarray) -> int:
    """For a task that never ends: twice the horizon beyond which the first action has no measurable effect.

    It compares two actions in a few states, at horizons that double from half of the recipe's.
    """
    model, scale, longest = work.model, scale_of(work.model), longest_horizon(work.model)
    rng = generator(recipe.seed, "probe", recipe.iteration)
    states = states[rng.permutation(len(states))[: scale.probe_states]]
    allowed = model.allowed(states)
    state = np.flatnonzero(allowed.sum(axis=1) > 1).repeat(2)
    if not len(state):
        return min(max(recipe.horizon, 2 * _SHORTEST), longest)
    action = np.argsort(-rng.random(allowed.shape) * allowed, axis=1)[state[::2], :2].ravel()
    blocks = Blocks(state, action, np.zeros_like(state), np.full_like(state, scale.probe_replicates))

    def differences(horizon: int) -> np.ndarray:
        probe = recipe._replace(horizon=horizon, paired=True, iteration=-1 - recipe.iteration)
        returns = np.concatenate(list(work.blocks(rule, probe, states, blocks, each=True)))[:, 0]
        return np.diff(returns.reshape(-1, 2, scale.probe_replicates), axis=1)[:, 0]

    horizon = max(recipe.horizon // 2, _SHORTEST)
    short = differences(horizon)
    while (horizon := 2 * horizon) < longest:
        long = differences(horizon)
        (signal, doubt), (change, noise) = _systematic(long), _systematic(long - short)
        if signal > 2 * doubt and change <= max(1e-4 * signal, 2 * noise):
            break
        short = long
    return min(horizon, longest)


def _systematic(samples: np.ndarray) -> tuple[float, float]:
    """An unbiased estimate of the mean square of the rows' expectations, and its standard error."""
    squares = samples.mean(axis=1) ** 2 - samples.var(axis=1, ddof=1) / samples.shape[1]
    return float(squares.mean()), float(squares.std() / math.sqrt(len(squares)))
