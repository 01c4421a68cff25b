"""Run any number of rollouts of one policy on one model, and explain what goes wrong in them."""

import functools
import time
from typing import NamedTuple

import numpy as np

from distrcpi.compiler import bind
from distrcpi.core.errors import SimulatorError, blame
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.processes import watchdog
from distrcpi.rollouts import loop
from distrcpi.rollouts.loop import Loop, Queue, Refill, Resolve, Settle, Track

_QUEUE_NUMBERS = 2**17  # state numbers in the queue; it then stays in the second-level cache, or near it
_MOST_TURNS, _BRIEF = 256, 0.02  # turns in one call of the loop, which grow while it takes under so many seconds


class Rollouts(NamedTuple):
    """Rollout i starts in `states[origin[i]]`."""

    states: np.ndarray
    origin: np.ndarray
    noise: np.ndarray
    horizon: int | np.ndarray
    discount: float
    action: np.ndarray | None = None
    """First actions; by default, the policy's."""
    chained: np.ndarray | None = None
    """Whether each shares its noise with the one before, so that the two may merge."""


class Outcomes(NamedTuple):
    returns: np.ndarray
    steps: np.ndarray
    ended: np.ndarray
    states: np.ndarray
    """The final states, if they were asked for."""


class Engine:
    def __init__(self, model: Model, rule: Policy) -> None:
        self.model, self.rule = model, rule
        self.lanes = lanes = model.spaces.lanes(rule.width)
        lanes.repeating = model.spaces.integer_states
        self.capacity = max(_QUEUE_NUMBERS // max(model.spaces.state_size, 4), 8 * lanes.width)
        self.queue, track = Queue(self.capacity, lanes), Track(lanes.width)
        refill, settle = bind(Refill(self.queue, lanes, track)), bind(Settle(self.queue, lanes, track))
        self.loop = bind(
            Loop(self.queue.status, refill, rule.bind(model, lanes), model.dynamics.stepper(lanes), settle)
        )
        self.resolve = bind(Resolve(self.queue))

    def run(self, jobs: Rollouts, *, keep_states: bool = False) -> Outcomes:
        n, queue, rows = len(jobs.origin), self.queue, self.model.dynamics.to_rows(jobs.states, reversible=keep_states)
        self.lanes.whole_episodes = jobs.action is None
        finals = np.empty((n if keep_states else 0, self.model.spaces.state_size), self.model.spaces.dtype)
        result = Outcomes(np.empty(n), np.empty(n, np.int64), np.empty(n, bool), finals)
        start = 0
        while start < n:
            stop = min(start + self.capacity, n)
            while jobs.chained is not None and stop < n and jobs.chained[stop]:
                stop -= 1
            part, count = slice(start, stop), stop - start
            self._enqueue(jobs, rows, part, keep_states)
            self._drain(count)
            result.returns[part], result.steps[part] = queue.returns[:count], queue.steps[:count]
            result.ended[part] = queue.ended[:count]
            if keep_states:
                finals[part] = queue.states[:count]
            start = stop
        _require_finite(jobs, result.returns)
        return result._replace(states=self.model.dynamics.from_rows(finals))

    def _enqueue(self, jobs: Rollouts, rows: np.ndarray, part: slice, keep_states: bool) -> None:
        queue, count = self.queue, part.stop - part.start
        rows.take(jobs.origin[part], axis=0, out=queue.states[:count], mode="clip")
        queue.noise[:count] = jobs.noise[part]
        queue.horizon[:count] = jobs.horizon[part] if isinstance(jobs.horizon, np.ndarray) else jobs.horizon
        queue.action[:count] = -1 if jobs.action is None else jobs.action[part]
        queue.chained[:count] = False if jobs.chained is None else jobs.chained[part]
        queue.chained[count], queue.discount[0], queue.status[:] = False, jobs.discount, 0
        queue.status[loop.QUEUED], queue.status[loop.KEEP] = count, keep_states
        queue.status[loop.FRESH], queue.status[loop.CHAINED] = jobs.action is None, jobs.chained is not None

    def _drain(self, count: int) -> None:
        status, turns = self.queue.status, 1
        with blame(f"{self.model.name} or its policy"), self.model.dynamics.running():
            started = time.perf_counter()
            while not self.loop.run(turns):  # Ctrl-C and the watchdog are served in between
                watchdog.feed()
                before, started = started, time.perf_counter()
                turns = min(4 * turns, _MOST_TURNS) if started - before < _BRIEF else max(turns // 2, 1)
        if status[loop.CHAINED]:
            self.resolve.run(count)


def _require_finite(jobs: Rollouts, returns: np.ndarray) -> None:
    if not (finite := np.isfinite(returns)).all():
        bad = int(finite.argmin())
        action = "" if jobs.action is None else f" with first action {jobs.action[bad]}"
        raise SimulatorError(
            f"A rollout from state {jobs.states[jobs.origin[bad]]}{action} returned {returns[bad]}. "
            "Rewards must be finite"
        )


@functools.lru_cache(maxsize=4)
def engine_for(model: Model, rule: Policy) -> Engine:
    """The engine of a model and a rule, kept for the next batch."""
    return Engine(model, rule)


def warm_up() -> None:
    """Have numba load itself, which its first compiled function would otherwise wait for."""
    bind(Resolve(Queue(1, Lanes(1, np.dtype(np.int64)))))
