"""Where rollout states come from."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from distrcpi.core.arguments import as_seed, as_state_count
from distrcpi.core.keys import key_of, keys_of_rows
from distrcpi.core.simulator import defines
from distrcpi.evaluation.evaluate import evaluator_for
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.base import Policy
from distrcpi.rollouts.episodes import Episodes, Span
from distrcpi.rollouts.visits import visit

_STEPS_BETWEEN_VISITS = 8
_FEWEST_EPISODES = 32
_MOST_VISITS = 32  # in one episode
_MEASURED_EPISODES = 8

StateSampler = Callable[[Dispatcher, Policy, int, int, float | None], np.ndarray]
"""`visited_states` or `sampled_states`."""


def visited_states(dispatcher: Dispatcher, policy: Policy, n: int, key: int, length: float | None = None) -> np.ndarray:
    """n states from the policy's episodes. `length` is their mean length, if it is known."""
    objective = dispatcher.model.objective
    if not length:
        length = float(evaluator_for(dispatcher, key).play(policy, _MEASURED_EPISODES)["steps"].mean())
    each = int(np.clip(min(length / _STEPS_BETWEEN_VISITS, n / _FEWEST_EPISODES), 1, _MOST_VISITS))
    episodes = Episodes(key, 0, math.ceil(n / each), Span(objective.warm_up, objective.max_steps))
    return dispatcher.episodes(partial(visit, each=each), policy, episodes)[:n]


def sampled_states(dispatcher: Dispatcher, policy: Policy, n: int, key: int, length: float | None = None) -> np.ndarray:
    """n states from the simulator's `sample_state`. Without one they are visited, since start states are too alike."""
    if defines(dispatcher.model.simulator, "sample_state"):
        return dispatcher.model.dynamics.sampled_states(key, 0, n)
    return visited_states(dispatcher, policy, n, key, length)


def states_for_seed(sampler: StateSampler, dispatcher: Dispatcher, policy: Policy, n: int, seed: int) -> np.ndarray:
    """The ones that `sample_states` gives."""
    return sampler(dispatcher, policy, as_state_count(n), key_of(as_seed(seed), "sample"), None)


def copies_of(states: np.ndarray) -> np.ndarray:
    """How often each occurs among them, if they are integer states."""
    if states.dtype.kind != "i":
        return np.ones(len(states))
    _, which, count = np.unique(keys_of_rows(states), return_inverse=True, return_counts=True)
    return count[which]


def distinct(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Repeated integer states merged, and how often each occurred."""
    if states.dtype.kind != "i":
        return states, np.ones(len(states))
    ordered = states[np.lexsort(states.T[::-1])]  # several times quicker than np.unique by rows
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    firsts = np.flatnonzero(is_new)
    return ordered[firsts], np.diff(firsts, append=len(states)).astype(float)
