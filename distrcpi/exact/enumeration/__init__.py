"""A simulator as a table: every reachable state, under every action and every combination of draws.

`outcomes` goes through the draws of one call, `explorers` through the calls, and `partial` holds what they find.
"""

import pickle
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from distrcpi.checks.trial import Trial, apply_findings, run_trial
from distrcpi.compiler import Routine
from distrcpi.core.errors import InputError, SimulatorError, blame
from distrcpi.exact.enumeration.explorers import DONE, PAUSED, RESTART, Explorer, ResetExplorer, StepExplorer
from distrcpi.exact.enumeration.partial import ENTRIES, OUTCOMES, ROWS, PartialTable
from distrcpi.exact.timed import require_time_to_pass
from distrcpi.models.model import Model
from distrcpi.policies.random_actions import RandomPolicy
from distrcpi.tabular.mdp import TabularMDP, require_finite_rewards

MAX_STATES = 5_000_000
MAX_TRANSITIONS = 300_000_000
MAX_OUTCOMES = 10_000_000  # of one call

# Compiled code cannot be interrupted, so it pauses at least about this often.
_SECONDS_PER_PAUSE = 0.05
_OUTCOMES_PER_PAUSE = 10_000


def enumerate_model(model: Model, max_states: int = MAX_STATES) -> TabularMDP:
    """A trial comes first. Another follows from a sample of the states found, which episodes may seldom reach."""
    if model.varied:
        raise InputError("A Family cannot be solved whole. Take one of its members, such as family.member(name=value).")
    if not model.spaces.integer_states:
        raise InputError(f"{model.name} has float states. Only a model with integer states can be solved exactly.")
    model = apply_findings(run_trial(model, [RandomPolicy()], Trial()), model)
    parts = model.spaces.parts
    names = model.names
    model = model.flattened()
    mdp = _enumerate(model, max_states)
    findings = run_trial(model, [RandomPolicy()], Trial(starts=np.asarray(mdp.states), horizon=1))
    if findings.disagreement:
        mdp = _enumerate(apply_findings(findings, model), max_states)
    if parts:
        return replace(mdp, entry_names=names.state, actions=list(np.ndindex(parts)), part_names=names.actions)
    return replace(mdp, entry_names=names.state, actions=names.actions or mdp.actions)


def _enumerate(model: Model, max_states: int) -> TabularMDP:
    table = PartialTable(model.spaces.state_size)
    with blame(f"{model.name} cannot be solved exactly: it"), _without_global_draws(model):
        _Search(ResetExplorer, model, table, max_states).run()
        start = table.take_start_distribution()
        _Search(StepExplorer, model, table, max_states).run()
    mdp = table.as_mdp(start, model.spaces, model.objective)
    _require_actions_and_finite_rewards(mdp)
    return mdp


def _require_actions_and_finite_rewards(mdp: TabularMDP) -> None:
    if mdp.terminal.any():
        raise InputError(f"No action is allowed in state {mdp.states[int(mdp.terminal.argmax())]}.")
    require_finite_rewards(mdp)
    require_time_to_pass(mdp)


@contextmanager
def _without_global_draws(model: Model) -> Iterator[None]:
    """One such draw, however rare, would be taken for a certainty."""
    before = _state_of_global_generators()
    yield
    if before != _state_of_global_generators():
        raise SimulatorError(f"{model.name} draws from np.random or random. It must take all randomness from rng.")


def _state_of_global_generators() -> bytes:
    return pickle.dumps((np.random.get_state(), random.getstate()))


class _Search:
    """Runs explorers of one kind until they are done, giving the table more room whenever it needs that.

    A row on which compiled code fails is begun again in Python, which gives the answer or the error.
    """

    def __init__(self, kind: type[Explorer], model: Model, table: PartialTable, max_states: int) -> None:
        self._kind = kind
        self._model = model
        self._table = table
        self._max_states = max_states
        self._outcomes_per_pause = 1
        self._failed_row: int | None = None

    @np.errstate(over="ignore")  # hashes wrap, which Python would report
    def run(self) -> None:
        status = RESTART
        while status != DONE:
            if status == RESTART:
                routine = self._restart()
            began = time.perf_counter()
            status = self._run_until_pause(routine)
            self._adjust_pace(time.perf_counter() - began)
            self._require_within_limits()

    def _restart(self) -> Routine:
        self._table.make_room()
        self._table.clear_unfinished_row()
        explorer = self._kind(self._model, self._table)
        if self._table.count[ROWS] == self._failed_row:
            return Routine(explorer)
        return self._model.dynamics.bind(explorer)

    def _run_until_pause(self, routine: Routine) -> int:
        try:
            status = routine.run(self._outcomes_per_pause)
        except Exception:
            if not routine.compiled:
                raise
            self._failed_row = self._table.count[ROWS]
            self._outcomes_per_pause = 1
            return RESTART
        if status == PAUSED and self._is_past_failed_row():
            self._failed_row = None
            return RESTART
        return status

    def _is_past_failed_row(self) -> bool:
        return self._failed_row is not None and self._table.count[ROWS] > self._failed_row

    def _adjust_pace(self, seconds: float) -> None:
        outcomes = self._outcomes_per_pause
        affordable = int(outcomes * _SECONDS_PER_PAUSE / max(seconds, 1e-9)) + 1
        self._outcomes_per_pause = min(affordable, 2 * outcomes, _OUTCOMES_PER_PAUSE)

    def _require_within_limits(self) -> None:
        name = self._model.name
        table = self._table
        if table.count[OUTCOMES] > MAX_OUTCOMES:
            raise InputError(
                f"One call of {name}.{self._kind.method} has more than {MAX_OUTCOMES:,} combinations of draws, the "
                "limit for an exact solution. Draw a sum at once, as rng.binomial(n, p) does for n coin flips."
            )
        if table.known.n_states() > self._max_states or table.count[ENTRIES] > MAX_TRANSITIONS:
            raise InputError(
                f"{name} has more than {self._max_states:,} reachable states or {MAX_TRANSITIONS:,} transitions, the "
                "limit for an exact solution. Bound its states, or raise max_states."
            )
