"""Actions in parts, which are chosen one after another.

A row then holds the state, the parts that have been chosen so far, and last the number of the part to choose. So a
policy still maps a row to one number, and costs the sum of the parts' sizes and not their product. The last part
needs no place in the row, since the step follows it at once.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from distrcpi.compiler import Constant, Routine, compiled_as
from distrcpi.compiler.columns import scratch
from distrcpi.core.errors import InputError
from distrcpi.core.keys import GOLDEN
from distrcpi.core.rng import Rng
from distrcpi.core.simulator import Adapter, defines
from distrcpi.models.codec import Codec
from distrcpi.models.lanes import Lanes
from distrcpi.models.names import Names
from distrcpi.models.spaces import MAX_ACTIONS, Spaces
from distrcpi.models.stepping import caller_for


def spaces_in_parts(own: Spaces) -> Spaces:
    """From those of the simulator's own states."""
    more = len(own.parts)
    masked = own.masked or len(set(own.parts)) > 1
    return replace(own, state_size=own.state_size + more, n_features=own.n_features + more, masked=masked)


@compiled_as(lambda row, parts: row)
def shown(row: np.ndarray, parts: int) -> object:
    """The state in a row, for a message."""
    if not parts:
        return row
    state, chosen = row[:-parts], row[-parts:][: int(row[-1])].astype(int)
    return f"{state} after the parts {chosen}" if len(chosen) else state


class _AllowsEveryPart:
    def allowed(self, state: np.ndarray, action: np.ndarray, part: int) -> bool:
        return True


class InParts(Adapter):
    """A simulator whose actions are in parts, as one whose states are rows and whose actions are single parts."""

    def __init__(self, simulator: Any, own: Spaces) -> None:
        self.simulator = simulator
        self.mask = simulator if own.masked else _AllowsEveryPart()
        self.caller = caller_for(own.n_measures)
        self.sizes = np.array(own.parts)
        self.parts = Constant(len(own.parts))
        if not defines(simulator, "sample_state"):
            self.sample_state = None  # type: ignore[assignment,method-assign]

    def reset(self, rng: Rng) -> np.ndarray:
        return self.extended(self.simulator.reset(rng))

    def sample_state(self, rng: Rng) -> np.ndarray:
        return self.extended(self.simulator.sample_state(rng))

    def extended(self, state: np.ndarray) -> np.ndarray:
        row = np.zeros(len(state) + self.parts, dtype_of(state))
        for k in range(len(state)):
            row[k] = state[k]
        return row

    def features(self, row: np.ndarray) -> np.ndarray:
        own = self.simulator.features(row[: -self.parts])
        features = np.empty(len(own) + self.parts)
        for k in range(len(own)):
            features[k] = own[k]
        for k in range(-self.parts, 0):
            features[k] = row[k]
        return features

    def allowed(self, row: np.ndarray, value: int) -> bool:
        part = int(row[-1])
        if value >= self.sizes[part]:
            return False
        action = self.action(row, value, scratch(self.sizes, self.parts))
        return bool(self.mask.allowed(row[: -self.parts], action, part))

    def step(self, row: np.ndarray, last_part: int, rng: Rng, measures: np.ndarray | None = None) -> tuple:
        action = self.action(row, last_part, scratch(self.sizes, self.parts))
        for k in range(-self.parts, 0):
            row[k] = 0
        return self.caller.step(self.simulator, row[: -self.parts], action, rng, measures)

    def action(self, row: np.ndarray, value: int, action: np.ndarray) -> np.ndarray:
        """Fill `action` with the parts so far and then `value`, and return it."""
        for k in range(self.parts):
            action[k] = value if k == row[-1] else int(row[k - self.parts]) * (k < row[-1])
        return action


@compiled_as(lambda state: type(state[0]))
def dtype_of(state: np.ndarray) -> np.dtype:
    return np.asarray(state).dtype


class Completing:
    """Follows a policy's routine, and runs it again until each lane's action is its last part."""

    def __init__(self, choose: Routine, lanes: Lanes) -> None:
        self.choose = choose
        self.lanes = lanes
        self.last_part = np.zeros(lanes.width, np.int64)
        self.is_complete = np.zeros(lanes.width, np.bool_)

    def run(self, n: int) -> int:
        lanes = self.lanes
        turns = np.uint64(0)
        while self.advance(n):
            turns += np.uint64(1)
            lanes.key[:n] += np.uint64(GOLDEN)  # so that a random policy draws anew
            self.choose.run(n)
            for i in range(n):
                if self.is_complete[i]:
                    lanes.action[i] = self.last_part[i]
        lanes.key[:n] -= _times_golden(turns)
        return n

    def advance(self, n: int) -> bool:
        """Put each lane's action into its row, unless that is the last part. Returns whether any was."""
        lanes = self.lanes
        first_part = lanes.state_size - lanes.parts
        any_advanced = False
        for i in range(n):
            part = int(lanes.states[-1, i])
            self.is_complete[i] = part == lanes.parts - 1
            self.last_part[i] = lanes.action[i]
            if part < lanes.parts - 1:
                lanes.states[first_part + part, i] = lanes.action[i]
                lanes.states[-1, i] += 1
                any_advanced = True
        return any_advanced


@compiled_as(lambda number: number * np.uint64(GOLDEN))
def _times_golden(number: np.uint64) -> np.uint64:
    return np.uint64(int(number) * GOLDEN % 2**64)


def whole_actions(rows: np.ndarray, last_parts: np.ndarray, parts: int) -> np.ndarray:
    """(rows, parts), from complete rows."""
    return np.column_stack([rows[:, -parts:-1], last_parts]).astype(np.int64)


def cut_back(rows: np.ndarray, last_parts: np.ndarray, parts: int, to: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Complete rows as they were when the part `to` was chosen in each, and what was chosen then."""
    actions = whole_actions(rows, last_parts, parts)
    earlier = rows.copy()
    earlier[:, -parts:] = np.column_stack([(actions * (np.arange(parts) < to[:, None]))[:, :-1], to])
    return earlier, actions[np.arange(len(rows)), to]


class PartsCodec(Codec):
    """A user's state is a row in which no part has been chosen."""

    def __init__(self, name: str, own: Spaces, names: Names) -> None:
        super().__init__(name, spaces_in_parts(own), names)
        self._own = Codec(name, own, names)
        self._room = len(own.parts)

    def states(self, given: Any) -> np.ndarray:
        return np.pad(self._own.states(given), ((0, 0), (0, self._room)))

    def row(self, state: Any) -> np.ndarray:
        return np.append(self._own.row(state), (0,) * self._room)

    def own_states(self, states: np.ndarray) -> np.ndarray:
        return states[:, : -self._room]

    def action_by_name(self, state: Any, decide: Callable[[np.ndarray], Any]) -> Any:
        action = decide(self.row(state))
        return dict(zip(self.names.actions, action.tolist(), strict=True)) if self.names.actions else action

    def mask(self, given: Any) -> np.ndarray:
        sizes = self.spaces.parts
        flat = np.concatenate([np.ravel(each) for each in given]) if np.iterable(given) else np.zeros(0)
        if len(flat) != sum(sizes) or not np.isin(flat, (0, 1)).all():
            raise InputError(
                f"A mask must have true or false for each value of each part in turn, {sum(sizes)} in all."
            )
        return marks_by_part(flat, sizes)


def marks_by_part(in_turn: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """(parts, the largest size)."""
    marks = np.zeros((len(sizes), max(sizes)), bool)
    marks[np.arange(max(sizes)) < np.array(sizes)[:, None]] = in_turn
    return marks


class Flattened(Adapter):
    """The same simulator with a number for each whole action, as a table needs. The last part counts fastest."""

    def __init__(self, in_parts: InParts) -> None:
        self.simulator = in_parts.simulator
        self.mask = in_parts.mask
        self.caller = in_parts.caller
        self.sizes = in_parts.sizes
        self.parts = in_parts.parts
        self.n_actions = math.prod(self.sizes.tolist())
        if self.n_actions > MAX_ACTIONS:
            raise InputError(
                f"The parts make {self.n_actions:,} actions, past the limit of {MAX_ACTIONS:,} for an exact solution."
            )

    def reset(self, rng: Rng) -> np.ndarray:
        return self.simulator.reset(rng)

    def allowed(self, state: np.ndarray, number: int) -> bool:
        action = self.action(number, scratch(self.sizes, self.parts))
        for part in range(self.parts):  # noqa: SIM110 (a generator does not compile)
            if not self.mask.allowed(state, action, part):
                return False
        return True

    def step(self, state: np.ndarray, number: int, rng: Rng, measures: np.ndarray | None = None) -> tuple:
        return self.caller.step(
            self.simulator, state, self.action(number, scratch(self.sizes, self.parts)), rng, measures
        )

    def action(self, number: int, action: np.ndarray) -> np.ndarray:
        for part in range(self.parts - 1, -1, -1):
            number, action[part] = divmod(number, self.sizes[part])
        return action
