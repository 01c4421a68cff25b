"""Close the rollouts that the horizon cut short, by adding the critic's value of their last states."""

import numpy as np

from distrcpi.compiler import bind
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.policies.critic import Critic
from distrcpi.rollouts.loop import Queue


class Closer:
    """It works on a queue that has kept its final states. A rollout that merged is closed through the other one."""

    def __init__(self, model: Model, critic: Critic, queue: Queue) -> None:
        self._lanes = lanes = model.spaces.lanes(critic.predictor.width)
        lanes.repeating = model.spaces.integer_states
        self._queue = queue
        self._gatherer = _Gather(queue, lanes)
        self._gather = bind(self._gatherer)
        self._value = critic.bind(model, lanes)

    def close(self, weights: np.ndarray) -> None:
        """Close the first rollouts, given what each has left of the discount."""
        self._gatherer.next[0] = 0
        while n := self._gather.run(len(weights)):
            self._value.run(n)
            closed = self._gatherer.rollout[:n]
            self._queue.returns[closed] += weights[closed] * self._lanes.value[:n]


class _Gather:
    def __init__(self, queue: Queue, lanes: Lanes) -> None:
        self.queue = queue
        self.lanes = lanes
        self.next = np.zeros(1, np.int64)
        """The first rollout that has not been looked at."""
        self.rollout = np.zeros(lanes.width, np.int64)
        """The one in each lane."""

    def run(self, count: int) -> int:
        """Fill the lanes with more of the final states that need a value, and return how many."""
        queue = self.queue
        lanes = self.lanes
        rollout = self.next[0]
        n = 0
        while rollout < count and n < lanes.width:
            if queue.merged_into[rollout] < 0 and not queue.ended[rollout]:
                for row in range(lanes.state_size):
                    lanes.states[row, n] = queue.states[rollout, row]
                self.rollout[n] = rollout
                n += 1
            rollout += 1
        self.next[0] = rollout
        return n
