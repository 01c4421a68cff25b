"""Scheduling over workers that may come late, die or hang. Subclasses supply the workers."""

import itertools
import logging
import pickle
import queue
import time
from abc import abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol

from distrcpi.errors import WorkerError
from distrcpi.executors.base import Executor, Outcome, attempt
from distrcpi.executors.host import keep_recent, versions
from distrcpi.executors.shipping import pack

TRIES = 4
HUNG_AFTER = 300.0
START_WITHIN = 60.0
_log = logging.getLogger("distrcpi")


class Worker(Protocol):
    greeting: Future
    """Its `versions()`, once it is ready."""

    def submit(self, message: bytes, parcels: dict[int, Any]) -> Future:
        """Run a task. The future fails only if the worker is lost."""

    def kill(self) -> None: ...


class _Job(NamedTuple):
    position: int
    message: bytes
    losses: Counter
    """By position. Shared by, and so identifies, the jobs of one call of `attempts`."""


class Pool(Executor):
    def __init__(self, timeout: float | None) -> None:
        self.patience, self._start_within = timeout or HUNG_AFTER, max(timeout or START_WITHIN, 15.0)
        self.crew: set[Worker] = set()
        self._ready: set[Worker] = set()
        self._idle: list[Worker] = []
        self._events: queue.SimpleQueue[tuple[Worker, _Job | None, Future]] = queue.SimpleQueue()
        self._parcels: dict[int, tuple[Any, int, Any]] = {}
        self._serial = itertools.count()
        self._stillborn = 0
        self._versions: dict[str, str] = {}

    @abstractmethod
    def hire(self) -> Iterable[Worker]:
        """Start the workers that are missing from `crew`."""

    def publish(self, data: bytes) -> Any:
        """What `Worker.submit` takes for a shared object."""
        return data

    def may_work_here(self) -> bool:
        """Whether the driver runs tasks itself for as long as no worker is ready."""
        return False

    def close(self) -> None:
        while self.crew:
            self.crew.pop().kill()

    def attempts(self, function: Callable[..., Any], shared: tuple, tasks: Iterable) -> Iterator[tuple[int, Outcome]]:
        pending, losses, running = enumerate(tasks), Counter[int](), 0
        again: deque[_Job] = deque()
        upcoming, alone_since = next(pending, None), time.monotonic()
        while upcoming or again or running:
            self._recruit()
            while self._idle and (again or upcoming):
                if not again and upcoming:
                    again.append(_Job(upcoming[0], pickle.dumps((function, upcoming[1]), 5), losses))
                    self._send(again.pop(), shared)
                    upcoming = next(pending, None)
                else:
                    self._send(again.popleft(), shared)
                running += 1
            if upcoming and not self._ready and self._events.empty() and self.may_work_here():
                yield upcoming[0], attempt(function, *shared, upcoming[1])
                upcoming, alone_since = next(pending, None), time.monotonic()
                continue
            alone_since = time.monotonic() if self._ready else self._wait_for_crew(alone_since)
            job, outcome = self._next_event()
            if job is None or job.losses is not losses:
                continue
            running -= 1
            if outcome is not None:
                yield job.position, outcome
            elif losses[job.position] < TRIES:
                again.append(job)
            else:
                error = WorkerError(
                    f"A task lost its worker {TRIES} times: the simulator crashes, runs out of memory, "
                    f"or hangs for {self.patience:g} s (the timeout)."
                )
                yield job.position, Outcome(error=error, trace=str(error))

    def _recruit(self) -> None:
        for worker in self.hire():
            self.crew.add(worker)
            self._watch(worker, None, worker.greeting)

    def _watch(self, worker: Worker, job: _Job | None, future: Future) -> None:
        future.add_done_callback(lambda done: self._events.put((worker, job, done)))

    def _send(self, job: _Job, shared: tuple) -> None:
        parcels = dict(self._parcel(obj) for obj in shared)
        worker = self._idle.pop()
        self._watch(worker, job, worker.submit(job.message, parcels))

    def _parcel(self, obj: Any) -> tuple[int, Any]:
        return keep_recent(self._parcels, id(obj), lambda: (obj, next(self._serial), self.publish(pack(obj))))[1:]

    def _next_event(self) -> tuple[_Job | None, Outcome | None]:
        """Wait a moment for news. A job with no outcome lost its worker."""
        try:
            worker, job, future = self._events.get(timeout=0.5)
        except queue.Empty:
            return None, None
        if (error := future.exception()) is not None:
            self._lose(worker, job, error)
            return job, None
        if job is None:
            self._admit(worker, future.result())
        self._idle.append(worker)
        return job, job and pickle.loads(future.result())

    def _admit(self, worker: Worker, theirs: dict[str, str]) -> None:
        self._versions = self._versions or versions()
        if theirs != self._versions:
            raise WorkerError(f"A worker has {theirs}, but the driver has {self._versions}. Install the same on all.")
        self._ready.add(worker)
        self._stillborn = 0

    def _lose(self, worker: Worker, job: _Job | None, error: BaseException) -> None:
        self.crew.discard(worker)
        self._ready.discard(worker)
        worker.kill()
        if job is not None:
            job.losses[job.position] += 1
            _log.warning("A worker was lost; its work will be sent again.")
            return
        self._stillborn += 1
        if self._stillborn >= TRIES * self.workers and not self._ready:
            raise WorkerError(f"Workers fail as they start: {error}")

    def _wait_for_crew(self, since: float) -> float:
        if time.monotonic() - since > self._start_within:
            raise WorkerError(
                f"No worker started within {self._start_within:g} s: there seem to be no free CPUs. "
                "Free some, add nodes, or raise the timeout."
            )
        return since
