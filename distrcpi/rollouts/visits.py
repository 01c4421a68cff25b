"""States that a policy visits."""

import numpy as np

from distrcpi.core.keys import keys_after
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.rollouts.engine import Rollouts, engine_for
from distrcpi.rollouts.episodes import Episodes


def visit(model: Model, policy: Policy, episodes: Episodes, *, each: int) -> np.ndarray:
    """The states at `each` random times of every episode, episode by episode.

    A first pass finds each episode's length, and a second replays it in legs that end at the chosen times.
    """
    engine = engine_for(model, policy)
    whole = episodes.rollouts(model, episodes.span.warm_up + episodes.span.steps)
    times = _times(episodes, each, engine.run(whole).steps, model.objective.step_discount)
    states = whole.states
    now = np.zeros(episodes.size, np.int64)
    visited = []
    for until in times.T:
        moving = np.flatnonzero(until > now)
        leg = Rollouts(states, moving, keys_after(whole.key, now)[moving], (until - now)[moving], 1.0)
        states = states.copy()
        states[moving] = engine.run(leg, keep_states=True).states
        visited.append(states)
        now = until
    return np.stack(visited, axis=1).reshape(-1, *states.shape[1:])


def _times(episodes: Episodes, each: int, lengths: np.ndarray, discount: float) -> np.ndarray:
    """Every other one is drawn in proportion to its discount, as early states weigh more in the objective."""
    u = episodes.uniforms("times", each)
    length = lengths[:, None]
    times = u * length
    if 0 < discount < 1:
        is_odd = (episodes.numbers[:, None] * each + np.arange(each)) % 2
        discounted = np.log1p(-u * (1 - discount**length)) / np.log(discount)
        times = np.where(is_odd, discounted, times)
    return np.sort(np.minimum(times.astype(np.int64), length - 1), axis=1)
