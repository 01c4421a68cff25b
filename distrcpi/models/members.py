"""The members of a family, as one simulator.

Its state is a member's own, then zeros up to the longest, and last the member's number. So integer states stay
integers, whatever the parameters are. A policy sees the member's features, likewise filled up, and then its parameters.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

from distrcpi.compiler import Constant, ObjectTable
from distrcpi.core.errors import InputError, blame
from distrcpi.core.objective import Objective
from distrcpi.core.rng import Rng
from distrcpi.core.simulator import Adapter, defines, sets
from distrcpi.models.calls import fail, require_state
from distrcpi.models.spaces import Spaces
from distrcpi.models.stepping import caller_for
from distrcpi.models.varied import Varied
from distrcpi.plugins.names import construct

_METHODS = frozenset(("reset", "sample_state", "step", "allowed", "features", "pair_features", "baseline"))
_SHARED = (
    "quantities",
    "discount",
    "max_steps",
    "average_reward",
    "warm_up",
    "unit",
    "measure_names",
    "measure_ratios",
)


class Members(Adapter):
    """The members are made anew in each process that runs them."""

    def __init__(self, base: Any, varied: Varied, most: int, fixed: Mapping[str, Any] | None = None) -> None:
        self.simulator = base
        """The one whose other parameters all members share."""
        self.varied = varied
        self.most = most
        self.fixed = dict(fixed or {})
        """Values that all members have here, although they varied in training."""
        vars(self).update({name: getattr(base, name) for name in _SHARED if sets(base, name)})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(Members, name)}

    def member(self, **values: Any) -> Any:
        """The simulator with these values of its parameters."""
        return construct(type(self.simulator), parameters_of(self.simulator) | values)

    def narrowed(self, values: Mapping[str, Any]) -> Any:
        """With these parameters set. If none is left to vary, that is one member."""
        fixed = self.fixed | {name: value for name, value in values.items() if name in self.varied.by_name}
        member = self.member(**{**fixed, **values})
        return member if len(fixed) == len(self.varied.by_name) else Members(member, self.varied, self.most, fixed)

    @cached_property
    def _running(self) -> _Running:
        combinations = [values | self.fixed for values in self.varied.combinations(self.most)]
        simulators = [self.member(**values) for values in combinations]
        spaces = list(map(self._spaces_of, simulators, combinations, strict=True))
        return _Running(simulators, spaces, np.array([self.varied.features(values) for values in combinations]))

    def _spaces_of(self, member: Any, values: Mapping[str, Any]) -> Spaces:
        with blame(f"{type(member).__name__} with {values}"):
            spaces = Spaces.of(member)
        if _common_to(member) != _common_to(self.simulator):
            raise InputError(
                "The members of a family must have the same discount, max_steps, unit, measures and number of parts. "
                f"With {values}, one of these changes."
            )
        return spaces

    @property
    def n_parameter_features(self) -> int:
        return self._running.parameters.shape[1]

    def own_state(self, state: np.ndarray) -> np.ndarray:
        return self._running.call(state, _state_itself, ())

    # The `Simulator` contract. A method is None if the members lack it.

    @property
    def n_actions(self) -> int | tuple[int, ...]:
        most = self._running.action_sizes.max(axis=0).tolist()
        return tuple(most) if np.ndim(self.simulator.n_actions) else most[0]

    def reset(self, rng: Rng) -> np.ndarray:
        return self._running.drawn(_reset, rng)

    def step(self, state: np.ndarray, action: Any, rng: Rng, measures: Any = None) -> tuple:
        running = self._running
        return running.call(state, _step, (running.caller, action, rng, measures))

    def features(self, state: np.ndarray) -> np.ndarray:
        running = self._running
        return running.with_parameters(state, running.call(state, running.own_features, ()), running.n_features)

    @property
    def sample_state(self) -> Callable | None:
        return self._sample_state if defines(self.simulator, "sample_state") else None

    @property
    def baseline(self) -> Callable | None:
        return self._baseline if defines(self.simulator, "baseline") else None

    @property
    def pair_features(self) -> Callable | None:
        return self._pair_features if defines(self.simulator, "pair_features") else None

    @property
    def action_features(self) -> Callable | None:
        return getattr(self._running.with_most_actions, "action_features", None)

    @property
    def allowed(self) -> Callable | None:
        if not (defines(self.simulator, "allowed") or np.ptp(self._running.action_sizes, axis=0).any()):
            return None
        return self._allowed_part if np.ndim(self.simulator.n_actions) else self._allowed

    def _sample_state(self, rng: Rng) -> np.ndarray:
        return self._running.drawn(_sample_state, rng)

    def _baseline(self, state: np.ndarray) -> Any:
        return self._running.call(state, _baseline, ())

    def _pair_features(self, state: np.ndarray, action: int) -> np.ndarray:
        running = self._running
        return running.with_parameters(state, running.call(state, _pair_features, (action,)), running.n_pair_features)

    def _allowed(self, state: np.ndarray, action: int) -> bool:
        running = self._running
        return running.has_action(state, 0, action) and running.call(state, running.own_mask, ((action,),))

    def _allowed_part(self, state: np.ndarray, action: np.ndarray, part: int) -> bool:
        running = self._running
        return running.has_action(state, part, action[part]) and running.call(
            state, running.own_mask, ((action, part),)
        )


def parameters_of(simulator: Any) -> dict[str, Any]:
    return {field.name: getattr(simulator, field.name) for field in fields(simulator) if field.init}


def _common_to(member: Any) -> tuple:
    return Objective.of(member), np.shape(member.n_actions), tuple(getattr(member, "measure_names", ()))


class _Running:
    """The members and their sizes, as compiled code needs them."""

    def __init__(self, simulators: list, spaces: list[Spaces], parameters: np.ndarray) -> None:
        self.table = ObjectTable(simulators, _METHODS)
        self.parameters = parameters
        """Each member's, as features."""
        self.state_sizes = np.array([each.state_size for each in spaces])
        self.action_sizes = np.array([each.parts or (each.n_actions,) for each in spaces])
        self.with_most_actions = simulators[self.action_sizes[:, 0].argmax()]
        self.blank_state = np.zeros(self.state_sizes.max() + 1, np.result_type(*{each.dtype for each in spaces}))
        self.integer_states = self.blank_state.dtype.kind == "i"
        self.n_features = Constant(max(each.n_features for each in spaces) + parameters.shape[1])
        self.n_pair_features = Constant(max(each.n_pair_features for each in spaces) + parameters.shape[1])
        self.own_features = _features if spaces[0].has_features else _state_itself
        self.own_mask = _allowed if spaces[0].masked else _always
        self.caller = caller_for(len(getattr(simulators[0], "measure_names", ())))

    def number_in(self, state: np.ndarray) -> int:
        if not 0 <= state[-1] < len(self.state_sizes):
            fail("A family's state ends with the number of a member, and {} does not.", state)
        return int(state[-1])

    def call(self, state: np.ndarray, function: Callable[..., Any], arguments: tuple) -> Any:
        """`function(the state's member, its own state, *arguments)`."""
        number = self.number_in(state)
        return self.table.call(number, function, (state[: self.state_sizes[number]],) + arguments)  # noqa: RUF005

    def has_action(self, state: np.ndarray, part: int, value: int) -> bool:
        return value < self.action_sizes[self.number_in(state), part]

    def drawn(self, draw: Callable[[Any, Rng], np.ndarray], rng: Rng) -> np.ndarray:
        number = rng.integers(len(self.state_sizes))
        own = self.table.call(number, draw, (rng,))
        require_state(own, self.state_sizes[number], self.integer_states)
        state = self.blank_state.copy()
        for k in range(len(own)):
            state[k] = own[k]
        state[-1] = number
        return state

    def with_parameters(self, state: np.ndarray, own: np.ndarray, size: int) -> np.ndarray:
        parameters = self.parameters[self.number_in(state)]
        first = size - len(parameters)
        if len(own) > first:
            fail("The features of state {} are {}. They must always have the same length.", state, own)
        features = np.zeros(size)
        for k in range(len(own)):
            features[k] = own[k]
        for k in range(len(parameters)):
            features[first + k] = parameters[k]
        return features


def _reset(member: Any, rng: Rng) -> np.ndarray:
    return member.reset(rng)


def _sample_state(member: Any, rng: Rng) -> np.ndarray:
    return member.sample_state(rng)


def _step(member: Any, state: np.ndarray, caller: Any, action: Any, rng: Rng, measures: Any) -> tuple:
    return caller.step(member, state, action, rng, measures)


def _features(member: Any, state: np.ndarray) -> np.ndarray:
    return member.features(state)


def _state_itself(member: Any, state: np.ndarray) -> np.ndarray:
    return state


def _pair_features(member: Any, state: np.ndarray, action: int) -> np.ndarray:
    return member.pair_features(state, action)


def _baseline(member: Any, state: np.ndarray) -> Any:
    return member.baseline(state)


def _allowed(member: Any, state: np.ndarray, question: tuple) -> bool:
    return bool(member.allowed(state, *question))


def _always(member: Any, state: np.ndarray, question: tuple) -> bool:
    return True
