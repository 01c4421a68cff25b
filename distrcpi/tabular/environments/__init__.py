"""The table `P` of a Gymnasium environment.

`P[state][action]` lists outcomes as (probability, next_state, reward, terminated). It is trusted if `reset` and `step`
are Gymnasium's own (see `overrides`), and else compared with what they do (see `trial`).
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from distrcpi.core.errors import InputError, blame
from distrcpi.tabular.environments.overrides import classes_defining, is_stock
from distrcpi.tabular.environments.trial import check_steps, checked_start
from distrcpi.tabular.transitions import Transitions

if TYPE_CHECKING:
    import gymnasium


def has_table(env: gymnasium.Env) -> bool:
    """Taxi's table leaves out its fickle passenger."""
    return hasattr(env.unwrapped, "P") and not getattr(env.unwrapped, "fickle_passenger", False)


def read_environment(env: gymnasium.Env) -> tuple[Transitions, ArrayLike | None]:
    """The transitions, and the start state or distribution if it is known."""
    inner = env.unwrapped
    if not has_table(env):
        raise InputError(f"{inner} has no table P of all its transitions, so it cannot be solved exactly.")
    transitions = _transitions_of(inner)
    start = getattr(inner, "initial_state_distrib", None)
    if is_stock(env) or not classes_defining(inner, "step"):
        return transitions, start
    with blame(f"Comparing a copy of {type(inner).__name__} with its table P"):
        env_copy = copy.deepcopy(env)
        start = checked_start(env_copy, start)
        check_steps(env_copy, transitions)
    return transitions, start


def _transitions_of(inner: gymnasium.Env) -> Transitions:
    name = type(inner).__name__
    with blame(f"Reading {name}.P, which must list (probability, next_state, reward, terminated),"):
        rows = list(_rows(inner.P))
    n_states = len(inner.P)
    misnumbered = InputError(f"{name}.P must number its states from 0 to {n_states - 1}, and its actions from 0.")
    if not rows:
        raise misnumbered
    state, action, next_state, probability, reward, terminated = map(np.array, zip(*rows, strict=True))
    if next_state.min() < 0 or next_state.max() >= n_states or action.min() < 0:
        raise misnumbered
    n_actions = action.max() + 1
    return Transitions(state, action, next_state, probability, reward, range(n_states), range(n_actions), terminated)


def _rows(P: Mapping | Sequence) -> Iterator[tuple[int, int, int, float, float, bool]]:
    for state in range(len(P)):
        by_action = P[state].items() if isinstance(P[state], Mapping) else enumerate(P[state])
        for action, outcomes in by_action:
            for probability, next_state, reward, terminated in outcomes:
                yield state, int(action), int(next_state), float(probability), float(reward), bool(terminated)
