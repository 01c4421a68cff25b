"""The one rollout loop, for every kind of simulator and policy.

Rollouts wait in a queue and move into free lanes. A turn is: refill, act, step, settle. The loop
is machine code if the policy and the simulator both are, and otherwise the same lines run in Python.

Paired rollouts that reach the same state at the same step have the same future. Neighbours in a
group are compared after each step, and the later one then leaves its lane and takes the earlier
one's return plus their difference so far. A group always starts together, so what merges, and hence
every rounding, does not depend on how the work was batched.

Where steps differ in length, the discount is per unit of time, and rollouts merge only if they have
as much of it left.
"""

import numpy as np

from distrcpi.compiler import Routine
from distrcpi.core.keys import STEP
from distrcpi.models.lanes import Lanes

MAX_GROUP = 128
"""The most rollouts that may be chained; they must fit the lanes together."""

# The entries of `Queue.status`
BUSY = 0  # how many lanes are in use
NEXT = 1  # the next rollout to start
QUEUED = 2  # how many rollouts are in the queue
POLICY_ACTS_FIRST = 3  # whether the policy chooses the first actions too
ANY_CHAINED = 4  # whether rollouts may merge
KEEPS_STATES = 5  # whether final states are put back in the queue
STEPS_RUN = 6  # in all, so without those that merging saved
DISCOUNTS_MEASURES = 7  # whether they count as the reward does, or in full


class Queue:
    """Rollouts to run and their results, by position."""

    def __init__(self, capacity: int, lanes: Lanes) -> None:
        self.states = np.empty((capacity, lanes.state_size), lanes.states.dtype)
        """Start states; with KEEPS_STATES, final states afterwards."""
        self.key = np.empty(capacity, np.uint64)
        self.action = np.empty(capacity, np.int64)
        """The first action, or -1 throughout to leave it to the policy."""
        self.horizon = np.empty(capacity, np.int64)
        self.chained = np.zeros(capacity + 1, np.bool_)
        """Whether it shares its key and horizon with the one before."""
        self.returns = np.empty(capacity)
        self.steps = np.empty(capacity, np.int64)
        self.time = np.zeros(capacity)
        """Only in timed lanes, and of rollouts that did not merge."""
        self.measures = np.zeros((capacity, lanes.n_measures))
        """Their totals, likewise of rollouts that did not merge."""
        self.ended = np.empty(capacity, np.bool_)
        self.merged_into = np.empty(capacity, np.int64)
        """The rollout that it merged into, or -1."""
        self.discount = np.ones(1)
        self.time_price = np.zeros(1)
        self.status = np.zeros(8, np.int64)


class Progress:
    """Each lane's progress, and the links between those rollouts of a group that are still running."""

    def __init__(self, lanes: Lanes) -> None:
        width = lanes.width
        self.rollout = np.zeros(width, np.int64)
        self.total = np.zeros(width)
        """The return so far."""
        self.weight = np.zeros(width)
        """Of the next reward."""
        self.time = np.zeros(width)
        self.measures = np.zeros_like(lanes.measures)
        self.steps_left = np.zeros(width, np.int64)
        self.peer = np.zeros(width, np.int64)
        """The lane of the previous running rollout of the group, or -1."""
        self.follower = np.zeros(width, np.int64)
        """The lane whose peer this is, or -1."""
        self.leaving = np.zeros(width + 8, np.int64)
        """The lanes that finished or merged in this turn."""
        self.marks_by_eight = np.zeros(width // 8 + 2, np.uint64)
        self.marks = self.marks_by_eight.view(np.bool_)
        """Whether each lane has finished."""


class Refill:
    def __init__(self, queue: Queue, lanes: Lanes, progress: Progress) -> None:
        self.queue = queue
        self.lanes = lanes
        self.progress = progress

    def run(self, n: int) -> int:
        """Start as many whole groups as fit, after the n busy lanes. Returns the number now busy."""
        queue = self.queue
        lanes = self.lanes
        progress = self.progress
        first = queue.status[NEXT]
        stop = min(first + lanes.width - n, queue.status[QUEUED])
        while stop > first and queue.chained[stop]:
            stop -= 1
        for offset in range(stop - first):
            rollout = np.uint64(first + offset)
            lane = np.uint64(n + offset)
            for row in range(lanes.state_size):
                lanes.states[row, lane] = queue.states[rollout, row]
            lanes.key[lane] = queue.key[rollout]
            lanes.action[lane] = queue.action[rollout]
            progress.rollout[lane] = rollout
            progress.steps_left[lane] = queue.horizon[rollout]
            progress.total[lane] = 0.0
            progress.weight[lane] = 1.0
            if lanes.timed:
                progress.time[lane] = 0.0
            for k in range(lanes.n_measures):
                progress.measures[k, lane] = 0.0
            progress.peer[lane] = n + offset - 1 if queue.chained[rollout] else -1
            progress.follower[lane] = n + offset + 1 if queue.chained[first + offset + 1] else -1
        queue.status[NEXT] = stop
        return n + stop - first


class Settle:
    def __init__(self, queue: Queue, lanes: Lanes, progress: Progress) -> None:
        self.queue = queue
        self.lanes = lanes
        self.progress = progress

    def run(self, n: int) -> int:
        """Add up the step's rewards and free the lanes that finished or merged. Returns the number still busy."""
        lanes = self.lanes
        progress = self.progress
        discount = self.queue.discount[0]
        discounts_measures = self.queue.status[DISCOUNTS_MEASURES]
        for k in range(lanes.n_measures):
            for i in range(n):
                progress.measures[k, i] += lanes.measures[k, i] * (progress.weight[i] if discounts_measures else 1.0)
        for i in range(n):
            if lanes.timed:
                self.add_timed_step(i, discount)
            else:
                progress.total[i] += progress.weight[i] * lanes.reward[i]
                progress.weight[i] *= discount
            progress.steps_left[i] -= 1
            lanes.key[i] += STEP
        count = self.find_merged(n) if self.queue.status[ANY_CHAINED] else self.find_finished(n)
        for k in range(count):
            self.record(np.uint64(progress.leaving[k]))
        for k in range(count - 1, -1, -1):
            n -= 1
            self.free(progress.leaving[k], n)
        return n

    def add_timed_step(self, lane: int, discount: float) -> None:
        progress = self.progress
        elapsed = self.lanes.elapsed[lane]
        progress.total[lane] += progress.weight[lane] * (self.lanes.reward[lane] - self.queue.time_price[0] * elapsed)
        progress.time[lane] += elapsed
        if discount != 1:
            progress.weight[lane] *= discount**elapsed

    def finished(self, lane: int | np.uint64) -> bool:
        return self.lanes.done[lane] | (self.progress.steps_left[lane] == 0)

    def find_finished(self, n: int) -> int:
        """Few lanes finish in a turn, so they are marked in vectors and then looked for eight at a time."""
        progress = self.progress
        count = np.uint64(0)
        for i in range(n):
            progress.marks[i] = self.finished(i)
        progress.marks[n : n + 8] = False
        for word in range((n + 7) // 8):
            if progress.marks_by_eight[word]:
                for i in range(8 * word, 8 * word + 8):
                    progress.leaving[count] = i
                    count += np.uint64(progress.marks[np.uint64(i)])
        return np.int64(count)  # type: ignore[return-value]

    def find_merged(self, n: int) -> int:
        """Lists those that finished too. Each lane is written down, and counted only if it leaves: no branch."""
        lanes = self.lanes
        count = np.uint64(0)
        for i in range(n):
            peer = np.uint64(max(self.progress.peer[i], 0))
            same = (self.progress.peer[i] >= 0) & ~lanes.done[peer]
            if lanes.timed:
                same &= self.progress.weight[i] == self.progress.weight[peer]
            for row in range(lanes.state_size):
                same &= lanes.states[row, i] == lanes.states[row, peer]
            self.progress.leaving[count] = i
            count += np.uint64(same | self.finished(i))
        return np.int64(count)  # type: ignore[return-value]

    def record(self, lane: np.uint64) -> None:
        queue = self.queue
        lanes = self.lanes
        progress = self.progress
        rollout = np.uint64(progress.rollout[lane])
        if self.finished(lane):
            queue.merged_into[rollout] = -1
            queue.returns[rollout] = progress.total[lane]
            queue.steps[rollout] = queue.horizon[rollout] - progress.steps_left[lane]
            queue.ended[rollout] = lanes.done[lane]
            if lanes.timed:
                queue.time[rollout] = progress.time[lane]
            for k in range(lanes.n_measures):
                queue.measures[rollout, k] = progress.measures[k, lane]
            if queue.status[KEEPS_STATES]:
                for row in range(lanes.state_size):
                    queue.states[rollout, row] = lanes.states[row, lane]
        else:
            peer = np.uint64(progress.peer[lane])
            queue.merged_into[rollout] = progress.rollout[peer]
            queue.returns[rollout] = progress.total[lane] - progress.total[peer]

    def free(self, lane: int, last: int) -> None:
        """Unlink a lane and move the last busy one into it."""
        lanes = self.lanes
        progress = self.progress
        to = np.uint64(lane)
        source = np.uint64(last)
        if self.queue.status[ANY_CHAINED]:
            self.link(progress.peer[to], progress.follower[to])
            if lane != last:
                peer = progress.peer[source]
                follower = progress.follower[source]
                self.link(peer, lane)
                self.link(lane, follower)
        for row in range(lanes.state_size):
            lanes.states[row, to] = lanes.states[row, source]
        lanes.key[to] = lanes.key[source]
        progress.rollout[to] = progress.rollout[source]
        progress.total[to] = progress.total[source]
        progress.weight[to] = progress.weight[source]
        if lanes.timed:
            progress.time[to] = progress.time[source]
        for k in range(lanes.n_measures):
            progress.measures[k, to] = progress.measures[k, source]
        progress.steps_left[to] = progress.steps_left[source]

    def link(self, earlier: int, later: int) -> None:
        if earlier >= 0:
            self.progress.follower[earlier] = later
        if later >= 0:
            self.progress.peer[later] = earlier


class Resolve:
    def __init__(self, queue: Queue) -> None:
        self.queue = queue

    def run(self, n: int) -> int:
        """Complete the results of merged rollouts. The one merged into always comes earlier in the queue."""
        queue = self.queue
        for rollout in range(n):
            merged_into = queue.merged_into[rollout]
            if merged_into >= 0:
                queue.returns[rollout] += queue.returns[merged_into]
                queue.steps[rollout] = queue.steps[merged_into]
                queue.ended[rollout] = queue.ended[merged_into]
        return n


class Loop:
    def __init__(self, status: np.ndarray, refill: Routine, act: Routine, step: Routine, settle: Routine) -> None:
        self.status = status
        self.refill = refill
        self.act = act
        self.step = step
        self.settle = settle

    def run(self, turns: int) -> int:
        """Take up to `turns` turns. Returns 1 once the queue and the lanes are empty."""
        status = self.status
        for _ in range(turns):
            under_way = status[BUSY]
            n = self.refill.run(under_way)
            status[BUSY] = n
            if n == 0:
                return 1
            self.act.run(n if status[POLICY_ACTS_FIRST] else under_way)
            self.step.run(n)
            status[STEPS_RUN] += n
            status[BUSY] = self.settle.run(n)
        return 0
