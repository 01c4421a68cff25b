"""Policies that call a function of the user's, one state at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from distrcpi.compiler import Routine
from distrcpi.compiler.columns import scratch, take
from distrcpi.models.calls import fail
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.policies.base import Choosing, Policy


@dataclass(frozen=True, eq=False)
class FunctionPolicy(Policy):
    function: Callable[[Any], Any]

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        call = _Call(model.codec.on_rows(self.function), model, lanes, "The policy")
        return model.dynamics.bind(call) if model.codec.compiles_policies else Routine(call)


@dataclass(frozen=True, eq=False)
class BaselinePolicy(Policy):
    """The simulator's own `baseline`."""

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        return model.dynamics.bind(_Call(model.simulator.baseline, model, lanes, "The baseline"))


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


def _unbound(target: Any) -> tuple[Callable[[Any, np.ndarray], Any], object]:
    """A function of (owner, state), and the owner. The owner's attributes can then change without compiling anew."""
    if not isinstance(target, FunctionType | MethodType) and isinstance(type(target).__call__, FunctionType):
        target = target.__call__
    if isinstance(target, MethodType):
        return target.__func__, target.__self__
    return (lambda owner, state: target(state)), None
