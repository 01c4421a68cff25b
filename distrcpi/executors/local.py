"""Workers as child processes that talk over pipes: no port, no fork, and no import of the user's script."""

import logging
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from distrcpi.core.errors import InputError
from distrcpi.executors import messages
from distrcpi.executors.base import TaskResult
from distrcpi.executors.host import ONE_THREAD, Host, keep_recent
from distrcpi.executors.pool import Pool, Worker

_WORTH_STARTING = 0.25  # seconds of work; less is over before a process could start
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; from distrcpi.executors.local import serve; serve(float(sys.argv[1]))"
)


class LocalPool(Pool):
    """If `lazy`, the driver works alone until the job proves long enough, and then until a worker is ready."""

    latency = 3e-4

    def __init__(self, workers: int, timeout: float | None, *, lazy: bool) -> None:
        super().__init__(timeout)
        self.workers, self._lazy = workers, lazy
        self._first_work: float | None = None
        self._shared: tuple = ()
        self._preparation: tuple[Callable[..., Any], tuple] | None = None
        self._recruit()

    def may_work_here(self) -> bool:
        self._first_work = self._first_work or time.monotonic()
        return self._lazy

    def hire(self) -> Iterable[Worker]:
        if self._lazy and (self._first_work is None or time.monotonic() - self._first_work < _WORTH_STARTING):
            return []
        if self._lazy and not self.crew and not self._can_travel():
            self._first_work, self.workers = math.inf, 1
            return []
        hired = [_Process(self.patience) for _ in range(self.workers - len(self.crew))]
        if self._preparation and len(hired) > 1:
            (function, shared), self._preparation = self._preparation, None
            hired[0].greet_after(pickle.dumps((function, None)), dict(map(self._parcel, shared)))
        return hired

    def prepare(self, function: Callable[..., Any], shared: tuple, *, long_job: bool) -> None:
        self._preparation, self._shared = (function, shared), shared
        if long_job:
            self._first_work = -math.inf
            self._recruit()

    def attempts(
        self, function: Callable[..., Any], shared: tuple, tasks: Iterable
    ) -> Iterator[tuple[int, TaskResult]]:
        self._shared = shared
        return super().attempts(function, shared, tasks)

    def _can_travel(self) -> bool:
        try:
            for obj in self._shared:
                self._parcel(obj)
        except InputError as error:
            logging.getLogger("distrcpi").warning("Running in one process. %s", error)
            return False
        return True

    def _admit(self, worker: Worker, theirs: dict[str, str]) -> None:
        super()._admit(worker, theirs)
        self._lazy = False


class _Process:
    def __init__(self, patience: float) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, str(patience), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD,
            start_new_session=True,  # Ctrl-C is the driver's to handle
        )
        self._sent: dict[int, None] = {}
        self.greeting: Future = Future()
        self._awaited: queue.SimpleQueue[Future | None] = queue.SimpleQueue()
        self._awaited.put(self.greeting)
        threading.Thread(target=self._listen, daemon=True).start()

    def submit(self, message: bytes, parcels: dict[int, Any]) -> Future:
        future: Future = Future()
        new = {key: data for key, data in parcels.items() if key not in self._sent}
        for key in parcels:
            keep_recent(self._sent, key, lambda: None)
        with suppress(OSError):  # if it is dead, the listener fails the future
            pickle.dump((message, list(parcels), new), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
        self._awaited.put(future)
        return future

    def greet_after(self, message: bytes, parcels: dict[int, Any]) -> None:
        """Run a task first, and count as ready only then."""
        early, self.greeting = self.greeting, Future()

        def greet(done: Future) -> None:
            if error := done.exception():
                self.greeting.set_exception(error)
                return
            messages.relay(pickle.loads(done.result()).messages)
            self.greeting.set_result(early.result())

        self.submit(message, parcels).add_done_callback(greet)

    def _listen(self) -> None:
        with self._process.stdout as answers:
            while future := self._awaited.get():
                try:
                    future.set_result(pickle.load(answers))
                except (EOFError, pickle.UnpicklingError):
                    future.set_exception(ChildProcessError(f"exit status {self._process.wait()}"))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._awaited.put(None)
        with suppress(OSError):
            self._process.stdin.close()


def serve(patience: float) -> None:
    """A worker's life. It ends as soon as the driver's end of the pipe closes, even in the middle of a task."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the user's code prints must not reach the pipe
    inbox: queue.SimpleQueue = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(requests))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    host, held = Host(patience), dict[int, bytes]()
    answer: Any = host.greet()
    while True:
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        message, keys, new = inbox.get()
        data = {key: keep_recent(held, key, lambda key=key, new=new: new[key]) for key in keys}  # type: ignore[misc]
        answer = host.call(message, keys, data.__getitem__)
