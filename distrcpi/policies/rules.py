"""The contract of a decision rule, and the rules that need no fitting."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from distrcpi.compiler import Routine, chain
from distrcpi.compiler.columns import scratch, take
from distrcpi.lanes import WIDTH, Lanes
from distrcpi.model import Model
from distrcpi.randomness import derive, stream


class Rule(ABC):
    """A policy apart from its simulator."""

    width = WIDTH
    """How many lanes it likes to decide at once."""
    deterministic = True

    @abstractmethod
    def bind(self, model: Model, lanes: Lanes) -> Routine:
        """The routine that fills in the lanes' actions."""


@dataclass(frozen=True, eq=False)
class RandomRule(Rule):
    """A uniformly random allowed action, or only with probability `chance`, and else that of `base`."""

    base: Rule | None = None
    chance: float = 1.0

    deterministic = False

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.base.width if self.base else WIDTH

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        explore = model.bind(_Explore(model.mask, model.n_actions, lanes, self.chance))
        return chain(self.base.bind(model, lanes), explore) if self.base else explore


@dataclass(frozen=True, eq=False)
class FunctionRule(Rule):
    """A function of one state; without one, the simulator's `baseline`."""

    function: Callable[[Any], int] | None = None

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        target = model.simulator.baseline if self.function is None else model.adapt(self.function)
        if not isinstance(target, FunctionType | MethodType) and isinstance(type(target).__call__, FunctionType):
            target = target.__call__  # type: ignore[operator]
        if isinstance(target, MethodType):  # its owner's attributes can then change without compiling anew
            return model.bind(_Ask(target.__func__, target.__self__, model, lanes))
        return model.bind(_Ask(lambda owner, state: target(state), None, model, lanes), plain=hasattr(target, "plain"))


class _Ask:
    def __init__(self, function: Any, owner: Any, model: Model, lanes: Lanes) -> None:
        self.function, self.owner, self.lanes = function, owner, lanes
        self.mask, self.n_actions = model.mask, model.n_actions

    def run(self, n: int) -> int:
        lanes, valid = self.lanes, True
        state = scratch(lanes.states, lanes.size)
        for i in range(n):
            answer = self.function(self.owner, take(lanes.states, i, state))
            action = lanes.action[i] = int(answer)
            valid &= action == answer and 0 <= action < self.n_actions and bool(self.mask.allowed(state, action))
        if not valid:
            raise ValueError("it chose an action that is not allowed")
        return n


class _Explore:
    def __init__(self, mask: Any, n_actions: int, lanes: Lanes, chance: float) -> None:
        self.mask, self.n_actions, self.lanes, self.chance = mask, n_actions, lanes, chance

    def run(self, n: int) -> int:
        lanes = self.lanes
        state = scratch(lanes.states, lanes.size)
        for i in range(n):
            rng = stream(derive(~lanes.noise[i], 0))  # apart from the simulator's draws
            if rng.random() < self.chance:
                lanes.action[i] = self.pick(take(lanes.states, i, state), rng)
        return n

    def pick(self, state: np.ndarray, rng: Any) -> int:
        for _ in range(8):
            action = int(rng.random() * self.n_actions)
            if self.mask.allowed(state, action):
                return action
        seen = 0
        for other in range(self.n_actions):
            if self.mask.allowed(state, other):
                seen += 1
                action = other if rng.random() * seen < 1 else action
        if seen == 0:
            raise ValueError("no action is allowed")
        return action
