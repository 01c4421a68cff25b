"""Policies that call a function of the user's, one state at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from distrcpi.compiler import Routine, compiled_as
from distrcpi.compiler.columns import scratch, take
from distrcpi.models.calls import fail
from distrcpi.models.lanes import Lanes
from distrcpi.models.members import Members
from distrcpi.models.model import Model
from distrcpi.models.parts import shown
from distrcpi.policies.base import Choosing, Policy


@dataclass(frozen=True, eq=False)
class FunctionPolicy(Policy):
    function: Callable[[Any], Any]
    takes_mask: bool = False

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        function = model.codec.on_rows(self.function, self.takes_mask)
        if model.varied:
            function = _OnOwnState(function, model.simulator)
        call = _call(function, model, lanes, "The policy")
        return model.dynamics.bind(call) if model.codec.compiles_policies else Routine(call)


@dataclass(frozen=True, eq=False)
class BaselinePolicy(Policy):
    """The simulator's own `baseline`."""

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        return model.dynamics.bind(_call(model.simulator.baseline, model, lanes, "The baseline"))


class _OnOwnState:
    """In a family, a function gets the member's own state."""

    def __init__(self, function: Callable[[Any], Any], members: Members) -> None:
        self.function, self.owner = _unbound(function)
        self.members = members

    def __call__(self, state: np.ndarray) -> Any:
        return self.function(self.owner, self.members.own_state(state))


def _call(function: Callable[[Any], Any], model: Model, lanes: Lanes, who: str) -> Choosing:
    return (_CallInParts if lanes.parts else _Call)(function, model, lanes, who)


class _Call(Choosing):
    def __init__(self, function: Callable[[Any], Any], model: Model, lanes: Lanes, who: str) -> None:
        super().__init__(model, lanes, who)
        self.function, self.owner = _unbound(function)

    def lane(self, i: int) -> None:
        lanes = self.lanes
        state = take(lanes.states, i, scratch(lanes.states, lanes.state_size))
        answer = self.function(self.owner, state)
        if not (0 <= answer < self.n_actions and answer == int(answer) and self.mask.allowed(state, int(answer))):
            fail("{} takes action {} in state {}, which is not allowed.", self.who, answer, state)
        lanes.action[i] = int(answer)


class _CallInParts(_Call):
    """The function gives a whole action. It is kept for the later parts.

    Where a rollout has put other parts before, a later one may no longer fit. The nearest that does is then taken.
    """

    def __init__(self, function: Callable[[Any], Any], model: Model, lanes: Lanes, who: str) -> None:
        super().__init__(function, model, lanes, who)
        self.asked = np.zeros((lanes.width, lanes.state_size - lanes.parts), lanes.states.dtype)
        self.answer = np.full((lanes.width, lanes.parts), -1)

    def lane(self, i: int) -> None:
        lanes = self.lanes
        row = take(lanes.states, i, scratch(lanes.states, lanes.state_size))
        part = int(row[-1])
        if part == 0 or not self.remembers(row, i):
            self.ask(row[: -lanes.parts], i)
        value = int(self.answer[i, part])
        if not self.mask.allowed(row, value):
            if self.has_followed(row, i):
                fail("{} takes action {} in state {}, which is not allowed.", self.who, self.answer[i], self.asked[i])
            value = self.nearest_allowed(row, value)
        lanes.action[i] = value

    def remembers(self, row: np.ndarray, i: int) -> bool:
        same = self.answer[i, 0] >= 0
        for k in range(self.asked.shape[1]):
            same &= self.asked[i, k] == row[k]
        return same

    def ask(self, state: np.ndarray, i: int) -> None:
        self.answer[i, 0] = -1  # in case this fails
        for k in range(len(state)):
            self.asked[i, k] = state[k]
        answer = self.function(self.owner, state)
        if _length(answer) != self.lanes.parts:
            fail(
                "{} takes action {} in state {}, but an action has {} parts.", self.who, answer, state, self.lanes.parts
            )
        for k in range(self.lanes.parts - 1, -1, -1):
            if not (0 <= answer[k] < self.n_actions and answer[k] == int(answer[k])):
                fail("{} takes action {} in state {}, which is not allowed.", self.who, answer, state)
            self.answer[i, k] = int(answer[k])

    def has_followed(self, row: np.ndarray, i: int) -> bool:
        """Whether the parts so far are the function's own."""
        same = True
        for k in range(int(row[-1])):
            same &= row[k - self.lanes.parts] == self.answer[i, k]
        return same

    def nearest_allowed(self, row: np.ndarray, value: int) -> int:
        for distance in range(1, self.n_actions):
            for other in (value - distance, value + distance):
                if 0 <= other < self.n_actions and self.mask.allowed(row, other):
                    return other
        fail("No action is allowed in state {}.", shown(row, self.lanes.parts))
        return -1


@compiled_as(lambda answer: len(answer))
def _length(answer: Any) -> int:
    return len(answer) if np.ndim(answer) == 1 else -1


def _unbound(target: Any) -> tuple[Callable[[Any, np.ndarray], Any], object]:
    """A function of (owner, state), and the owner. The owner's attributes can then change without compiling anew."""
    if not isinstance(target, FunctionType | MethodType) and isinstance(type(target).__call__, FunctionType):
        target = target.__call__
    if isinstance(target, MethodType):
        return target.__func__, target.__self__
    return (lambda owner, state: target(state)), None
