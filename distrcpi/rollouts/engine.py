"""Run any number of rollouts of one policy on one model, and explain what goes wrong in them."""

import functools
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from distrcpi.compiler import bind, in_sequence
from distrcpi.core.errors import SimulatorError, blame
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.models.parts import Completing
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.processes import watchdog
from distrcpi.rollouts import loop
from distrcpi.rollouts.closing import Closer
from distrcpi.rollouts.loop import Loop, Progress, Queue, Refill, Resolve, Settle
from distrcpi.rollouts.successors import FirstStep, FirstSteps

_QUEUE_NUMBERS = 2**17  # state numbers in the queue; it then stays in the second-level cache, or near it
_MOST_TURNS = 256  # in one call of the loop
_BRIEF = 0.02  # seconds; while a call takes less, the next gets more turns


class Rollouts(NamedTuple):
    """Rollout i starts in `states[origin[i]]`."""

    states: np.ndarray
    origin: np.ndarray
    key: np.ndarray
    """Of each one's first step."""
    horizon: int | np.ndarray
    discount: float
    action: np.ndarray | None = None
    """First actions; by default, the policy's."""
    chained: np.ndarray | None = None
    """Whether each shares its key with the one before, so that the two may merge."""
    watched: np.ndarray = np.zeros(0, np.int64)
    """The numbers of those whose first steps are wanted, in any shape."""
    time_price: float = 0.0
    """What is taken off the reward of a timed step, for each unit of its time."""


class RolloutResults(NamedTuple):
    returns: np.ndarray
    steps: np.ndarray
    time: np.ndarray
    """The same as the steps, unless the model is timed. It is not known of chained rollouts."""
    measures: np.ndarray
    """(rollouts, measures) totals, discounted if the score is. Likewise not known of chained rollouts."""
    ended: np.ndarray
    """Whether the episode ended before the horizon."""
    states: np.ndarray
    """The final states, if they were asked for."""
    first_step: FirstStep
    steps_run: int = 0
    """In all. Those after a merge are not run."""


class Engine:
    """With a critic, all rollouts of a run must have one horizon."""

    def __init__(self, model: Model, policy: Policy, critic: Critic | None = None, *, watches: bool = False) -> None:
        self.model = model
        self.lanes = lanes = model.spaces.lanes(policy.width)
        lanes.repeating = model.spaces.integer_states
        self.capacity = max(_QUEUE_NUMBERS // max(lanes.state_size, 4), 8 * lanes.width)
        self.queue = Queue(self.capacity, lanes)
        self.queue.status[loop.DISCOUNTS_MEASURES] = model.objective.unit.measure == "discounted"
        progress = Progress(lanes)
        refill = bind(Refill(self.queue, lanes, progress))
        settle = bind(Settle(self.queue, lanes, progress))
        act = policy.bind(model, lanes)
        step = model.dynamics.stepper(lanes)
        if lanes.parts:
            step = in_sequence(bind(Completing(act, lanes)), step)
        if watches:
            self.first_steps = FirstSteps(self.queue, lanes, progress)
            step = in_sequence(step, bind(self.first_steps))
        self.closer = critic and Closer(model, critic, self.queue)
        self.loop = bind(Loop(self.queue.status, refill, act, step, settle))
        self.resolve = bind(Resolve(self.queue))

    def run(self, rollouts: Rollouts, *, keep_states: bool = False) -> RolloutResults:
        n = len(rollouts.origin)
        queue = self.queue
        rows = self.model.dynamics.to_rows(rollouts.states, reversible=keep_states)
        self.lanes.whole_episodes = rollouts.action is None
        queue.status[loop.STEPS_RUN] = 0
        queue.status[loop.KEEPS_STATES] = keep_states or self.closer is not None
        final_rows = np.empty((n if keep_states else 0, self.lanes.state_size), self.model.spaces.dtype)
        first_step = FirstStep.room_for(rollouts.watched, self.lanes)
        steps = np.empty(n, np.int64)
        elapsed = np.empty(n) if self.lanes.timed else steps
        measures = np.empty((n, self.lanes.n_measures))
        results = RolloutResults(np.empty(n), steps, elapsed, measures, np.empty(n, bool), final_rows, first_step)
        for part in self._queuefuls(rollouts):
            count = part.stop - part.start
            self._enqueue(rollouts, rows, part)
            self._drain()
            self._complete(rollouts, count)
            results.returns[part] = queue.returns[:count]
            results.steps[part] = queue.steps[:count]
            results.ended[part] = queue.ended[:count]
            results.measures[part] = queue.measures[:count]
            if self.lanes.timed:
                results.time[part] = queue.time[:count]
            if keep_states:
                final_rows[part] = queue.states[:count]
            if rollouts.watched.size:
                self.first_steps.copy(rollouts.watched, part, first_step)
        _require_finite(rollouts, results.returns)
        return results._replace(
            states=self.model.dynamics.from_rows(final_rows), steps_run=int(queue.status[loop.STEPS_RUN])
        )

    def _queuefuls(self, rollouts: Rollouts) -> Iterator[slice]:
        """Parts that fit the queue, and split no chain."""
        n = len(rollouts.origin)
        start = 0
        while start < n:
            stop = min(start + self.capacity, n)
            while rollouts.chained is not None and stop < n and rollouts.chained[stop]:
                stop -= 1
            yield slice(start, stop)
            start = stop

    def _enqueue(self, rollouts: Rollouts, rows: np.ndarray, part: slice) -> None:
        queue = self.queue
        count = part.stop - part.start
        rows.take(rollouts.origin[part], axis=0, out=queue.states[:count], mode="clip")
        queue.key[:count] = rollouts.key[part]
        queue.horizon[:count] = rollouts.horizon[part] if isinstance(rollouts.horizon, np.ndarray) else rollouts.horizon
        queue.action[:count] = -1 if rollouts.action is None else rollouts.action[part]
        queue.chained[:count] = False if rollouts.chained is None else rollouts.chained[part]
        queue.chained[count] = False
        queue.discount[0] = rollouts.discount
        queue.time_price[0] = rollouts.time_price
        queue.status[loop.BUSY] = queue.status[loop.NEXT] = 0
        queue.status[loop.QUEUED] = count
        queue.status[loop.POLICY_ACTS_FIRST] = rollouts.action is None
        queue.status[loop.ANY_CHAINED] = rollouts.chained is not None

    def _drain(self) -> None:
        turns = 1
        with blame(f"{self.model.name} or its policy"), self.model.dynamics.running():
            started = time.perf_counter()
            while not self.loop.run(turns):  # Ctrl-C and the watchdog are served in between
                watchdog.feed()
                now = time.perf_counter()
                turns = min(4 * turns, _MOST_TURNS) if now - started < _BRIEF else max(turns // 2, 1)
                started = now

    def _complete(self, rollouts: Rollouts, count: int) -> None:
        if self.closer:
            elapsed = self.queue.time[:count] if self.lanes.timed else int(rollouts.horizon)
            with blame(f"{self.model.name} or its critic"):
                self.closer.close(np.broadcast_to(rollouts.discount**elapsed, count))
        if self.queue.status[loop.ANY_CHAINED]:
            self.resolve.run(count)


def _require_finite(rollouts: Rollouts, returns: np.ndarray) -> None:
    finite = np.isfinite(returns)
    if not finite.all():
        bad = int(finite.argmin())
        action = "" if rollouts.action is None else f" with first action {rollouts.action[bad]}"
        raise SimulatorError(
            f"A rollout from state {rollouts.states[rollouts.origin[bad]]}{action} returned {returns[bad]}. "
            "Rewards must be finite"
        )


@functools.lru_cache(maxsize=4)
def engine_for(model: Model, policy: Policy, critic: Critic | None = None, *, watches: bool = False) -> Engine:
    """An engine that is kept for the next task."""
    return Engine(model, policy, critic, watches=watches)


def load_compiler() -> None:
    """Have numba load itself, which its first compiled function would otherwise wait for."""
    bind(Resolve(Queue(1, Lanes(1, np.dtype(np.int64)))))
