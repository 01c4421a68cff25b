"""`Model`: a decision problem, as the rest of the package sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from distrcpi.core.errors import SimulatorError, blame
from distrcpi.core.objective import Objective
from distrcpi.core.simulator import defines
from distrcpi.models import calls
from distrcpi.models.codec import Codec
from distrcpi.models.dynamics import Dynamics, PythonDynamics, SimulatorDynamics
from distrcpi.models.masks import AllowsAll, Mask, NarrowedMask
from distrcpi.models.spaces import Spaces, as_vector

_OBSERVED_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Model:
    """`spaces` and `objective` say what the problem is, `dynamics` and `mask` how it runs, and `codec` how it looks."""

    name: str
    simulator: Any
    spaces: Spaces
    objective: Objective
    dynamics: Dynamics
    mask: Mask
    codec: Codec

    @staticmethod
    def of(simulator: Any) -> "Model":
        """From an object that keeps the `Simulator` contract."""
        name = type(simulator).__name__
        with blame(name):
            objective = Objective.of(simulator)
            spaces = Spaces.of(simulator)
        mask = simulator if spaces.masked else AllowsAll()
        return Model(
            name, simulator, spaces, objective, SimulatorDynamics(simulator, spaces), mask, Codec(name, spaces)
        )

    def in_python(self) -> "Model":
        """The same simulator, never compiled."""
        return replace(self, dynamics=PythonDynamics(self.simulator, self.spaces))

    def narrowed(self, marks: np.ndarray) -> "Model":
        """The same model with only the marked actions. The marks may be changed later."""
        return replace(self, spaces=replace(self.spaces, masked=True), mask=NarrowedMask(self.mask, marks))

    @cached_property
    def action_features(self) -> np.ndarray | None:
        """(actions, features), if the simulator describes its actions."""
        if not defines(self.simulator, "action_features"):
            return None
        with blame(f"{self.name}.action_features"):
            answers = map(self.simulator.action_features, range(self.spaces.n_actions))
            table = np.array([as_vector("action_features", answer) for answer in answers], float)
        if not np.isfinite(table).all():
            raise SimulatorError(f"{self.name}.action_features must be finite.")
        return table

    def features(self, states: np.ndarray) -> np.ndarray:
        """(states, features)."""
        lanes = self.spaces.lanes(min(len(states), _OBSERVED_AT_ONCE))
        observer = self.dynamics.observer(lanes)
        features = np.empty((len(states), self.spaces.n_features))
        with blame(self.name):
            for part, n in lanes.chunks(self.dynamics.to_rows(states)):
                for routine in observer.routines:
                    routine.run(n)
                features[part] = observer.features[:, :n].T
        finite = np.isfinite(features).all(axis=1)
        if not finite.all():
            raise SimulatorError(f"The features of state {states[finite.argmin()]} are not finite.")
        return features

    def allowed(self, states: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        """Which of each state's `actions` (default: all) are allowed. A state must have one."""
        if actions is None:
            actions = np.arange(self.spaces.n_actions)[None]
        allowed = np.ones((len(states), actions.shape[1]), bool)
        if not self.spaces.masked:
            return allowed
        with blame(self.name):
            rows = self.dynamics.to_rows(states)
            self.dynamics.bind(calls.Allowed(self.mask, rows, actions, allowed)).run(len(states))
        has_action = allowed.any(axis=1)
        if not has_action.all():
            raise SimulatorError(f"No action is allowed in state {states[has_action.argmin()]}.")
        return allowed
