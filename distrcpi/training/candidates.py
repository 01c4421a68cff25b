"""With many actions, each state tries a few: the current one, some like it, some used elsewhere, some at random."""

import numpy as np

from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.random_actions import RandomPolicy

MANY_ACTIONS, CANDIDATES = 256, 32


def has_many_actions(model: Model) -> bool:
    return model.spaces.n_actions > MANY_ACTIONS


def columns_of(model: Model) -> int:
    """How many actions a state tries in training."""
    return CANDIDATES if has_many_actions(model) else model.spaces.n_actions


def choices(
    model: Model, rule: Policy, states: np.ndarray, rng: np.random.Generator, *, subset: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The action of each column, in one row for all states unless `subset`; and which are to be tried."""
    return (
        _candidates(model, rule, states, rng)
        if subset
        else (np.arange(model.spaces.n_actions)[None], model.allowed(states))
    )


def _candidates(
    model: Model, rule: Policy, states: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(states, CANDIDATES) actions in rising order, and which of them are distinct and allowed."""
    rows, n = model.dynamics.to_rows(states), len(states)
    current, anything = CallablePolicy(model, rule).decide(rows), CallablePolicy(model, RandomPolicy(), rng)
    sources = [_similar(model, current, rng) for _ in range(4)] + [rng.choice(current, (n, CANDIDATES // 2))]
    proposals = rng.permuted(np.concatenate(sources, axis=1), axis=1)
    ends = np.broadcast_to([0, model.spaces.n_actions - 1], (n, 2))
    proposals = np.column_stack([current, ends, *(anything.decide(rows) for _ in range(5)), proposals])
    usable = model.allowed(states, proposals) & _first_occurrences(proposals)
    chosen = np.argsort(~usable, axis=1, kind="stable")[:, :CANDIDATES]
    actions, usable = (np.take_along_axis(table, chosen, axis=1) for table in (proposals, usable))
    order = np.argsort(actions, axis=1, kind="stable")
    return np.take_along_axis(actions, order, axis=1), np.take_along_axis(usable, order, axis=1)


def _similar(model: Model, current: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Actions near the current ones at every scale, in one feature or a few. Without features, in number."""
    from scipy.spatial import KDTree

    features = np.arange(model.spaces.n_actions)[:, None] if model.action_features is None else model.action_features
    points = (features - features.min(axis=0)) / np.maximum(np.ptp(features, axis=0), 1e-300)
    shape = len(current), CANDIDATES // 2, points.shape[1]
    finest = 1 / max(len(np.unique(column)) for column in points.T)
    moves = rng.choice([-1, 1], shape) * finest ** rng.random(shape)
    lots = rng.random(shape)
    moves *= (lots == lots.max(axis=2, keepdims=True)) | (rng.random(shape) < 0.25)
    return KDTree(points).query(np.clip(points[current, None] + moves, 0, 1))[1]


def _first_occurrences(table: np.ndarray) -> np.ndarray:
    order = np.argsort(table, axis=1, kind="stable")
    first = np.empty(table.shape, bool)
    np.put_along_axis(first, order, np.diff(np.take_along_axis(table, order, axis=1), prepend=-1) != 0, axis=1)
    return first
