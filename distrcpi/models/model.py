"""`Model`: a decision problem, as the rest of the package sees it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from distrcpi.compiler import Routine
from distrcpi.core.errors import InputError, SimulatorError, blame
from distrcpi.core.objective import Objective
from distrcpi.core.simulator import defines, name_of
from distrcpi.models import calls
from distrcpi.models.codec import Codec
from distrcpi.models.dynamics import Dynamics, Observer, PythonDynamics, SimulatorDynamics
from distrcpi.models.lanes import WIDTH, Lanes
from distrcpi.models.masks import AllowsAll, Mask, NarrowedMask
from distrcpi.models.members import Members
from distrcpi.models.names import Names
from distrcpi.models.pairs import Describe, Pairs
from distrcpi.models.parts import Flattened, InParts, PartsCodec, shown
from distrcpi.models.spaces import Spaces, as_vector
from distrcpi.models.varied import Varied

_PAIRS_AT_ONCE = 2**20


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

    @property
    def names(self) -> Names:
        return self.codec.names

    @property
    def varied(self) -> Varied | None:
        """The parameters that vary, if it is a family."""
        return self.simulator.varied if isinstance(self.simulator, Members) else None

    @staticmethod
    def of(simulator: Any) -> Model:
        """From an object that keeps the `Simulator` contract."""
        name = name_of(simulator)
        with blame(name):
            objective = Objective.of(simulator)
            spaces = Spaces.of(simulator)
            names = Names.of(simulator, spaces)
        spaces = replace(spaces, n_measures=len(names.measures))
        if isinstance(simulator, Members):
            spaces = replace(spaces, n_parameter_features=simulator.n_parameter_features)
        on_rows = InParts(simulator, spaces) if spaces.parts else simulator
        codec = (PartsCodec if spaces.parts else Codec)(name, spaces, names)
        spaces = codec.spaces
        mask = on_rows if spaces.masked else AllowsAll()
        return Model(name, simulator, spaces, objective, SimulatorDynamics(on_rows, spaces), mask, codec)

    def in_python(self) -> Model:
        """The same simulator, never compiled."""
        return replace(self, dynamics=PythonDynamics(self.dynamics.simulator, self.spaces))

    def timed(self, step_time: float = 1.0) -> Model:
        """The same simulator, now known to return the time that elapsed, which is usually `step_time`."""
        if self.varied and self.objective.average_reward:
            raise InputError(
                "A family cannot have both elapsed time and average_reward. Use a discount, or train each member alone."
            )
        spaces = replace(self.spaces, timed=True)
        objective = replace(self.objective, step_time=step_time)
        dynamics = type(self.dynamics)(self.dynamics.simulator, spaces)
        return replace(self, spaces=spaces, objective=objective, dynamics=dynamics)

    def flattened(self) -> Model:
        """The same simulator with one number for each whole action, if they are in parts."""
        if not self.spaces.parts:
            return self
        flat = Flattened(self.dynamics.simulator)
        spaces = replace(Spaces.of(flat), timed=self.spaces.timed, n_measures=self.spaces.n_measures)
        dynamics = type(self.dynamics)(flat, spaces)
        return replace(self, spaces=spaces, dynamics=dynamics, mask=flat, codec=Codec(self.name, spaces))

    def narrowed(self, marks: np.ndarray) -> Model:
        """The same model with only the marked actions. The marks may be changed later."""
        return replace(self, spaces=replace(self.spaces, masked=True), mask=NarrowedMask(self.mask, marks))

    @cached_property
    def compiles(self) -> bool:
        """Whether the features and the mask run as machine code, as well as the step. Any of them can make it slow."""
        if not self.dynamics.compiles:
            return False
        routines = list(_observing(self)[1].routines)
        if self.spaces.masked:
            routines.append(_asking_mask(self, 1)[1])
        if self.spaces.n_pair_features:
            routines.append(_describing(self)[1])
        return all(routine.compiled for routine in routines)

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
        return self.features_of_rows(self.dynamics.to_rows(states))

    def features_of_rows(self, rows: np.ndarray) -> np.ndarray:
        lanes, observer = _observing(self)
        features = np.empty((len(rows), self.spaces.n_features))
        with blame(self.name):
            for part, n in lanes.chunks(rows):
                for routine in observer.routines:
                    routine.run(n)
                features[part] = observer.features[:, :n].T
        if not np.isfinite(features).all():
            raise SimulatorError(f"The features of state {rows[np.isfinite(features).all(1).argmin()]} are not finite.")
        return features

    def pair_features(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """(states, actions, features), for each state's `actions`. They are 0 where one is not allowed."""
        features = np.zeros((*actions.shape, self.spaces.n_pair_features))
        call, routine = _describing(self)
        pairs = call.pairs
        for part, n in call.lanes.chunks(states):
            pairs.lane[:n] = np.arange(n)
            for place in range(actions.shape[1]):
                pairs.action[:n] = actions[part, place]
                routine.run(n)
                features[part, place] = (pairs.features[:, :n] * pairs.allowed[:n]).T
        return features

    def allowed(self, states: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        """Which of each state's `actions` (default: all) are allowed. A state must have one."""
        if actions is None:
            actions = np.broadcast_to(np.arange(self.spaces.n_actions), (len(states), self.spaces.n_actions))
        allowed = np.ones(actions.shape, bool)
        if not self.spaces.masked:
            return allowed
        call, routine = _asking_mask(self, actions.shape[1])
        with blame(self.name):
            for part, n in call.lanes.chunks(self.dynamics.to_rows(states)):
                call.actions[:n] = actions[part]
                routine.run(n)
                allowed[part] = call.result[:n]
        has_action = allowed.any(axis=1)
        if not has_action.all():
            state = shown(states[has_action.argmin()], len(self.spaces.parts))
            raise SimulatorError(f"No action is allowed in state {state}.")
        return allowed


# Binding a routine takes longer than running it on a round's states, so these are kept.


@lru_cache(maxsize=2)
def _observing(model: Model) -> tuple[Lanes, Observer]:
    lanes = model.spaces.lanes(WIDTH)
    return lanes, model.dynamics.observer(lanes)


@lru_cache(maxsize=2)
def _describing(model: Model) -> tuple[Describe, Routine]:
    call = Describe(model.simulator, model.mask, model.spaces.lanes(WIDTH), Pairs(model.spaces.n_pair_features))
    return call, model.dynamics.bind(call)


@lru_cache(maxsize=2)
def _asking_mask(model: Model, actions_each: int) -> tuple[calls.Allowed, Routine]:
    lanes = model.spaces.lanes(min(WIDTH, math.ceil(_PAIRS_AT_ONCE / actions_each)))
    call = calls.Allowed(model.mask, lanes, actions_each)
    return call, model.dynamics.bind(call)
