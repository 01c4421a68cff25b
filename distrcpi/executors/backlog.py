"""A pool's account of the tasks that have no result yet."""

from collections import deque
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import NamedTuple

from distrcpi.executors.base import TaskFunction


class Unsent(NamedTuple):
    position: int
    task: object


class Backlog:
    """The tasks of one call of `attempts`. They are drawn one at a time, since each may be made on demand."""

    def __init__(self, function: TaskFunction, shared: tuple, tasks: Iterable) -> None:
        self.function = function
        self.shared = shared
        self.to_resend: deque[Submission] = deque()
        self.running = 0
        self._tasks = tasks
        self._unsent = (Unsent(position, task) for position, task in enumerate(tasks))
        self.upcoming = next(self._unsent, None)

    def advance(self) -> None:
        """The upcoming task has been dealt with."""
        self.upcoming = next(self._unsent, None)

    @property
    def needs_a_worker(self) -> bool:
        return self.upcoming is not None or bool(self.to_resend)

    def waiting(self, workers: int) -> int:
        """How many have no worker. Tasks made on demand are cut to suit the workers, so one for each is assumed."""
        if self.upcoming is None:
            unsent = 0
        elif isinstance(self._tasks, Sized):
            unsent = len(self._tasks) - self.upcoming.position
        else:
            unsent = workers
        return len(self.to_resend) + unsent


@dataclass
class Submission:
    """A task that has been sent to a worker.

    A worker may have died while it was idle, unnoticed, so a task's first loss proves nothing and costs no try.
    From then on the task goes only to a worker that has just answered a ping, and each loss counts.
    """

    backlog: Backlog
    position: int
    work: bytes
    pinging: bool = False
    lost_before: bool = False
    failed_tries: int = 0

    def count_loss(self) -> None:
        if self.lost_before:
            self.failed_tries += 1
        self.lost_before = True
