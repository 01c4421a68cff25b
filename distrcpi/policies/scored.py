"""Rules that score actions from features, and take the best one allowed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind, chain
from distrcpi.compiler.columns import scratch, take
from distrcpi.compiler.simd import VECTOR_WIDTH, aligned, if_greater, load, splat, store
from distrcpi.core.errors import InputError
from distrcpi.models.calls import fail
from distrcpi.models.lanes import WIDTH, Lanes
from distrcpi.models.model import Model
from distrcpi.policies import cache
from distrcpi.policies.rules import Choosing, Rule


class Scorer(ABC):
    """A fitted model. One that is a dataclass of arrays is stored as such."""

    width = WIDTH

    @abstractmethod
    def bind(self, features: np.ndarray, scores: np.ndarray) -> Routine:
        """The routine that fills float32 `scores` (classes, lanes) from `features` (features, lanes)."""


@dataclass(frozen=True, eq=False)
class Indifferent(Scorer):
    """Leaves all scores at 0."""

    def bind(self, features: np.ndarray, scores: np.ndarray) -> Routine:
        return bind(self)

    def run(self, n: int) -> int:
        return n


def require_shapes(features: np.ndarray, n_features: int, scores: np.ndarray, n_scores: int) -> None:
    """Kernels check no bounds, so a damaged policy must be refused before they run."""
    if len(features) != n_features or len(scores) != n_scores:
        raise InputError(
            f"The policy maps {n_features} features to {n_scores} scores, which does not fit the simulator."
        )


@dataclass(frozen=True, eq=False)
class ScoredRule(Rule):
    scorer: Scorer
    classes: np.ndarray
    """The action of each score. If none of them is allowed, the rule takes the first action that is."""
    n_features: int

    @staticmethod
    def constant(action: int, n_features: int) -> "ScoredRule":
        return ScoredRule(Indifferent(), np.array([action], np.int64), n_features)

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.scorer.width

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        if self.n_features != model.n_features:
            raise InputError(f"The policy takes {self.n_features} features, but {model.name} has {model.n_features}.")
        if not 0 <= self.classes.min() <= self.classes.max() < model.n_actions:
            raise InputError(f"The policy has actions outside {model.name}'s 0 to {model.n_actions - 1}.")
        if lanes.repeating and lanes.size <= cache.MAX_SIZE:
            return cache.cached(lambda unseen: self._decide(model, unseen), lanes)
        return self._decide(model, lanes)

    def _decide(self, model: Model, lanes: Lanes) -> Routine:
        routines, features = model.observer(lanes)
        scores = aligned(len(self.classes), lanes.width)
        routines += [self.scorer.bind(features, scores), bind(_Choose(scores, self.classes, lanes.action))]
        if model.masked:
            routines.append(model.bind(_Enforce(model, scores, self.classes, lanes)))
        return chain(*routines)


class _Choose:
    def __init__(self, scores: np.ndarray, classes: np.ndarray, action: np.ndarray) -> None:
        self.scores, self.classes, self.action = scores, classes, action
        self.winner = np.zeros((1, len(action)), np.float32)

    def run(self, n: int) -> int:
        for column in range(0, n, VECTOR_WIDTH):
            best, winner = load(self.scores, 0, column), splat(0)
            for row in range(1, len(self.scores)):
                score = load(self.scores, row, column)
                winner = if_greater(score, best, row, winner)
                best = if_greater(score, best, score, best)
            store(self.winner, 0, column, winner)
        for i in range(n):
            self.action[i] = self.classes[np.uint32(self.winner[0, i])]
        return n


class _Enforce(Choosing):
    """Asks the mask about the winner alone, and about the others only if that is refused."""

    def __init__(self, model: Model, scores: np.ndarray, classes: np.ndarray, lanes: Lanes) -> None:
        super().__init__(model, lanes)
        self.scores, self.classes = scores, classes

    def lane(self, i: int) -> None:
        lanes = self.lanes
        state = take(lanes.states, i, scratch(lanes.states, lanes.size))
        if not self.mask.allowed(state, int(lanes.action[i])):
            lanes.action[i] = self.best_allowed(state, i)

    def best_allowed(self, state: np.ndarray, lane: int) -> int:
        best = -1
        for row in range(len(self.classes)):
            better = best < 0 or self.scores[row, lane] > self.scores[best, lane]
            if better and self.mask.allowed(state, int(self.classes[row])):
                best = row
        if best >= 0:
            return self.classes[best]
        for action in range(self.n_actions):
            if self.mask.allowed(state, action):
                return action
        fail("No action is allowed in state {}.", state)
        return -1
