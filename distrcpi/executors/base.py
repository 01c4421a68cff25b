"""The interface of an executor, and the one that uses no other process."""

import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from distrcpi.core.errors import InputError
from distrcpi.executors.messages import Message


class TaskResult(NamedTuple):
    """What became of one task."""

    value: Any = None
    error: Exception | None = None
    trace: str = ""
    seconds: float = 0.0
    messages: tuple[Message, ...] = ()
    """What a worker logged meanwhile."""


def attempt(function: Callable[..., Any], *args: Any) -> TaskResult:
    start = time.perf_counter()
    try:
        return TaskResult(function(*args), seconds=time.perf_counter() - start)
    except Exception as error:
        return TaskResult(error=error, trace=traceback.format_exc())


class Executor(ABC):
    """Runs `function(*shared, task)` for many tasks. Each shared object is sent to a worker once."""

    workers = 1
    """How many tasks can run at once."""
    latency = 0.0
    """Roughly the seconds that sending a task costs. It sizes tasks, and so never affects a result."""

    @abstractmethod
    def attempts(
        self, function: Callable[..., Any], shared: tuple, tasks: Iterable
    ) -> Iterator[tuple[int, TaskResult]]:
        """Each task's position and outcome, as they finish."""

    def prepare(self, function: Callable[..., Any], shared: tuple, *, long_job: bool) -> None:  # noqa: B027
        """Offer work that nobody waits for, `function(*shared, None)`, and say if a `long_job` is sure to follow."""

    def map(self, function: Callable[..., Any], shared: tuple, tasks: Iterable) -> Iterator[TaskResult]:
        """The outcomes in order. The first failure is raised."""
        early, due = {}, 0
        for position, outcome in self.attempts(function, shared, tasks):
            if outcome.error is not None:
                if outcome.error.__traceback__ is None and not isinstance(outcome.error, InputError):
                    outcome.error.add_note(outcome.trace)
                raise outcome.error
            early[position] = outcome
            while due in early:
                yield early.pop(due)
                due += 1


class InProcess(Executor):
    def attempts(
        self, function: Callable[..., Any], shared: tuple, tasks: Iterable
    ) -> Iterator[tuple[int, TaskResult]]:
        return enumerate(attempt(function, *shared, task) for task in tasks)
