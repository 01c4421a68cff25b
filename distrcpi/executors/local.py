"""Pools of workers on this machine."""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from distrcpi.core.errors import InputError
from distrcpi.executors.base import Finished, TaskFunction
from distrcpi.executors.host import Work
from distrcpi.executors.local_worker import LocalWorker
from distrcpi.executors.pool import Pool, Worker

_WORTH_STARTING = 0.25  # seconds of work; less is over before a process could start


class LocalPool(Pool[bytes]):
    """Starts its processes at once."""

    latency = 3e-4

    def __init__(self, workers: int, timeout: float | None) -> None:
        super().__init__(timeout)
        self.workers = workers
        self.add_workers()

    def start_missing(self) -> list[LocalWorker]:
        return [LocalWorker(self.timeout) for _ in range(self.workers - len(self.started))]

    def publish(self, data: bytes) -> bytes:
        return data


class _Preparation(NamedTuple):
    work: Work
    shared: tuple


class LazyLocalPool(LocalPool):
    """The driver works alone until the job proves long enough, and then until one of several workers is ready."""

    def __init__(self, workers: int) -> None:
        self._start_at: float | None = None
        """When to start the processes. It is set by the first task."""
        self._has_had_a_worker = False
        self._shared: tuple = ()
        self._preparation: _Preparation | None = None
        super().__init__(workers, timeout=None)

    def prepare(self, function: TaskFunction, shared: tuple, *, long_job: bool) -> None:
        self._preparation = _Preparation(Work(function, None), shared)
        self._shared = shared
        if long_job:
            self._start_at = -math.inf
            self.add_workers()

    def attempts(self, function: TaskFunction, shared: tuple, tasks: Iterable) -> Iterator[Finished]:
        self._shared = shared
        return super().attempts(function, shared, tasks)

    def may_run_in_driver(self) -> bool:
        if self._start_at is None:
            self._start_at = time.monotonic() + _WORTH_STARTING
        return not self._has_had_a_worker

    def start_missing(self) -> list[LocalWorker]:
        if self.started:
            return super().start_missing()
        if self._start_at is None or time.monotonic() < self._start_at:
            return []
        if not self._can_send_shared():
            self._start_at = math.inf
            self.workers = 1
            return []
        return self._start_all()

    def _start_all(self) -> list[LocalWorker]:
        workers = super().start_missing()
        if self._preparation is not None:
            work, shared = self._preparation
            workers[0].run_before_ready(work.pickled(), self.handles(shared))
        return workers

    def _can_send_shared(self) -> bool:
        try:
            self.handles(self._shared)
        except InputError as error:
            logging.getLogger("distrcpi").warning("Running in one process. %s", error)
            return False
        return True

    def _mark_ready(self, worker: Worker[bytes]) -> None:
        super()._mark_ready(worker)
        self._has_had_a_worker = True
