"""Scheduling over workers that may come late, die or hang. Subclasses supply the workers."""

import itertools
import logging
import pickle
import queue
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

from distrcpi.core.errors import WorkerError
from distrcpi.executors import messages
from distrcpi.executors.base import Executor, TaskResult, attempt
from distrcpi.executors.host import keep_recent, versions
from distrcpi.executors.shipping import pack

TRIES = 4
"""How often a task may lose a worker that was known to be alive when it got the task."""
HUNG_AFTER = 300.0
START_WITHIN = 60.0
_PING = pickle.dumps((bool, None))  # a task that does nothing
_log = logging.getLogger("distrcpi")


class Worker(Protocol):
    greeting: Future
    """Its `versions()`, once it is ready."""

    def submit(self, message: bytes, parcels: dict[int, Any]) -> Future:
        """Run a task. The future fails only if the worker is lost."""

    def kill(self) -> None: ...


@dataclass
class _Job:
    """A worker may have died while it was idle, unnoticed, so a job's first loss proves nothing and costs no try.

    From then on the job goes only to a worker that has just answered a ping, and each loss counts.
    """

    batch: object
    """Identifies the call of `attempts` that it belongs to."""
    position: int
    message: bytes
    lost_before: bool = False
    pinging: bool = False
    failed_tries: int = 0


class Pool(Executor):
    def __init__(self, timeout: float | None) -> None:
        self.patience, self._start_within = timeout or HUNG_AFTER, max(timeout or START_WITHIN, 15.0)
        self.crew: list[Worker] = []
        """In the order of hiring."""
        self.waiting = 0
        """The tasks that have no worker, as far as is known."""
        self.needed_at = time.monotonic()
        """When a task was last in need of a worker."""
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

    def shrink_to(self, size: int) -> None:
        """End workers beyond `size`: the newest of those that have not started, then idle ones, never busy ones."""
        if len(self.crew) <= size:
            return
        spare = self._idle + [worker for worker in self.crew if worker not in self._ready]
        while spare and len(self.crew) > size:
            self._dismiss(spare.pop())

    def close(self) -> None:
        while self.crew:
            self.crew.pop().kill()

    def attempts(
        self, function: Callable[..., Any], shared: tuple, tasks: Iterable
    ) -> Iterator[tuple[int, TaskResult]]:
        pending, batch, running = enumerate(tasks), object(), 0
        again: deque[_Job] = deque()
        upcoming, alone_since = next(pending, None), time.monotonic()
        while upcoming or again or running:
            if again or upcoming:
                self.needed_at = time.monotonic()
            while self._idle and again:
                self._ping(self._idle.pop(), again.popleft())
                running += 1
            while self._idle and upcoming:
                job = _Job(batch, upcoming[0], pickle.dumps((function, upcoming[1]), 5))
                self._send(self._idle.pop(), job, shared)
                running += 1
                upcoming = next(pending, None)
            self.waiting = len(again) + (self._unsent(tasks, upcoming[0]) if upcoming else 0)
            self._recruit()
            if upcoming and not self._ready and self._events.empty() and self.may_work_here():
                yield upcoming[0], attempt(function, *shared, upcoming[1])
                upcoming, alone_since = next(pending, None), time.monotonic()
                continue
            alone_since = time.monotonic() if self._ready else self._wait_for_crew(alone_since)
            news = self._next_event()
            if news is None or news[0].batch is not batch:
                continue
            job, outcome = news
            if job.pinging and outcome is not None:
                self._send(self._idle.pop(), job, shared)  # the worker that answered is the last to be idle
                continue
            running -= 1
            if outcome is not None:
                yield job.position, outcome
            elif job.failed_tries < TRIES:
                again.append(job)
            else:
                error = WorkerError(
                    f"A task lost its worker {TRIES} times: the simulator crashes, runs out of memory, "
                    f"or hangs for {self.patience:g} s (the timeout)."
                )
                yield job.position, TaskResult(error=error, trace=str(error))

    def _unsent(self, tasks: Iterable, sent: int) -> int:
        """Tasks that are made on demand are cut to suit the workers, so at least one for each is likely to follow."""
        return len(tasks) - sent if isinstance(tasks, Sized) else self.workers

    def _recruit(self) -> None:
        for worker in self.hire():
            self.crew.append(worker)
            self._watch(worker, None, worker.greeting)

    def _watch(self, worker: Worker, job: _Job | None, future: Future) -> None:
        future.add_done_callback(lambda done: self._events.put((worker, job, done)))

    def _ping(self, worker: Worker, job: _Job) -> None:
        job.pinging = True
        self._watch(worker, job, worker.submit(_PING, {}))

    def _send(self, worker: Worker, job: _Job, shared: tuple) -> None:
        job.pinging = False
        parcels = dict(self._parcel(obj) for obj in shared)
        self._watch(worker, job, worker.submit(job.message, parcels))

    def _parcel(self, obj: Any) -> tuple[int, Any]:
        return keep_recent(self._parcels, id(obj), lambda: (obj, next(self._serial), self.publish(pack(obj))))[1:]

    def _next_event(self) -> tuple[_Job, TaskResult | None] | None:
        """Wait a moment for news of a job. One with no outcome lost its worker."""
        try:
            worker, job, future = self._events.get(timeout=0.5)
        except queue.Empty:
            return None
        if job is None:
            self._hear_greeting(worker, future)
            return None
        if future.exception() is not None:
            self._lose(worker, job)
            return job, None
        self._idle.append(worker)
        outcome = pickle.loads(future.result())
        messages.relay(outcome.messages)
        return job, outcome

    def _hear_greeting(self, worker: Worker, greeting: Future) -> None:
        if worker not in self.crew:  # it was dismissed before it had started
            return
        error = greeting.exception()
        if error is None:
            self._admit(worker, greeting.result())
            return
        self._dismiss(worker)
        self._stillborn += 1
        if self._stillborn >= TRIES * self.workers and not self._ready:
            raise WorkerError(f"Workers fail as they start: {error}")

    def _admit(self, worker: Worker, theirs: dict[str, str]) -> None:
        self._versions = self._versions or versions()
        if theirs != self._versions:
            raise WorkerError(f"A worker has {theirs}, but the driver has {self._versions}. Install the same on all.")
        self._ready.add(worker)
        self._idle.append(worker)
        self._stillborn = 0

    def _lose(self, worker: Worker, job: _Job) -> None:
        self._dismiss(worker)
        if job.pinging:
            return
        _log.warning("A worker was lost; its work will be sent again.")
        if job.lost_before:
            job.failed_tries += 1
        job.lost_before = True

    def _dismiss(self, worker: Worker) -> None:
        self.crew.remove(worker)
        self._ready.discard(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        worker.kill()

    def _wait_for_crew(self, since: float) -> float:
        if time.monotonic() - since > self._start_within:
            raise WorkerError(
                f"No worker started within {self._start_within:g} s: there seem to be no free CPUs. "
                "Free some, add nodes, or raise the timeout."
            )
        return since
