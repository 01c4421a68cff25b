"""The policy that takes the allowed action with the largest output of a predictor."""

from dataclasses import dataclass
from functools import lru_cache, partial
from operator import attrgetter

import numpy as np

from distrcpi.compiler import Routine, bind, in_sequence
from distrcpi.compiler.columns import scratch, take
from distrcpi.compiler.simd import VECTOR_WIDTH, aligned, if_greater, load, splat, store
from distrcpi.core.errors import InputError
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.policies import cache
from distrcpi.policies.base import Choosing, Policy
from distrcpi.policies.forced import unless_forced
from distrcpi.policies.predictors.base import Indifferent, Predictor
from distrcpi.policies.predictors.network import PairNetwork


@dataclass(frozen=True, eq=False)
class GreedyPolicy(Policy):
    predictor: Predictor
    actions: np.ndarray
    """The action of each output. If none of them is allowed, the policy takes the first action that is."""
    n_features: int

    @staticmethod
    def constant(action: int, n_features: int) -> GreedyPolicy:
        return GreedyPolicy(Indifferent(), np.array([action], np.int64), n_features)

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.predictor.width

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        spaces = model.spaces
        if self.n_features != spaces.n_features:
            raise InputError(f"The policy takes {self.n_features} features, but {model.name} has {spaces.n_features}.")
        if not 0 <= self.actions.min() <= self.actions.max() < spaces.n_actions:
            raise InputError(f"The policy has actions outside {model.name}'s 0 to {spaces.n_actions - 1}.")
        decide = partial(self._decide, model)
        if spaces.parts and spaces.masked and model.compiles:
            decide = partial(unless_forced, model, decide)
        if lanes.repeating and cache.can_hold(spaces):
            return cache.cached(decide, lanes, attrgetter("action"), self.predictor.reloads)
        return decide(lanes)

    def among(self, actions: np.ndarray) -> Policy:
        if not isinstance(self.predictor, PairNetwork):
            return self
        return GreedyPolicy(self.predictor.network.with_outputs(actions), actions, self.n_features)

    def _decide(self, model: Model, lanes: Lanes) -> Routine:
        outputs = aligned(len(self.actions), lanes.width)
        routines = [
            self.predictor.bind_to_lanes(model, lanes, outputs),
            bind(_TakeLargest(outputs, self.actions, lanes.action)),
        ]
        if model.spaces.masked:
            routines.append(model.dynamics.bind(_KeepToMask(model, outputs, self.actions, lanes)))
        return in_sequence(*routines)


def outputs_in(model: Model, policy: GreedyPolicy, states: np.ndarray) -> np.ndarray:
    """The (states, outputs) of its predictor."""
    lanes, routine, latest = _predicting(model, policy.predictor, len(policy.actions))
    outputs = np.empty((len(states), len(latest)), np.float32)
    for part, n in lanes.chunks(model.dynamics.to_rows(states)):
        routine.run(n)
        outputs[part] = latest[:, :n].T
    return outputs


@lru_cache(maxsize=2)
def _predicting(model: Model, predictor: Predictor, n_outputs: int) -> tuple[Lanes, Routine, np.ndarray]:
    lanes = model.spaces.lanes(predictor.width)
    outputs = aligned(n_outputs, lanes.width)
    return lanes, predictor.bind_to_lanes(model, lanes, outputs), outputs


class _TakeLargest:
    def __init__(self, outputs: np.ndarray, actions: np.ndarray, chosen: np.ndarray) -> None:
        self.outputs = outputs
        self.actions = actions
        self.chosen = chosen
        self.winner = np.zeros((1, len(chosen)), np.float32)

    def run(self, n: int) -> int:
        for lane in range(0, n, VECTOR_WIDTH):
            largest = load(self.outputs, 0, lane)
            winner = splat(0)
            for k in range(1, len(self.outputs)):
                output = load(self.outputs, k, lane)
                winner = if_greater(output, largest, k, winner)
                largest = if_greater(output, largest, output, largest)
            store(self.winner, 0, lane, winner)
        for i in range(n):
            self.chosen[i] = self.actions[np.uint32(self.winner[0, i])]
        return n


class _KeepToMask(Choosing):
    """Asks the mask about the winner alone, and about the others only if that is refused."""

    def __init__(self, model: Model, outputs: np.ndarray, actions: np.ndarray, lanes: Lanes) -> None:
        super().__init__(model, lanes)
        self.outputs = outputs
        self.actions = actions

    def lane(self, i: int) -> None:
        lanes = self.lanes
        state = take(lanes.states, i, scratch(lanes.states, lanes.state_size))
        if not self.mask.allowed(state, int(lanes.action[i])):
            lanes.action[i] = self.best_allowed(state, i)

    def best_allowed(self, state: np.ndarray, lane: int) -> int:
        best = -1
        for k in range(len(self.actions)):
            is_better = best < 0 or self.outputs[k, lane] > self.outputs[best, lane]
            if is_better and self.mask.allowed(state, int(self.actions[k])):
                best = k
        return self.actions[best] if best >= 0 else self.first_allowed(state, lane)
