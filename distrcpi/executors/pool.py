"""Scheduling over workers that may come late, die or hang. Subclasses supply the workers."""

import itertools
import logging
import pickle
import queue
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from distrcpi.core.errors import WorkerError
from distrcpi.executors import messages
from distrcpi.executors.backlog import Backlog, Submission
from distrcpi.executors.base import Executor, Finished, TaskFunction, TaskResult, attempt
from distrcpi.executors.host import Work
from distrcpi.executors.recent import RecentlyUsed
from distrcpi.executors.shipping import pack
from distrcpi.storage.versions import versions

TRIES = 4
"""How often a task may lose a worker that was known to be alive when it got the task."""
HUNG_AFTER = 300.0
START_WITHIN = 60.0
_LEAST_TO_START = 15.0  # seconds, however short the timeout
_PING = Work(bool, None).pickled()  # a task that does nothing
_log = logging.getLogger("distrcpi")


class Worker[Handle](Protocol):
    """`Handle` is that by which this kind of worker gets a shared object."""

    ready: Future[dict[str, str]]
    """Its `versions()`, once it can take a task."""

    def submit(self, work: bytes, shared: dict[int, Handle]) -> Future[bytes]:
        """Have it call `Host.call`. The shared objects are numbered. The future fails only if the worker is lost."""

    def kill(self) -> None: ...


class _Event(NamedTuple):
    """A future of a worker is done."""

    worker: Worker
    future: Future
    submission: Submission | None
    """None if the future is the worker's `ready`."""


class _Published[Handle](NamedTuple):
    obj: object
    """Held so that no other object gets its `id`."""
    number: int
    handle: Handle


class Pool[Handle](Executor):
    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout or HUNG_AFTER
        self.started: list[Worker[Handle]] = []
        """The workers that have been started and not ended, oldest first."""
        self.waiting = 0
        """The tasks that have no worker, as far as is known."""
        self.needed_at = time.monotonic()
        """When a task was last in need of a worker."""
        self._start_within = max(timeout or START_WITHIN, _LEAST_TO_START)
        self._ready: set[Worker[Handle]] = set()
        self._idle: list[Worker[Handle]] = []
        self._failed_starts = 0
        self._versions: dict[str, str] = {}
        self._events: queue.SimpleQueue[_Event] = queue.SimpleQueue()
        self._published: RecentlyUsed[_Published[Handle]] = RecentlyUsed()
        self._numbers = itertools.count()

    @abstractmethod
    def start_missing(self) -> Sequence[Worker[Handle]]:
        """Start the workers that `started` lacks, and return them."""

    @abstractmethod
    def publish(self, data: bytes) -> Handle:
        """Make a pickled shared object available to the workers."""

    def may_run_in_driver(self) -> bool:
        """Whether the driver runs tasks itself for as long as no worker is ready."""
        return False

    def attempts(self, function: TaskFunction, shared: tuple, tasks: Iterable) -> Iterator[Finished]:
        backlog = Backlog(function, shared, tasks)
        could_work_at = time.monotonic()
        while backlog.needs_a_worker or backlog.running:
            self._hand_out(backlog)
            self.add_workers()
            if backlog.upcoming and not self._ready and self._events.empty() and self.may_run_in_driver():
                position, task = backlog.upcoming
                yield Finished(position, attempt(function, *shared, task))
                backlog.advance()
                could_work_at = time.monotonic()
                continue
            if self._ready:
                could_work_at = time.monotonic()
            else:
                self._require_time_to_start(could_work_at)
            if finished := self._handle_next_event(backlog):
                yield finished

    def close(self) -> None:
        while self.started:
            self.started.pop().kill()

    # Sending tasks

    def _hand_out(self, backlog: Backlog) -> None:
        """Give each idle worker a task, beginning with those that lost a worker."""
        if backlog.needs_a_worker:
            self.needed_at = time.monotonic()
        while self._idle and backlog.to_resend:
            self._ping(self._idle.pop(), backlog.to_resend.popleft())
            backlog.running += 1
        while self._idle and backlog.upcoming:
            position, task = backlog.upcoming
            submission = Submission(backlog, position, Work(backlog.function, task).pickled())
            self._send(self._idle.pop(), submission)
            backlog.running += 1
            backlog.advance()
        self.waiting = backlog.waiting(self.workers)

    def _ping(self, worker: Worker[Handle], submission: Submission) -> None:
        submission.pinging = True
        self._watch(worker, worker.submit(_PING, {}), submission)

    def _send(self, worker: Worker[Handle], submission: Submission) -> None:
        submission.pinging = False
        future = worker.submit(submission.work, self.handles(submission.backlog.shared))
        self._watch(worker, future, submission)

    def handles(self, shared: tuple) -> dict[int, Handle]:
        """The shared objects, as `Worker.submit` takes them."""
        published = [self._publish_once(obj) for obj in shared]
        return {entry.number: entry.handle for entry in published}

    def _publish_once(self, obj: object) -> _Published[Handle]:
        return self._published.get(id(obj), lambda _: _Published(obj, next(self._numbers), self.publish(pack(obj))))

    # Receiving results

    def _watch(self, worker: Worker[Handle], future: Future, submission: Submission | None) -> None:
        future.add_done_callback(lambda done: self._events.put(_Event(worker, done, submission)))

    def _handle_next_event(self, backlog: Backlog) -> Finished | None:
        """Wait a moment for one. It may be about a task of an earlier backlog, whose caller has stopped reading."""
        try:
            worker, future, submission = self._events.get(timeout=0.5)
        except queue.Empty:
            return None
        if submission is None:
            self._on_start(worker, future)
            return None
        if future.exception() is None:
            return self._on_answer(worker, submission, pickle.loads(future.result()), backlog)
        return self._on_loss(worker, submission, backlog)

    def _on_answer(
        self, worker: Worker[Handle], submission: Submission, result: TaskResult, backlog: Backlog
    ) -> Finished | None:
        self._idle.append(worker)
        messages.relay(result.messages)
        if submission.backlog is not backlog:
            return None
        if submission.pinging:
            self._send(self._idle.pop(), submission)  # to the worker that has just answered
            return None
        backlog.running -= 1
        return Finished(submission.position, result)

    def _on_loss(self, worker: Worker[Handle], submission: Submission, backlog: Backlog) -> Finished | None:
        self._end(worker)
        if not submission.pinging:
            _log.warning("A worker was lost; its work will be sent again.")
            submission.count_loss()
        if submission.backlog is not backlog:
            return None
        backlog.running -= 1
        if submission.failed_tries < TRIES:
            backlog.to_resend.append(submission)
            return None
        return Finished(submission.position, self._out_of_tries())

    def _out_of_tries(self) -> TaskResult:
        error = WorkerError(
            f"A task lost its worker {TRIES} times: the simulator crashes, runs out of memory, "
            f"or hangs for {self.timeout:g} s (the timeout)."
        )
        return TaskResult(error=error, trace=str(error))

    # Starting and ending workers

    def add_workers(self) -> None:
        for worker in self.start_missing():
            self.started.append(worker)
            self._watch(worker, worker.ready, None)

    def shrink_to(self, size: int) -> None:
        """End workers beyond `size`: the newest of those that are not ready, then idle ones, never busy ones."""
        if len(self.started) <= size:
            return
        spare = self._idle + [worker for worker in self.started if worker not in self._ready]
        while spare and len(self.started) > size:
            self._end(spare.pop())

    def _on_start(self, worker: Worker[Handle], ready: Future[dict[str, str]]) -> None:
        if worker not in self.started:  # it was ended before it was ready
            return
        error = ready.exception()
        if error is None:
            self._require_same_versions(ready.result())
            self._mark_ready(worker)
            return
        self._end(worker)
        self._failed_starts += 1
        if self._failed_starts >= TRIES * self.workers and not self._ready:
            raise WorkerError(f"Workers fail as they start: {error}")

    def _mark_ready(self, worker: Worker[Handle]) -> None:
        self._ready.add(worker)
        self._idle.append(worker)
        self._failed_starts = 0

    def _end(self, worker: Worker[Handle]) -> None:
        self.started.remove(worker)
        self._ready.discard(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        worker.kill()

    def _require_same_versions(self, theirs: dict[str, str]) -> None:
        self._versions = self._versions or versions()
        if theirs != self._versions:
            raise WorkerError(f"A worker has {theirs}, but the driver has {self._versions}. Install the same on all.")

    def _require_time_to_start(self, since: float) -> None:
        if time.monotonic() - since > self._start_within:
            raise WorkerError(
                f"No worker started within {self._start_within:g} s: there seem to be no free CPUs. "
                "Free some, add nodes, or raise the timeout."
            )
