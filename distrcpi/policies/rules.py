"""The contract of a decision rule, and the rules that need no fitting."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from distrcpi.compiler import Lanewise, Routine, chain
from distrcpi.compiler.columns import scratch, take
from distrcpi.core.errors import blame
from distrcpi.core.keys import derive
from distrcpi.core.rng import stream
from distrcpi.models.calls import fail
from distrcpi.models.lanes import WIDTH, Lanes
from distrcpi.models.model import Model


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
        explore = model.bind(_Explore(model, lanes, self.chance))
        return chain(self.base.bind(model, lanes), explore) if self.base else explore


@dataclass(frozen=True, eq=False)
class FunctionRule(Rule):
    """A function of one state; without one, the simulator's `baseline`."""

    function: Callable[[Any], int] | None = None

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        target = model.simulator.baseline if self.function is None else model.adapt(self.function)
        if not isinstance(target, FunctionType | MethodType) and isinstance(type(target).__call__, FunctionType):
            target = target.__call__  # type: ignore[operator]
        who = "The baseline" if self.function is None else "The policy"
        if isinstance(target, MethodType):  # its owner's attributes can then change without compiling anew
            return model.bind(_Ask(target.__func__, target.__self__, model, lanes, who))
        ask = _Ask(lambda owner, state: target(state), None, model, lanes, who)
        return model.bind(ask, plain=hasattr(target, "plain"))


class Choosing(Lanewise):
    """A routine that calls the user's code to fill in the lanes' actions."""

    def __init__(self, model: Model, lanes: Lanes, who: str = "The policy") -> None:
        super().__init__(lanes.width)
        self.who = who
        self.mask, self.n_actions, self.lanes = model.mask, model.n_actions, lanes

    def blame(self, i: int) -> AbstractContextManager:
        return blame(self.who, self.lanes.states[:, i])


class _Ask(Choosing):
    def __init__(self, function: Any, owner: Any, model: Model, lanes: Lanes, who: str) -> None:
        super().__init__(model, lanes, who)
        self.function, self.owner = function, owner

    def lane(self, i: int) -> None:
        lanes = self.lanes
        state = take(lanes.states, i, scratch(lanes.states, lanes.size))
        answer = self.function(self.owner, state)
        if not (0 <= answer < self.n_actions and answer == int(answer) and self.mask.allowed(state, int(answer))):
            fail("{} takes action {} in state {}, which is not allowed.", self.who, answer, state)
        lanes.action[i] = int(answer)


class _Explore(Choosing):
    def __init__(self, model: Model, lanes: Lanes, chance: float) -> None:
        super().__init__(model, lanes)
        self.chance = chance

    def lane(self, i: int) -> None:
        lanes = self.lanes
        rng = stream(derive(~lanes.noise[i], 0))  # apart from the simulator's draws
        if rng.random() < self.chance:
            lanes.action[i] = self.pick(take(lanes.states, i, scratch(lanes.states, lanes.size)), rng)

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
            fail("No action is allowed in state {}.", state)
        return action
