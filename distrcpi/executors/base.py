"""The interface of an executor, and the one that uses no other process."""

import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from distrcpi.core.errors import InputError
from distrcpi.executors.messages import Message

TaskFunction = Callable[..., object]
"""It is called as `function(*shared, task)`."""


class TaskResult(NamedTuple):
    """What became of one task."""

    value: Any = None
    error: Exception | None = None
    trace: str = ""
    seconds: float = 0.0
    messages: tuple[Message, ...] = ()
    """What a worker logged meanwhile."""


class Finished(NamedTuple):
    position: int
    """Of the task, among those that were given."""
    result: TaskResult


def attempt(function: TaskFunction, *args: object) -> TaskResult:
    start = time.perf_counter()
    try:
        value = function(*args)
    except Exception as error:
        return TaskResult(error=error, trace=traceback.format_exc())
    return TaskResult(value, seconds=time.perf_counter() - start)


class Executor(ABC):
    """Runs `function(*shared, task)` for many tasks. Each shared object is sent to a worker once."""

    workers = 1
    """How many tasks can run at once."""
    latency = 0.0
    """Roughly the seconds that sending a task costs. It sizes tasks, and so never affects a result."""

    @abstractmethod
    def attempts(self, function: TaskFunction, shared: tuple, tasks: Iterable) -> Iterator[Finished]:
        """The result of each task, failed or not, as they finish."""

    def map(self, function: TaskFunction, shared: tuple, tasks: Iterable) -> Iterator[TaskResult]:
        """The results in order. The first failure is raised."""
        early: dict[int, TaskResult] = {}
        due = 0
        for position, result in self.attempts(function, shared, tasks):
            _raise_if_failed(result)
            early[position] = result
            while due in early:
                yield early.pop(due)
                due += 1

    def prepare(self, function: TaskFunction, shared: tuple, *, long_job: bool) -> None:  # noqa: B027
        """Offer work that nobody waits for, `function(*shared, None)`, and say if a `long_job` is sure to follow."""

    def close(self) -> None:  # noqa: B027
        """End the workers."""


def _raise_if_failed(result: TaskResult) -> None:
    error = result.error
    if error is None:
        return
    came_from_a_worker = error.__traceback__ is None
    if came_from_a_worker and not isinstance(error, InputError):
        error.add_note(result.trace)
    raise error


class InProcess(Executor):
    def attempts(self, function: TaskFunction, shared: tuple, tasks: Iterable) -> Iterator[Finished]:
        for position, task in enumerate(tasks):
            yield Finished(position, attempt(function, *shared, task))
