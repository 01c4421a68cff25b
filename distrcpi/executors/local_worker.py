"""A worker as a child process that is reached over pipes: no port, no fork, and no import of the user's script.

`LocalWorker` is the driver's end of the pipes, and `serve` the worker's. The worker first sends its versions, and then
one answer for each request, in order.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import BinaryIO, NamedTuple, cast

from distrcpi.executors import messages
from distrcpi.executors.host import ONE_THREAD, Host
from distrcpi.executors.recent import RecentlyUsed

_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(float(sys.argv[1]))"


class _Request(NamedTuple):
    work: bytes
    numbers: list[int]
    """Of its shared objects."""
    new: dict[int, bytes]
    """Those of them that the worker does not hold."""


class LocalWorker:
    def __init__(self, timeout: float) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, str(timeout), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD,
            start_new_session=True,  # Ctrl-C is the driver's to handle
        )
        self._requests = cast(BinaryIO, self._process.stdin)
        self._answers = cast(BinaryIO, self._process.stdout)
        self._held: RecentlyUsed[None] = RecentlyUsed()
        """Has the same numbers as the worker's own cache of shared objects."""
        self.ready: Future[dict[str, str]] = Future()
        self._awaited: queue.SimpleQueue[Future | None] = queue.SimpleQueue()
        """A future for each answer to come. None ends the thread that reads them."""
        self._awaited.put(self.ready)
        threading.Thread(target=self._read_answers, daemon=True).start()

    def submit(self, work: bytes, shared: dict[int, bytes]) -> Future[bytes]:
        new: dict[int, bytes] = {}

        def send(number: int) -> None:
            new[number] = shared[number]

        for number in shared:  # one at a time, as the worker will, since each may push out another
            self._held.get(number, send)
        with suppress(OSError):  # if it is dead, `_read_answers` fails the future
            _write(_Request(work, list(shared), new), self._requests)
        answer: Future[bytes] = Future()
        self._awaited.put(answer)
        return answer

    def run_before_ready(self, work: bytes, shared: dict[int, bytes]) -> None:
        """Run a task first, and count as ready only then."""
        versions = self.ready
        self.ready = Future()

        def become_ready(answer: Future[bytes]) -> None:
            if error := answer.exception():
                self.ready.set_exception(error)
                return
            messages.relay(pickle.loads(answer.result()).messages)
            self.ready.set_result(versions.result())

        self.submit(work, shared).add_done_callback(become_ready)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._awaited.put(None)
        with suppress(OSError):
            self._requests.close()

    def _read_answers(self) -> None:
        with self._answers:
            while future := self._awaited.get():
                try:
                    future.set_result(pickle.load(self._answers))
                except EOFError, pickle.UnpicklingError:
                    future.set_exception(ChildProcessError(f"exit status {self._process.wait()}"))


def serve(timeout: float) -> None:
    """The worker's program. It ends as soon as the driver's end of the pipe closes, even in the middle of a task."""
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    _keep_user_code_off_the_pipes()
    inbox: queue.SimpleQueue[_Request] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, inbox), daemon=True).start()
    host = Host(timeout)
    held: RecentlyUsed[bytes] = RecentlyUsed()
    _write(host.get_ready(), answers)
    while True:
        request = inbox.get()
        shared = {number: held.get(number, request.new.__getitem__) for number in request.numbers}
        _write(host.call(request.work, request.numbers, shared.__getitem__), answers)


def _keep_user_code_off_the_pipes() -> None:
    """It reads nothing from standard input, and what it prints goes to standard error."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)


def _read_requests(requests: BinaryIO, inbox: queue.SimpleQueue[_Request]) -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(requests))
    os._exit(0)


def _write(value: object, pipe: BinaryIO) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
