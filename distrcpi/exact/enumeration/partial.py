"""A table while it is being enumerated.

Compiled code can change an object only through its arrays, so counters are kept in arrays, under the names below.
It cannot enlarge them either. It stops when one is full, and Python calls `make_room`.
"""

import numpy as np
from scipy import sparse

from distrcpi.compiler import Constant
from distrcpi.core.keys import GOLDEN
from distrcpi.core.objective import Objective
from distrcpi.models.spaces import Spaces
from distrcpi.tabular.mdp import NEGLIGIBLE, TabularMDP

_GROWTH = 4

# Of `KnownStates.count`:
_STORED = 0
_HASHED = 1

# Of `PartialTable.count`:
STATE = 0  # of the unfinished row; all earlier states have their rows
ACTION = 1  # of the unfinished row
OUTCOMES = 2  # of the unfinished row, so far
ROWS = 3  # that are finished
ENDING_ROWS = 4  # those of them on which the episode can end
ENTRIES = 5  # of all rows

# Of `PartialTable.sums`, which are over the outcomes of the unfinished row:
REWARD = 0  # the expected reward
ENDING = 1  # the probability that the episode ends, with the share that a timed step's discount takes
TIME = 2  # the expected time


class KnownStates:
    """States, numbered in order of appearance, and a hash table with linear probing that finds their numbers."""

    def __init__(self, state_size: int, capacity: int) -> None:
        self.state_size = Constant(state_size)
        self.states = np.zeros((capacity, state_size), np.int64)
        self.slots = np.zeros(2 * capacity, np.int32)
        """A state's number plus 1, or 0 in an empty slot."""
        self.count = np.zeros(2, np.int64)

    def n_states(self) -> int:
        return self.count[_STORED]

    def is_full(self) -> bool:
        return self.count[_STORED] == len(self.states)

    def enlarge(self) -> None:
        """`rehash` must follow. It is left to the caller, which may be compiled."""
        self.states = _enlarged(self.states)
        self.slots = np.zeros(_GROWTH * len(self.slots), np.int32)
        self.count[_HASHED] = 0

    def rehash(self) -> None:
        for number in range(self.count[_HASHED], self.count[_STORED]):
            self.slots[self._slot_of(self.states[number])] = number + 1
        self.count[_HASHED] = self.count[_STORED]

    def number_of(self, state: np.ndarray) -> int:
        """A new state is added."""
        slot = self._slot_of(state)
        if not self.slots[slot]:
            for i in range(self.state_size):
                self.states[self.count[_STORED], i] = state[i]
            self.count[_STORED] += 1
            self.count[_HASHED] = self.count[_STORED]
            self.slots[slot] = self.count[_STORED]
        return self.slots[slot] - 1

    def matches(self, number: int, state: np.ndarray) -> bool:
        same = True
        for i in range(self.state_size):
            same &= self.states[number, i] == state[i]
        return same

    def _slot_of(self, state: np.ndarray) -> np.int64:
        """The one that holds the state, or else the empty one where it belongs."""
        code = np.uint64(0)
        for i in range(self.state_size):
            code = (code + np.uint64(state[i] & 0x7FFFFFFFFFFFFFFF)) * np.uint64(GOLDEN)
            code ^= code >> np.uint64(32)
        last_slot = len(self.slots) - 1  # all ones in binary
        slot = np.int64(code >> np.uint64(1)) & last_slot
        while self.slots[slot] and not self.matches(self.slots[slot] - 1, state):
            slot = (slot + 1) & last_slot
        return slot


class PartialTable:
    """The rows so far, laid out as in `TabularMDP`. An entry is a next state with its probability."""

    def __init__(self, state_size: int, states: int = 2**12, rows: int = 2**14, entries: int = 2**16) -> None:
        self.known = KnownStates(state_size, states)
        self.first = np.zeros(states + 1, np.int64)
        self.latest_entry = np.zeros(states, np.int64)
        """The last one that led to each state."""

        self.action = np.zeros(rows, np.int32)
        self.reward = np.zeros(rows)
        self.time = np.zeros(rows)
        self.row_start = np.zeros(rows + 1, np.int32)

        self.next_state = np.zeros(entries, np.int32)
        self.probability = np.zeros(entries)

        self.count = np.zeros(6, np.int64)
        self.sums = np.zeros(3)

    def has_room_for_row(self) -> bool:
        return self.count[ROWS] < len(self.reward)

    def has_room_for_entry(self) -> bool:
        return self.count[ENTRIES] < len(self.probability)

    def make_room(self) -> None:
        if self.known.is_full():
            self.known.enlarge()
            self.first = _enlarged(self.first)
            self.latest_entry = _enlarged(self.latest_entry)
        if not self.has_room_for_row():
            self.action = _enlarged(self.action)
            self.reward = _enlarged(self.reward)
            self.time = _enlarged(self.time)
            self.row_start = _enlarged(self.row_start)
        if not self.has_room_for_entry():
            self.next_state = _enlarged(self.next_state)
            self.probability = _enlarged(self.probability)

    def add(self, state: np.ndarray, probability: float, first_entry: int) -> bool:
        """Add a next state to the unfinished row, which begins at `first_entry`. Returns False if there is no room."""
        entry = self.count[ENTRIES] - 1  # consecutive outcomes often agree, which saves the hashing
        if entry < first_entry or not self.known.matches(self.next_state[entry], state):
            if self.known.is_full() or not self.has_room_for_entry():
                return False
            entry = self._entry_for(self.known.number_of(state), first_entry)
        self.probability[entry] += probability
        return True

    def _entry_for(self, number: int, first_entry: int) -> int:
        """The entry of the unfinished row that leads to a state. It is made if there is none."""
        entry = self.latest_entry[number]
        if not first_entry <= entry < self.count[ENTRIES] or self.next_state[entry] != number:
            entry = self.count[ENTRIES]
            self.latest_entry[number] = entry
            self.next_state[entry] = number
            self.probability[entry] = 0.0
            self.count[ENTRIES] += 1
        return entry

    def finish_row(self) -> None:
        """Scale the row by the sum of its own entries, so that rounding does not look like a probability of ending."""
        row = self.count[ROWS]
        total = self.sums[ENDING]
        for entry in range(self.row_start[row], self.count[ENTRIES]):
            total += self.probability[entry]
        for entry in range(self.row_start[row], self.count[ENTRIES]):
            self.probability[entry] /= total
        if self.sums[ENDING] > NEGLIGIBLE:
            self.count[ENDING_ROWS] += 1
        self.action[row] = self.count[ACTION]
        self.reward[row] = self.sums[REWARD] / total
        self.time[row] = self.sums[TIME] / total
        self.row_start[row + 1] = self.count[ENTRIES]
        self.count[ROWS] += 1
        self.clear_unfinished_row()

    def clear_unfinished_row(self) -> None:
        self.count[ENTRIES] = self.row_start[self.count[ROWS]]
        self.count[OUTCOMES] = 0
        self.sums[REWARD] = 0.0
        self.sums[ENDING] = 0.0
        self.sums[TIME] = 0.0

    def move_to_next_pair(self, n_actions: int) -> None:
        self.count[ACTION] += 1
        if self.count[ACTION] == n_actions:
            self.count[ACTION] = 0
            self.count[STATE] += 1
            self.first[self.count[STATE]] = self.count[ROWS]

    def take_start_distribution(self) -> np.ndarray:
        """Remove the outcomes of `reset`, which were gathered as a row. Its entry i leads to state i."""
        probabilities = self.probability[: self.count[ENTRIES]].copy()
        self.clear_unfinished_row()
        return probabilities / probabilities.sum()

    def as_mdp(self, start: np.ndarray, spaces: Spaces, objective: Objective) -> TabularMDP:
        n_states = self.known.n_states()
        n_rows = self.count[ROWS]
        n_entries = self.count[ENTRIES]
        matrix = self.probability[:n_entries], self.next_state[:n_entries], self.row_start[: n_rows + 1]
        return TabularMDP(
            first=self.first[: n_states + 1],
            action=self.action[:n_rows],
            transitions=sparse.csr_array(matrix, (n_rows, n_states)),
            rewards=self.reward[:n_rows],
            start=np.pad(start, (0, n_states - len(start))),
            states=self.known.states[:n_states],
            actions=range(spaces.n_actions),
            discount=objective.discount,
            average_reward=objective.average_reward,
            ends=bool(self.count[ENDING_ROWS]),
            times=self.time[:n_rows] if spaces.timed else None,
        )


def _enlarged(array: np.ndarray) -> np.ndarray:
    larger = np.zeros((_GROWTH * len(array), *array.shape[1:]), array.dtype)  # untouched pages cost nothing
    larger[: len(array)] = array
    return larger
