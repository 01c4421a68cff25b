"""Routines that call a simulator once for each combination of draws, and add the outcomes to a table."""

from abc import ABC, abstractmethod

import numpy as np

from distrcpi.compiler.columns import scratch
from distrcpi.exact.enumeration.outcomes import EnumeratingRng
from distrcpi.exact.enumeration.partial import ACTION, ENDING, OUTCOMES, REWARD, ROWS, STATE, TIME, PartialTable
from distrcpi.models.calls import editable, elapsed_in, require_state
from distrcpi.models.model import Model
from distrcpi.models.stepping import caller_for

# What `run` returns:
DONE = 0
PAUSED = 1  # it may be called again
RESTART = 2  # a new explorer must begin the unfinished row again, as when the table is full


class Explorer(ABC):
    method: str
    """The simulator's, for messages."""

    def __init__(self, model: Model, table: PartialTable) -> None:
        self.simulator = model.dynamics.simulator
        self.mask = model.mask
        self.n_actions = model.spaces.n_actions
        self.timed = model.spaces.timed
        self.discount = model.objective.discount
        self.caller = caller_for(model.spaces.n_measures)
        self.measures = np.zeros(model.spaces.n_measures)
        self.table = table
        self.rng = EnumeratingRng()

    @abstractmethod
    def run(self, n: int) -> int:
        """Go through up to n more outcomes."""


class ResetExplorer(Explorer):
    """Gathers the start states in the unfinished row."""

    method = "reset"

    def run(self, n: int) -> int:
        table = self.table
        table.known.rehash()
        for _ in range(n):
            state = self.simulator.reset(self.rng)
            require_state(state, table.known.state_size, True)
            if not table.add(state, self.rng.probability(), 0):
                return RESTART
            table.count[OUTCOMES] += 1
            if not self.rng.advance():
                return DONE
        return PAUSED


class StepExplorer(Explorer):
    """Makes a row for each allowed action of each known state, until no new state appears."""

    method = "step"

    def run(self, n: int) -> int:
        table = self.table
        count = table.count
        table.known.rehash()
        while n > 0:
            if count[STATE] == table.known.n_states():
                return DONE
            if self.mask.allowed(table.known.states[count[STATE]], int(count[ACTION])):
                outcomes_before = count[OUTCOMES]
                status = self._fill_row(outcomes_before + n)
                if status != DONE:
                    return status
                n -= count[OUTCOMES] - outcomes_before
                table.finish_row()
            else:
                n -= 1
            table.move_to_next_pair(self.n_actions)
        return PAUSED

    def _fill_row(self, most_outcomes: int) -> int:
        """Add outcomes to the unfinished row. Its sums are held in local variables meanwhile, which is faster."""
        table = self.table
        known = table.known
        if not table.has_room_for_row():
            return RESTART
        number = table.count[STATE]
        action = int(table.count[ACTION])
        first_entry = table.row_start[table.count[ROWS]]
        outcomes = table.count[OUTCOMES]
        expected_reward = table.sums[REWARD]
        ending = table.sums[ENDING]
        expected_time = table.sums[TIME]

        state = scratch(known.states, known.state_size)
        has_more = True
        while has_more and outcomes < most_outcomes:
            for i in range(known.state_size):
                state[i] = known.states[number, i]
            answer = self.caller.step(self.simulator, editable(state), action, self.rng, self.measures)
            elapsed = elapsed_in(answer, self.timed)
            probability = self.rng.probability()
            going_on = probability * self.discount**elapsed if self.timed else probability
            if answer[1]:
                ending += probability
            elif table.add(state, going_on, first_entry):
                ending += probability - going_on
            else:
                return RESTART
            expected_reward += probability * answer[0]
            expected_time += probability * elapsed
            outcomes += 1
            has_more = self.rng.advance()

        table.count[OUTCOMES] = outcomes
        table.sums[REWARD] = expected_reward
        table.sums[ENDING] = ending
        table.sums[TIME] = expected_time
        return PAUSED if has_more else DONE
