"""How a model steps: the routines that draw, advance and observe its states in lanes."""

import logging
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from distrcpi.compiler import Routine, try_bind
from distrcpi.core.errors import blame
from distrcpi.core.keys import derive
from distrcpi.core.simulator import defines, name_of
from distrcpi.models import calls
from distrcpi.models.lanes import WIDTH, Lanes
from distrcpi.models.spaces import Spaces

_log = logging.getLogger("distrcpi")
_reported: set[str] = set()


class Speed(NamedTuple):
    """A rough idea of it, by which tasks, trials and plots are sized. No score or policy depends on it."""

    step_seconds: float
    smallest_task: int
    """Fewer rollouts than this are not worth running on their own."""


_COMPILED_SPEED = Speed(step_seconds=3e-8, smallest_task=64)
_PYTHON_SPEED = Speed(step_seconds=1e-5, smallest_task=2)


class Observer(NamedTuple):
    routines: list[Routine]
    """Run in turn, they compute the lanes' features."""
    features: np.ndarray
    """The (features, lanes) array that they fill."""


class Dynamics(ABC):
    """Lanes hold each state as a row of numbers. Unless a subclass says otherwise, a state is its own row."""

    def __init__(self, simulator: Any, spaces: Spaces) -> None:
        self.simulator = simulator
        """As it works on rows, which for an action in parts is not the user's own."""
        self.spaces = spaces

    @abstractmethod
    def stepper(self, lanes: Lanes) -> Routine:
        """Takes each lane's action, and fills in its next state, its reward and `done`."""

    @abstractmethod
    def observer(self, lanes: Lanes) -> Observer: ...

    @abstractmethod
    def start_states(self, key: int, first: int, count: int) -> np.ndarray:
        """Those numbered from `first` on in the endless series of a key."""

    def sampled_states(self, key: int, first: int, count: int) -> np.ndarray:
        """The same from `sample_state`. A model that has none gives start states."""
        return self.start_states(key, first, count)

    def to_rows(self, states: np.ndarray, *, reversible: bool = False) -> np.ndarray:
        """`reversible` announces that `from_rows` will be asked for the states that these lead to."""
        return states

    def from_rows(self, rows: np.ndarray) -> np.ndarray:
        """The states of rows that have just left their lanes."""
        return rows

    def with_parts_of(self, rows: np.ndarray, states: np.ndarray) -> np.ndarray:
        """These states, with the parts of an action that have since been chosen in their rows."""
        return rows

    def running(self) -> AbstractContextManager:
        """Surrounds a stretch of steps."""
        return nullcontext()

    def bind(self, caller: object) -> Routine:
        """Compile an object that calls the user's code, and say once if that cannot be done."""
        routine = self.bind_quietly(caller)
        if routine.compile_error and routine.compile_error not in _reported:
            _reported.add(routine.compile_error)
            _log.warning(
                "Running as plain Python, which is far slower. This did not compile: %s", routine.compile_error
            )
        return routine

    def bind_quietly(self, caller: object) -> Routine:
        return try_bind(caller)

    @cached_property
    def compiles(self) -> bool:
        """Whether a step runs as machine code."""
        return self.stepper(self.spaces.lanes(WIDTH)).compiled

    @property
    def speed(self) -> Speed:
        return _COMPILED_SPEED if self.compiles else _PYTHON_SPEED


class SimulatorDynamics(Dynamics):
    """Calls a `Simulator`'s methods. Each is compiled if it can be."""

    def stepper(self, lanes: Lanes) -> Routine:
        return self.bind(calls.Step(self.simulator, lanes))

    def observer(self, lanes: Lanes) -> Observer:
        if not self.spaces.has_features:
            return Observer([], lanes.states)
        features = np.zeros((self.spaces.n_features, lanes.width))
        return Observer([self.bind(calls.Features(self.simulator, lanes, features))], features)

    def start_states(self, key: int, first: int, count: int) -> np.ndarray:
        return self._draw(calls.Reset, key, first, count)

    def sampled_states(self, key: int, first: int, count: int) -> np.ndarray:
        call = calls.SampleState if defines(self.simulator, "sample_state") else calls.Reset
        return self._draw(call, key, first, count)

    def _draw(self, call: type[calls.Draw], key: int, first: int, count: int) -> np.ndarray:
        states = np.zeros((count, self.spaces.state_size), self.spaces.dtype)
        keys = derive(key, np.arange(first, first + count))
        with blame(name_of(self.simulator)):
            caller, routine = _drawing(self, call)
            for start in range(0, count, WIDTH):
                n = min(WIDTH, count - start)
                caller.keys[:n] = keys[start : start + n]
                routine.run(n)
                states[start : start + n] = caller.states[:n]
        return states


@lru_cache(maxsize=4)
def _drawing(dynamics: Dynamics, call: type[calls.Draw]) -> tuple[calls.Draw, Routine]:
    """It is kept, since binding takes longer than a round's draws."""
    states = np.zeros((WIDTH, dynamics.spaces.state_size), dynamics.spaces.dtype)
    caller = call(dynamics.simulator, np.zeros(WIDTH, np.uint64), states)
    return caller, dynamics.bind_quietly(caller)


class PythonDynamics(SimulatorDynamics):
    """Calls a `Simulator`'s methods in Python, whether or not they would compile."""

    def bind_quietly(self, caller: object) -> Routine:
        return Routine(caller)
