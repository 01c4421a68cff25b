"""Where actions are in parts, a rollout state is about one of them: the earlier parts are chosen already."""

from functools import lru_cache

import numpy as np

from distrcpi.models.model import Model
from distrcpi.models.parts import cut_back
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.random_actions import ExploringPolicy

_DEVIATIONS = 0.5
"""Random parts in an action. A part is judged by how the policy goes on after it, so it must learn that for any."""


def at_some_part(model: Model, policy: Policy, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each state at a random one of the parts that offer a choice."""
    parts = len(model.spaces.parts)
    rows, last_parts = _explorer(model, policy).complete(model.dynamics.to_rows(states), rng)

    def at(part: np.ndarray) -> np.ndarray:
        return model.dynamics.with_parts_of(cut_back(rows, last_parts, parts, part)[0], states)

    priority = rng.random((parts, len(rows)))
    for part in range(parts):
        priority[part] += model.allowed(at(np.full(len(rows), part))).sum(axis=1) > 1
    return at(priority.argmax(axis=0))


@lru_cache(maxsize=2)
def _explorer(model: Model, policy: Policy) -> CallablePolicy:
    return CallablePolicy(model, ExploringPolicy(policy, _DEVIATIONS))
