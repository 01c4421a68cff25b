"""The sizes of a model's states, actions and features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from distrcpi.core.arguments import whole
from distrcpi.core.errors import SimulatorError
from distrcpi.core.keys import key_of
from distrcpi.core.rng import Rng
from distrcpi.core.simulator import defines
from distrcpi.models.lanes import Lanes
from distrcpi.usercode.signatures import arguments_of

MANY_ACTIONS = 256
"""Up to so many, a network has an output for each action, and a state may try them all."""
MAX_ACTIONS = 1_000_000
MAX_PARTS = 1000
MAX_LEVELS = 10_000
MAX_STATE_SIZE = 10_000
_MEASURED_STATES = 4  # from each of reset and sample_state


@dataclass(frozen=True)
class Spaces:
    n_actions: int
    """That a policy chooses among. For an action in parts, the size of the largest."""
    state_size: int
    """The length of a state's row: the numbers that stand for it in a lane."""
    dtype: np.dtype
    """Of a row: int64 or float64."""
    n_features: int
    has_features: bool
    """Whether the features are something other than the row itself."""
    masked: bool
    """Whether some states bar some actions."""
    hides_mask: bool = False
    """Whether a policy in use may not know which actions are allowed."""
    timed: bool = False
    """Whether `step` returns the time that elapsed. The trial finds that out."""
    parts: tuple[int, ...] = ()
    """The size of each, if actions are in parts."""
    quantities: tuple[bool, ...] = ()
    """Whether each part, or else the one action, is an amount. It is empty if none is."""
    n_measures: int = 0
    n_pair_features: int = 0
    n_parameter_features: int = 0
    """In a family, those that stand for the member. They come last, but for those of an action's parts."""

    @staticmethod
    def of(simulator: Any) -> Spaces:
        """Measured on a few of a simulator's states."""
        parts = parts_of(simulator)
        n_actions = max(parts) if parts else n_actions_of(simulator)
        states = _some_states(simulator)
        if len({len(state) for state in states}) != 1:
            name = type(simulator).__name__
            raise SimulatorError(f"{name} must define reset, and all of its states must have one length.")
        state_size = whole("The length of a state", len(states[0]), 1, MAX_STATE_SIZE)
        has_floats = any(state.dtype.kind == "f" for state in states)
        dtype = np.dtype(np.float64 if has_floats else np.int64)
        has_features = defines(simulator, "features")
        features = as_vector("features", simulator.features(states[0].astype(dtype))) if has_features else states[0]
        masked = defines(simulator, "allowed")
        n_pair_features = _count_pair_features(simulator, states[0].astype(dtype), n_actions)
        return Spaces(
            n_actions,
            state_size,
            dtype,
            len(features),
            has_features,
            masked,
            parts=parts,
            quantities=_quantities_of(simulator, parts or (n_actions,)),
            n_pair_features=n_pair_features,
        )

    @property
    def integer_states(self) -> bool:
        return self.dtype.kind == "i"

    @property
    def passes(self) -> int:
        """The most times that a policy's network runs for one action."""
        return self.n_actions if self.n_pair_features else len(self.parts) or 1

    @property
    def parameter_features(self) -> slice:
        stop = self.n_features - len(self.parts)
        return slice(stop - self.n_parameter_features, stop)

    def lanes(self, width: int) -> Lanes:
        return Lanes(
            self.state_size, self.dtype, width, timed=self.timed, parts=len(self.parts), n_measures=self.n_measures
        )


def n_actions_of(simulator: Any) -> int:
    if not hasattr(simulator, "n_actions"):
        raise SimulatorError(f"{type(simulator).__name__} must define n_actions.")
    return whole("n_actions", simulator.n_actions, 1, MAX_ACTIONS)


def parts_of(simulator: Any) -> tuple[int, ...]:
    sizes: Any = getattr(simulator, "n_actions", None)
    if not isinstance(sizes, tuple | list) and np.ndim(sizes) == 0:
        return ()
    whole("The number of parts in n_actions", len(sizes), 1, MAX_PARTS)
    for method in ("action_features", "pair_features"):
        if defines(simulator, method):
            raise SimulatorError(f"An action in parts cannot have {method}. The policy sees the parts themselves.")
    if defines(simulator, "allowed") and len(arguments_of(simulator.allowed)) < 3:
        raise SimulatorError(
            "For an action in parts, define allowed(self, state, action, part): may action[part] follow action[:part]?"
        )
    return tuple(whole("The size of a part in n_actions", size, 1, MAX_ACTIONS) for size in sizes)


def _quantities_of(simulator: Any, sizes: tuple[int, ...]) -> tuple[bool, ...]:
    given = getattr(simulator, "quantities", False)
    flags = tuple(given) if isinstance(given, tuple | list) else (given,) * len(sizes)
    if len(flags) != len(sizes) or not all(isinstance(each, bool | np.bool_) for each in flags):
        raise SimulatorError(f"quantities must be True or False, or a tuple with one for each part, not {given!r}.")
    if not any(flags):
        return ()
    if defines(simulator, "pair_features") or defines(simulator, "action_features"):
        raise SimulatorError("Leave out quantities where actions have features. Make the amount one of those.")
    whole("The number of levels of a quantity", max(sizes), 1, MAX_LEVELS)
    return tuple(map(bool, flags))


def _count_pair_features(simulator: Any, state: np.ndarray, n_actions: int) -> int:
    if not defines(simulator, "pair_features"):
        return 0
    if defines(simulator, "action_features"):
        raise SimulatorError("Define pair_features or action_features, not both. The first can include the second.")
    for action in range(n_actions):
        if not defines(simulator, "allowed") or simulator.allowed(state.copy(), action):
            features = as_vector("pair_features", simulator.pair_features(state.copy(), action))
            return whole("The number of pair_features", len(features), 1, MAX_STATE_SIZE)
    raise SimulatorError(f"No action is allowed in state {state}.")


def _some_states(simulator: Any) -> list[np.ndarray]:
    states = []
    for method in ("reset", "sample_state"):
        if defines(simulator, method):
            draw = getattr(simulator, method)
            states += [as_vector(method, draw(Rng(key_of(i)))) for i in range(_MEASURED_STATES)]
    return states


def as_vector(method: str, value: Any) -> np.ndarray:
    """What a simulator's method returned, if it is a 1-D array of numbers."""
    array = np.asarray(value)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise SimulatorError(f"{method} must return a 1-D array of numbers, such as np.array([0]), not {value!r}.")
    return array
