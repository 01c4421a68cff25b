"""The one rollout loop, for every kind of simulator and policy.

Rollouts wait in a queue and move into free lanes. A turn is: refill, act, advance, settle. The loop
is machine code if the policy and the simulator both are, and otherwise the same lines run in Python.

Paired rollouts that reach the same state at the same step have the same future. Neighbours in a
group are compared after each step, and the later one then leaves its lane and takes the earlier
one's return plus their difference so far. A group always starts together, so what merges, and hence
every rounding, does not depend on how the work was batched.
"""

from typing import Any

import numpy as np

from distrcpi.compiler import Routine
from distrcpi.core.keys import STEP
from distrcpi.models.lanes import Lanes

MAX_GROUP = 128
"""The most rollouts that may be chained; they must fit the lanes together."""

# The entries of `Queue.status`: lanes in use; the next rollout to start; the number queued; then flags for
# whether the policy chooses first actions, any are chained, and final states are kept.
BUSY, NEXT, QUEUED, FRESH, CHAINED, KEEP = range(6)


class Queue:
    """Rollouts to run and their outcomes, by position."""

    def __init__(self, capacity: int, lanes: Lanes) -> None:
        self.states = np.empty((capacity, lanes.state_size), lanes.states.dtype)
        """Start states; with KEEP, final states afterwards."""
        self.noise = np.empty(capacity, np.uint64)
        self.action = np.empty(capacity, np.int64)
        """The first action, or -1 throughout to leave it to the policy."""
        self.horizon = np.empty(capacity, np.int64)
        self.chained = np.zeros(capacity + 1, np.bool_)
        """Whether it shares its noise and horizon with the one before."""
        self.returns = np.empty(capacity)
        self.steps = np.empty(capacity, np.int64)
        self.ended = np.empty(capacity, np.bool_)
        self.leader = np.empty(capacity, np.int64)
        """The rollout that it merged into, or -1."""
        self.discount = np.ones(1)
        self.status = np.zeros(6, np.int64)


class Track:
    """Each lane's progress, and the links between the living members of a group."""

    def __init__(self, width: int) -> None:
        self.rollout = np.zeros(width, np.int64)
        self.total = np.zeros(width)
        self.weight = np.zeros(width)
        self.left = np.zeros(width, np.int64)
        self.peer = np.zeros(width, np.int64)
        """The lane of the previous living rollout of the group, or -1."""
        self.follower = np.zeros(width, np.int64)
        """The lane whose peer this is, or -1."""
        self.leaving = np.zeros(width + 8, np.int64)
        self.marks_by_eight = np.zeros(width // 8 + 2, np.uint64)
        self.marks = self.marks_by_eight.view(np.bool_)


class Refill:
    def __init__(self, queue: Queue, lanes: Lanes, track: Track) -> None:
        self.queue, self.lanes, self.track = queue, lanes, track

    def run(self, n: int) -> int:
        """Start as many whole groups as fit, after the n busy lanes. Returns the number now busy."""
        queue, lanes, track = self.queue, self.lanes, self.track
        first = queue.status[NEXT]
        stop = min(first + lanes.width - n, queue.status[QUEUED])
        while stop > first and queue.chained[stop]:
            stop -= 1
        for offset in range(stop - first):
            job, lane = np.uint64(first + offset), np.uint64(n + offset)
            for row in range(lanes.state_size):
                lanes.states[row, lane] = queue.states[job, row]
            lanes.key[lane], lanes.action[lane] = queue.noise[job], queue.action[job]
            track.rollout[lane], track.left[lane] = job, queue.horizon[job]
            track.total[lane], track.weight[lane] = 0.0, 1.0
            track.peer[lane] = n + offset - 1 if queue.chained[job] else -1
            track.follower[lane] = n + offset + 1 if queue.chained[first + offset + 1] else -1
        queue.status[NEXT] = stop
        return n + stop - first


class Settle:
    def __init__(self, queue: Queue, lanes: Lanes, track: Track) -> None:
        self.queue, self.lanes, self.track = queue, lanes, track

    def run(self, n: int) -> int:
        """Add up the step's rewards and free the lanes that finished or merged. Returns the number still busy."""
        lanes, track, discount = self.lanes, self.track, self.queue.discount[0]
        for i in range(n):
            track.total[i] += track.weight[i] * lanes.reward[i]
            track.weight[i] *= discount
            track.left[i] -= 1
            lanes.key[i] += STEP
        count = self.find_merged(n) if self.queue.status[CHAINED] else self.find_finished(n)
        for k in range(count):
            self.record(np.uint64(track.leaving[k]))
        for k in range(count - 1, -1, -1):
            n -= 1
            self.free(track.leaving[k], n)
        return n

    def finished(self, lane: int) -> bool:
        return self.lanes.done[lane] | (self.track.left[lane] == 0)

    def find_finished(self, n: int) -> int:
        """Few lanes finish in a turn, so they are marked in vectors and then looked for eight at a time."""
        track, count = self.track, np.uint64(0)
        for i in range(n):
            track.marks[i] = self.finished(i)
        track.marks[n : n + 8] = False
        for word in range((n + 7) // 8):
            if track.marks_by_eight[word]:
                for i in range(8 * word, 8 * word + 8):
                    track.leaving[count] = i
                    count += np.uint64(track.marks[np.uint64(i)])
        return np.int64(count)  # type: ignore[return-value]

    def find_merged(self, n: int) -> int:
        lanes, count = self.lanes, np.uint64(0)
        for i in range(n):
            peer = np.uint64(max(self.track.peer[i], 0))
            same = (self.track.peer[i] >= 0) & ~lanes.done[peer]
            for row in range(lanes.state_size):
                same &= lanes.states[row, i] == lanes.states[row, peer]
            self.track.leaving[count] = i
            count += np.uint64(same | self.finished(i))
        return np.int64(count)  # type: ignore[return-value]

    def record(self, lane: Any) -> None:
        queue, lanes, track = self.queue, self.lanes, self.track
        job = np.uint64(track.rollout[lane])
        if self.finished(lane):
            queue.leader[job], queue.returns[job] = -1, track.total[lane]
            queue.steps[job], queue.ended[job] = queue.horizon[job] - track.left[lane], lanes.done[lane]
            if queue.status[KEEP]:
                for row in range(lanes.state_size):
                    queue.states[job, row] = lanes.states[row, lane]
        else:
            peer = np.uint64(track.peer[lane])
            queue.leader[job], queue.returns[job] = track.rollout[peer], track.total[lane] - track.total[peer]

    def free(self, lane: int, last: int) -> None:
        """Unlink a lane and move the last busy one into it."""
        lanes, track = self.lanes, self.track
        to, source = np.uint64(lane), np.uint64(last)
        if self.queue.status[CHAINED]:
            self.link(track.peer[to], track.follower[to])
            if lane != last:
                peer, follower = track.peer[source], track.follower[source]
                self.link(peer, lane)
                self.link(lane, follower)
        for row in range(lanes.state_size):
            lanes.states[row, to] = lanes.states[row, source]
        lanes.key[to], track.rollout[to] = lanes.key[source], track.rollout[source]
        track.total[to], track.weight[to], track.left[to] = (
            track.total[source],
            track.weight[source],
            track.left[source],
        )

    def link(self, earlier: int, later: int) -> None:
        if earlier >= 0:
            self.track.follower[earlier] = later
        if later >= 0:
            self.track.peer[later] = earlier


class Resolve:
    def __init__(self, queue: Queue) -> None:
        self.queue = queue

    def run(self, n: int) -> int:
        """Complete the outcomes of merged rollouts. A leader always comes earlier in the queue."""
        queue = self.queue
        for job in range(n):
            leader = queue.leader[job]
            if leader >= 0:
                queue.returns[job] += queue.returns[leader]
                queue.steps[job], queue.ended[job] = queue.steps[leader], queue.ended[leader]
        return n


class Loop:
    def __init__(self, status: np.ndarray, refill: Routine, act: Routine, advance: Routine, settle: Routine) -> None:
        self.status, self.refill, self.act, self.advance, self.settle = status, refill, act, advance, settle

    def run(self, turns: int) -> int:
        """Take up to `turns` turns. Returns 1 once the queue and the lanes are empty."""
        status = self.status
        for _ in range(turns):
            under_way = status[BUSY]
            n = status[BUSY] = self.refill.run(under_way)
            if n == 0:
                return 1
            self.act.run(n if status[FRESH] else under_way)
            self.advance.run(n)
            status[BUSY] = self.settle.run(n)
        return 0
