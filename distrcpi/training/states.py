"""Where rollout states come from."""

import numpy as np

from distrcpi.core.simulator import defines
from distrcpi.policies.base import Policy
from distrcpi.policies.random_actions import ExploringPolicy
from distrcpi.rollouts.episodes import Episodes, Span, visit
from distrcpi.training.arena import Arena
from distrcpi.training.dispatch import Dispatcher

_EXPLORATION = {False: 0.2, True: 0.5}


def rollout_states(
    work: Dispatcher, rule: Policy, n: int, key: int, length: float | None, *, spread: bool
) -> np.ndarray:
    """From `sample_state` if `spread` and there is one. Else the rule's visits, one for every eight steps or so.

    `length` is that of the rule's episodes, if it is known.
    """
    if spread and defines(work.model.simulator, "sample_state"):
        return work.model.dynamics.sampled_states(key, 0, n)
    length = length or float(Arena(work, key).play(rule, 8)["steps"].mean())
    visits = int(np.clip(min(length / 8, n / 32), 1, 32))
    span = Span(work.model.objective.warm_up, work.model.objective.max_steps)
    return work.episodes(visit, rule, Episodes(key, 0, -(-n // visits), work.model.objective.discount, span, visits))[
        :n
    ]


def exploring(rule: Policy, episodes_end: bool) -> Policy:
    """With some actions at random. More where episodes end, since a good policy keeps away from what it must learn."""
    return ExploringPolicy(rule, _EXPLORATION[episodes_end]) if rule.deterministic else rule


def distinct(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Repeated integer states merged, and how often each occurred."""
    if states.dtype.kind != "i":
        return states, np.ones(len(states))
    ordered = states[np.lexsort(states.T[::-1])]  # several times quicker than np.unique by rows
    firsts = np.flatnonzero(np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1)))
    return ordered[firsts], np.diff(firsts, append=len(states)).astype(float)
