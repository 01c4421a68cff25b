"""Sizes that the user left open, worked out from the problem and never from the clock.

An iteration is given a number of simulator steps, according to whether the model compiles. That and
the current policy's episode length give the budget, which doubles each time an iteration stalls.
"""

import math
from typing import NamedTuple

import numpy as np

from distrcpi.core.keys import generator
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.rollouts.blocks import Blocks, Recipe
from distrcpi.training.arena import Count
from distrcpi.training.candidates import choices, columns_of, has_many_actions
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.lengths import discount_horizon, step_weight

_SHORTEST = 10


class Scale(NamedTuple):
    steps: float
    """Of an iteration's rollouts, before any doubling."""
    states: int
    probe_states: int
    probe_replicates: int


def scale_of(model: Model) -> Scale:
    if not model.dynamics.compiles:
        return Scale(4e4, 1000, 16, 8)
    # Integer states repeat, so their rollouts merge and their decisions are cached.
    return Scale(4e7, 2000, 128, 32) if model.spaces.integer_states else Scale(4e6, 1000, 128, 32)


def longest_horizon(model: Model, forgotten: float = 0.01) -> int:
    """The steps after which the discount has fallen to `forgotten`, within limits."""
    if model.objective.discount in (0, 1):
        return model.objective.max_steps if model.objective.discount else 1
    return int(
        np.clip(
            discount_horizon(model.objective.discount, forgotten),
            2 * _SHORTEST,
            max(10 * model.objective.max_steps, 1000),
        )
    )


def episodic_horizon(model: Model, stalls: int) -> int:
    """Where steps are dear, rollouts look 1/(1 − γ) ahead at first, and twice as far after each stall."""
    return longest_horizon(model, 0.01 if model.dynamics.compiles else max(0.37**2**stalls, 0.01))


def episodes_for(model: Model, share: float, least: int = 20) -> Count:
    """As many as this share of an iteration's steps pays for."""
    weight = step_weight(model) if model.dynamics.compiles else 1.0
    return Count(least, 20_000, share * scale_of(model).steps / weight)


def default_episodes(model: Model) -> Count:
    return episodes_for(model, 1 / 2, least=100)


def default_states(model: Model, steps: float, length: float) -> int:
    """Where steps are dear, they do most good as single rollouts in many states."""
    most, each = scale_of(model).states, columns_of(model) * min(length, episodic_horizon(model, 0))
    return most if model.dynamics.compiles else int(np.clip(steps / each, 100, most))


def default_budget(model: Model, affordable: float) -> float:
    return float(np.clip(round(affordable), 2 if model.dynamics.compiles else 1, 20_000))


def sufficient_horizon(work: Dispatcher, rule: Policy, recipe: Recipe, states: np.ndarray) -> int:
    """For a task that never ends: the horizon whose last two doublings changed nothing that can be measured.

    It compares two actions in a few states, at horizons that double from a quarter of the recipe's.
    """
    model, scale, longest = work.model, scale_of(work.model), longest_horizon(work.model)
    rng = generator(recipe.seed, "probe", recipe.iteration)
    states = states[rng.permutation(len(states))[: scale.probe_states]]
    actions, allowed = choices(model, rule, states, rng, subset=has_many_actions(model))
    state = np.flatnonzero(allowed.sum(axis=1) > 1).repeat(2)
    if not len(state):
        return min(max(recipe.horizon, 4 * _SHORTEST), longest)
    column = np.argsort(-rng.random(allowed.shape) * allowed, axis=1)[state[::2], :2].ravel()
    action = np.broadcast_to(actions, allowed.shape)[state, column]
    blocks = Blocks(state, action, np.zeros_like(state), np.full_like(state, scale.probe_replicates))

    def differences(horizon: int) -> np.ndarray:
        probe = recipe._replace(horizon=horizon, paired=True, iteration=-1 - recipe.iteration)
        returns = np.concatenate(list(work.blocks(rule, probe, states, blocks, each=True)))[:, 0]
        return np.diff(returns.reshape(-1, 2, scale.probe_replicates), axis=1)[:, 0]

    horizon, quiet = max(recipe.horizon // 4, _SHORTEST), 0
    short = differences(horizon)
    while quiet < 2 and horizon < longest:
        long = differences(horizon := min(2 * horizon, longest))
        change, noise = _systematic(long - short)
        quiet = quiet + 1 if long.any() and change <= max(1e-4 * _systematic(long)[0], 3 * noise) else 0
        short = long
    return min(horizon, longest)


def _systematic(samples: np.ndarray) -> tuple[float, float]:
    """An unbiased estimate of the mean square of the rows' expectations, and its standard error."""
    squares = samples.mean(axis=1) ** 2 - samples.var(axis=1, ddof=1) / samples.shape[1]
    return float(squares.mean()), float(squares.std() / math.sqrt(len(squares)))
