"""The actions that each state tries. Allocators number a state's actions by their place among these."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from distrcpi.compiler import kernel
from distrcpi.models.model import Model
from distrcpi.models.spaces import MANY_ACTIONS
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import CallablePolicy, actions_in
from distrcpi.policies.greedy import GreedyPolicy, outputs_in
from distrcpi.policies.random_actions import RandomPolicy
from distrcpi.policies.scoring import ScoringPolicy, best_actions_in

_SCORED = 8
_FEW = 32
_STRIDES = 16
_RANDOM = 5  # among the few
_ROUNDS_OF_SIMILAR = 4


class Candidates(NamedTuple):
    actions: np.ndarray
    """(states, candidates) action numbers."""
    allowed: np.ndarray
    """Which of them are to be tried."""


class CandidateChooser(Protocol):
    @property
    def per_state(self) -> int: ...

    def choose(self, policy: Policy, states: np.ndarray, rng: np.random.Generator) -> Candidates: ...

    def count_pairs(self, states: np.ndarray) -> int:
        """About how many state-action pairs will be tried."""


def training_candidates(model: Model) -> CandidateChooser:
    if model.spaces.n_pair_features:
        return BestScored(model, _SCORED)
    return FewActions(model) if model.spaces.n_actions > MANY_ACTIONS else AllActions(model)


@dataclass(frozen=True)
class AllActions:
    model: Model

    @property
    def per_state(self) -> int:
        return self.model.spaces.n_actions

    def choose(self, policy: Policy, states: np.ndarray, rng: np.random.Generator) -> Candidates:
        allowed = self.model.allowed(states)
        return Candidates(np.broadcast_to(np.arange(self.per_state), allowed.shape), allowed)

    def count_pairs(self, states: np.ndarray) -> int:
        return int(self.model.allowed(states).sum())


@dataclass(frozen=True)
class LikelyActions:
    """The policy's action, then those that it rates next highest, and last one of the rest at random.

    A policy that has no output for each action rates the others at random.
    """

    model: Model
    most: int

    @property
    def per_state(self) -> int:
        return min(self.most, self.model.spaces.n_actions)

    def choose(self, policy: Policy, states: np.ndarray, rng: np.random.Generator) -> Candidates:
        allowed = self.model.allowed(states)
        shape = len(states), self.per_state
        candidates = Candidates(np.zeros(shape, np.int64), np.zeros(shape, bool))
        ratings = self._ratings(policy, states, rng)
        _take_likely(ratings, allowed, rng.random(len(states)), self._strides(states, rng), candidates)
        return candidates

    def _strides(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The least distance between a state's likely actions. For a quantity, neighbours would tell little."""
        spaces = self.model.spaces
        if not spaces.quantities:
            return np.ones(len(states), np.int64)
        part = states[:, -1].astype(np.int64) if spaces.parts else 0
        levels = np.array(spaces.parts or [spaces.n_actions]) * spaces.quantities
        return (np.maximum(levels[part] / _STRIDES, 1) ** rng.random(len(states))).astype(np.int64)

    def count_pairs(self, states: np.ndarray) -> int:
        return int(self.model.allowed(states).sum(axis=1).clip(max=self.most).sum())

    def _ratings(self, policy: Policy, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        every_action = np.arange(self.model.spaces.n_actions)
        if isinstance(policy, GreedyPolicy) and np.array_equal(policy.actions, every_action):
            return outputs_in(self.model, policy, states)
        ratings = rng.random((len(states), len(every_action)), np.float32)
        if policy.deterministic:
            ratings[np.arange(len(states)), actions_in(self.model, policy, states)] = 2
        return ratings


@dataclass(frozen=True)
class BestScored:
    """For a model with `pair_features`: the policy's action, those that it scores next highest, and one at random.

    It never holds all the actions of many states at once. Any other policy has random ones after its own.
    """

    model: Model
    per_state: int

    def choose(self, policy: Policy, states: np.ndarray, rng: np.random.Generator) -> Candidates:
        if isinstance(policy, ScoringPolicy):
            best = best_actions_in(self.model, policy, states, self.per_state)
        else:
            best = self._at_random(states, 3 * self.per_state, rng)
            if policy.deterministic:
                best[:, 0] = actions_in(self.model, policy, states)
        proposals = np.insert(best, [self.per_state - 1], self._at_random(states, 1, rng), axis=1)
        return _first_distinct(proposals, proposals >= 0, self.per_state)

    def count_pairs(self, states: np.ndarray) -> int:
        return len(states) * min(self.per_state, self.model.spaces.n_actions)

    def _at_random(self, states: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        _, actions = _random_policy(self.model).complete(states.repeat(count, axis=0), rng)
        return actions.reshape(len(states), count)


@lru_cache(maxsize=2)
def _random_policy(model: Model) -> CallablePolicy:
    return CallablePolicy(model, RandomPolicy())


@kernel
def _take_likely(
    ratings: np.ndarray, allowed: np.ndarray, chance: np.ndarray, strides: np.ndarray, candidates: Candidates
) -> None:
    """It uses up `allowed`."""
    places = candidates.actions.shape[1]
    for s in range(len(ratings)):
        left = 0
        for a in range(ratings.shape[1]):
            left += allowed[s, a]
        for place in range(places):
            if left == 0:
                break
            is_last = place == places - 1
            to_pass = int(chance[s] * left)
            chosen = -1
            for a in range(ratings.shape[1]):
                if allowed[s, a]:
                    if to_pass == 0 if is_last else chosen < 0 or ratings[s, a] > ratings[s, chosen]:
                        chosen = a
                    to_pass -= 1
            for a in range(max(chosen - strides[s] + 1, 0), min(chosen + strides[s], ratings.shape[1])):
                left -= allowed[s, a]
                allowed[s, a] = False
            candidates.actions[s, place] = chosen
            candidates.allowed[s, place] = True


@dataclass(frozen=True)
class FewActions:
    """The current action, the first and the last, some at random, some like the current, and some used elsewhere."""

    model: Model

    per_state = _FEW

    def choose(self, policy: Policy, states: np.ndarray, rng: np.random.Generator) -> Candidates:
        proposals = self._proposals(policy, states, rng)
        chosen = _first_distinct(proposals, self.model.allowed(states, proposals), _FEW)
        return _reordered(chosen, np.argsort(chosen.actions, axis=1, kind="stable"))

    def count_pairs(self, states: np.ndarray) -> int:
        return len(states) * _FEW

    def _proposals(self, policy: Policy, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """More than are needed, the most wanted first."""
        model = self.model
        rows = model.dynamics.to_rows(states)
        current = CallablePolicy(model, policy).decide(rows)
        similar = [_similar(model, current, rng) for _ in range(_ROUNDS_OF_SIMILAR)]
        used_elsewhere = rng.choice(current, (len(states), _FEW // 2))
        others = rng.permuted(np.concatenate([*similar, used_elsewhere], axis=1), axis=1)
        ends = np.broadcast_to([0, model.spaces.n_actions - 1], (len(states), 2))
        random_policy = CallablePolicy(model, RandomPolicy(), rng)
        at_random = [random_policy.decide(rows) for _ in range(_RANDOM)]
        return np.column_stack([current, ends, *at_random, others])


def _first_distinct(proposals: np.ndarray, allowed: np.ndarray, count: int) -> Candidates:
    usable = allowed & _first_occurrences(proposals)
    usable_first = np.argsort(~usable, axis=1, kind="stable")[:, :count]
    return _reordered(Candidates(proposals.clip(min=0), usable), usable_first)


def _reordered(candidates: Candidates, order: np.ndarray) -> Candidates:
    return Candidates(*(np.take_along_axis(values, order, axis=1) for values in candidates))


def _similar(model: Model, current: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Actions near the current ones at every scale, in one feature or a few. Without features, in number."""
    from scipy.spatial import KDTree

    features = np.arange(model.spaces.n_actions)[:, None] if model.action_features is None else model.action_features
    points = (features - features.min(axis=0)) / np.maximum(np.ptp(features, axis=0), 1e-300)
    shape = len(current), _FEW // 2, points.shape[1]
    finest = 1 / max(len(np.unique(values)) for values in points.T)
    moves = rng.choice([-1, 1], shape) * finest ** rng.random(shape)
    draws = rng.random(shape)
    is_sure_to_move = draws == draws.max(axis=2, keepdims=True)
    moves *= is_sure_to_move | (rng.random(shape) < 0.25)
    _, nearest = KDTree(points).query(np.clip(points[current, None] + moves, 0, 1))
    return nearest


def _first_occurrences(table: np.ndarray) -> np.ndarray:
    order = np.argsort(table, axis=1, kind="stable")
    is_new = np.diff(np.take_along_axis(table, order, axis=1), prepend=-1) != 0
    first = np.empty(table.shape, bool)
    np.put_along_axis(first, order, is_new, axis=1)
    return first
