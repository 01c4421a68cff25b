"""A simulator as a table: every reachable state, under every action and every combination of draws."""

import pickle
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from distrcpi.checks.trial import Trial, apply_findings, run_trial
from distrcpi.compiler import Constant, Routine
from distrcpi.compiler.columns import scratch
from distrcpi.core.errors import InputError, SimulatorError, blame
from distrcpi.exact.outcomes import Odometer
from distrcpi.models.calls import editable, require_state
from distrcpi.models.model import Model
from distrcpi.policies.random_actions import RandomPolicy
from distrcpi.tabular.mdp import NEGLIGIBLE, TabularMDP

MAX_STATES, MAX_TRANSITIONS, MAX_OUTCOMES = 5_000_000, 300_000_000, 10_000_000
STATES, EXPLORED, ROWS, ENTRIES, NEXT_ACTION = range(5)
REWARD, ENDING = range(2)
DONE, FULL, PAUSED = range(3)
_TURN_SECONDS, _TURN_OUTCOMES = 0.05, 10_000
"""Compiled code cannot be interrupted, so it works in turns of at most about this much."""


def enumerate_model(model: Model, max_states: int = MAX_STATES) -> TabularMDP:
    """A trial comes first. Another follows from a sample of the states found, which episodes may seldom reach."""
    if not model.spaces.integer_states:
        raise InputError(f"{model.name} has float states. Only a model with integer states can be solved exactly.")
    model = apply_findings(run_trial(model, [RandomPolicy()], Trial()), model)
    mdp = _enumerate(model, max_states)
    findings = run_trial(model, [RandomPolicy()], Trial(starts=np.asarray(mdp.states), horizon=1))
    return _enumerate(apply_findings(findings, model), max_states) if findings.disagreement else mdp


def _enumerate(model: Model, max_states: int) -> TabularMDP:
    found = _Found(model.spaces.state_size, 2**12, 2**14, 2**16)
    with blame(f"{model.name} cannot be solved exactly: it"), _without_global_draws(model):
        found = _fill(_Starts, model, found, max_states)
        start = found.chance[: found.count[ENTRIES]].copy()
        start /= start.sum()
        found.count[ENTRIES] = 0
        found = _fill(_Steps, model, found, max_states)
    n, rows, entries = found.count[[STATES, ROWS, ENTRIES]]
    matrix = sparse.csr_array(
        (found.chance[:entries], found.successor[:entries], found.row_start[: rows + 1]), (rows, n)
    )
    first, states = found.first[: n + 1], found.states[:n]
    if (stuck := np.diff(first) == 0).any():
        raise InputError(f"No action is allowed in state {states[stuck.argmax()]}.")
    if not np.isfinite(found.reward[:rows]).all():
        row = np.isfinite(found.reward[:rows]).argmin()
        state = states[np.searchsorted(first, row, "right") - 1]
        raise InputError(f"The reward of state {state}, action {found.action[row]} is not finite.")
    tables = first, found.action[:rows], matrix, found.reward[:rows], np.pad(start, (0, n - len(start)))
    ends = bool(found.ends[0])
    return TabularMDP(
        *tables, states, range(model.spaces.n_actions), model.objective.discount, model.objective.average_reward, ends
    )  # type: ignore[arg-type]


@contextmanager
def _without_global_draws(model: Model) -> Iterator[None]:
    """One such draw, however rare, would be taken for a certainty. Code that makes any does not compile."""
    before = pickle.dumps((np.random.get_state(), random.getstate()))
    yield
    if not model.dynamics.compiles and before != pickle.dumps((np.random.get_state(), random.getstate())):
        raise SimulatorError(f"{model.name} draws from np.random or random. It must take all randomness from rng.")


@np.errstate(over="ignore")  # hashes wrap, which Python would report
def _fill(kind: "type[_Explorer]", model: Model, found: "_Found", max_states: int) -> "_Found":
    """Run an explorer to its end, giving it more room whenever it needs that.

    A row on which compiled code fails is begun again in Python, which gives the answer or the error.
    """
    status, turn, row_for_python = FULL, 1, -1
    while status != DONE:
        if status == FULL:
            found.count[ENTRIES] = found.row_start[found.count[ROWS]]  # forget the unfinished call
            explorer = kind(model, found.with_room())
            routine = Routine(explorer) if found.count[ROWS] == row_for_python else model.dynamics.bind(explorer)
        began = time.perf_counter()
        try:
            status = routine.run(turn)
        except Exception:
            if not routine.compiled:
                raise
            status, turn, row_for_python = FULL, 1, found.count[ROWS]
        if status == PAUSED and 0 <= row_for_python < found.count[ROWS]:
            status, row_for_python = FULL, -1
        seconds = max(time.perf_counter() - began, 1e-9)
        turn = min(int(turn * _TURN_SECONDS / seconds) + 1, 2 * turn, _TURN_OUTCOMES)
        if explorer.outcomes[0] > MAX_OUTCOMES:
            raise InputError(
                f"One call of {model.name}.{kind.method} has more than {MAX_OUTCOMES:,} combinations of draws, the "
                "limit for an exact solution. Draw a sum at once, as rng.binomial(n, p) does for n coin flips."
            )
        if found.count[STATES] > max_states or found.count[ENTRIES] > MAX_TRANSITIONS:
            raise InputError(
                f"{model.name} has more than {max_states:,} reachable states or {MAX_TRANSITIONS:,} transitions, the "
                "limit for an exact solution. Bound its states, or raise max_states."
            )
    return found


class _Found:
    """The states seen so far, with a hash index, and the rows of those explored."""

    def __init__(self, size: int, states: int, rows: int, entries: int) -> None:
        self.size, self.count = Constant(size), np.zeros(5, np.int64)
        self.states, self.first = np.zeros((states, size), np.int64), np.zeros(states + 1, np.int64)
        self.latest = np.zeros(states, np.int64)
        """The last entry that led to each state."""
        self.slots = np.zeros(2 * states, np.int32)
        self.indexed = np.zeros(1, np.int64)
        self.action, self.reward, self.row_start = (
            np.zeros(rows, np.int32),
            np.zeros(rows),
            np.zeros(rows + 1, np.int32),
        )
        self.successor, self.chance = np.zeros(entries, np.int32), np.zeros(entries)
        self.short = np.zeros(5, np.bool_)
        self.ends = np.zeros(1, np.bool_)
        """Whether any step has ended an episode."""

    def with_room(self) -> "_Found":
        names = {
            STATES: ("states", "first", "latest"),
            ROWS: ("action", "reward", "row_start"),
            ENTRIES: ("successor", "chance"),
        }
        if self.short[STATES]:
            self.slots, self.indexed[0] = np.zeros(4 * len(self.slots), np.int32), 0
        for name in (name for counter in names if self.short[counter] for name in names[counter]):
            old = getattr(self, name)
            setattr(self, name, np.zeros((4 * len(old), *old.shape[1:]), old.dtype))  # untouched pages cost nothing
            getattr(self, name)[: len(old)] = old
        self.short[:] = False
        return self

    def reindex(self) -> None:
        for number in range(self.indexed[0], self.count[STATES]):
            self.slots[self.slot_of(self.states[number])] = number + 1
        self.indexed[0] = self.count[STATES]

    def slot_of(self, state: np.ndarray) -> int:
        code = np.uint64(0)
        for i in range(self.size):
            code = (code + np.uint64(state[i] & 0x7FFFFFFFFFFFFFFF)) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(32)
        slot = np.int64(code >> np.uint64(1)) & (len(self.slots) - 1)
        while self.slots[slot] and not self.holds(self.slots[slot] - 1, state):
            slot = (slot + 1) & (len(self.slots) - 1)
        return slot  # type: ignore[return-value]

    def holds(self, number: int, state: np.ndarray) -> bool:
        same = True
        for i in range(self.size):
            same &= self.states[number, i] == state[i]
        return same

    def add(self, state: np.ndarray, chance: float, row_start: int) -> bool:
        """Add a successor to the row under way. Returns False if there is no room."""
        entry = self.count[ENTRIES] - 1
        if entry < row_start or not self.holds(self.successor[entry], state):
            self.short[STATES], self.short[ENTRIES] = (
                self.count[STATES] == len(self.states),
                entry + 1 == len(self.chance),
            )
            if self.short[STATES] or self.short[ENTRIES]:
                return False
            number = self.number_of(state)
            entry = self.latest[number]
            if not row_start <= entry < self.count[ENTRIES] or self.successor[entry] != number:
                entry = self.latest[number] = self.count[ENTRIES]
                self.successor[entry], self.chance[entry] = number, 0.0
                self.count[ENTRIES] += 1
        self.chance[entry] += chance
        return True

    def number_of(self, state: np.ndarray) -> int:
        slot = self.slot_of(state)
        if not self.slots[slot]:
            for i in range(self.size):
                self.states[self.count[STATES], i] = state[i]
            self.count[STATES] += 1
            self.slots[slot] = self.indexed[0] = self.count[STATES]
        return self.slots[slot] - 1


class _Explorer:
    """`run(n)` goes through up to n more outcomes. After FULL, a new explorer begins the unfinished call again."""

    method: str

    def __init__(self, model: Model, found: _Found) -> None:
        self.simulator, self.mask, self.n_actions = model.simulator, model.mask, model.spaces.n_actions
        self.found, self.rng = found, Odometer()
        self.outcomes = np.zeros(1, np.int64)
        """How many outcomes of the unfinished call have been seen."""
        self.sums = np.zeros(2)
        """Over those outcomes: the expected reward and the chance of ending."""


class _Starts(_Explorer):
    """Start states are numbered in the order of their entries, so the chances are the start distribution."""

    method = "reset"

    def run(self, n: int) -> int:
        self.found.reindex()
        for _ in range(n):
            state = self.simulator.reset(self.rng)
            require_state(state, self.found.size, True)
            if not self.found.add(state, self.rng.probability(), 0):
                return FULL
            self.outcomes[0] += 1
            if not self.rng.turn():
                return DONE
        return PAUSED


class _Steps(_Explorer):
    method = "step"

    def run(self, n: int) -> int:
        found, count = self.found, self.found.count
        found.reindex()
        while n > 0:
            if count[EXPLORED] == count[STATES]:
                return DONE
            if self.mask.allowed(found.states[count[EXPLORED]], int(count[NEXT_ACTION])):
                n += self.outcomes[0]
                status = self.explore(n)
                if status != DONE:
                    return status
                n -= self.outcomes[0]
                self.finish_row()
            else:
                n -= 1
            count[NEXT_ACTION] += 1
            if count[NEXT_ACTION] == self.n_actions:
                count[EXPLORED], count[NEXT_ACTION] = count[EXPLORED] + 1, 0
                found.first[count[EXPLORED]] = count[ROWS]
        return PAUSED

    def explore(self, until: int) -> int:
        """Add outcomes to the row of the next state and action, and pause when it has `until` of them."""
        found, rng = self.found, self.rng
        source, action, row = found.count[EXPLORED], int(found.count[NEXT_ACTION]), found.count[ROWS]
        found.short[ROWS] = row == len(found.reward)
        if found.short[ROWS]:
            return FULL
        state, outcomes, more = scratch(found.states, found.size), self.outcomes[0], True
        expected, ending = self.sums[REWARD], self.sums[ENDING]
        while more and outcomes < until:
            for i in range(found.size):
                state[i] = found.states[source, i]
            reward, done = self.simulator.step(editable(state), action, rng)
            chance = rng.probability()
            if done:
                ending += chance
            elif not found.add(state, chance, found.row_start[row]):
                return FULL
            expected += chance * reward
            outcomes += 1
            more = rng.turn()
        self.outcomes[0], self.sums[REWARD], self.sums[ENDING] = outcomes, expected, ending
        return PAUSED if more else DONE

    def finish_row(self) -> None:
        """Scale the row by the sum of its own entries, so that rounding does not look like a chance of ending."""
        found, row = self.found, self.found.count[ROWS]
        total = self.sums[ENDING]
        for entry in range(found.row_start[row], found.count[ENTRIES]):
            total += found.chance[entry]
        for entry in range(found.row_start[row], found.count[ENTRIES]):
            found.chance[entry] /= total
        found.ends[0] |= self.sums[ENDING] > NEGLIGIBLE
        found.action[row], found.reward[row] = found.count[NEXT_ACTION], self.sums[REWARD] / total
        found.row_start[row + 1] = found.count[ENTRIES]
        found.count[ROWS] += 1
        self.outcomes[0], self.sums[REWARD], self.sums[ENDING] = 0, 0.0, 0.0
