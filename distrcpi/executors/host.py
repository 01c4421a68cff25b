"""The worker's side, the same in a local process and in a Ray actor."""

import importlib
import pickle
from collections.abc import Callable
from typing import NamedTuple

from distrcpi.core.errors import InputError
from distrcpi.executors.base import TaskFunction, attempt
from distrcpi.executors.messages import Collector
from distrcpi.executors.recent import RecentlyUsed
from distrcpi.processes import watchdog
from distrcpi.storage.versions import versions

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")

Fetch = Callable[[int], bytes]
"""From the number of a shared object to that object, pickled."""


class Work(NamedTuple):
    """What a worker is asked to run, apart from the shared objects."""

    function: TaskFunction
    task: object

    def pickled(self) -> bytes:
        return pickle.dumps(self, pickle.HIGHEST_PROTOCOL)


class Host:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._shared: RecentlyUsed[object] = RecentlyUsed()
        self._messages = Collector()

    def get_ready(self) -> dict[str, str]:
        """Load what every task needs, before any is waiting for it. Returns this worker's `versions()`."""
        importlib.import_module("distrcpi.rollouts.engine").load_compiler()
        return versions()

    def call(self, work: bytes, numbers: list[int], fetch: Fetch) -> bytes:
        """From pickled `Work` to its pickled `TaskResult`. Only shared objects that are not held yet are fetched."""
        result = attempt(self._run, work, numbers, fetch)
        result = result._replace(messages=self._messages.take())
        if result.error is not None and not isinstance(result.error, InputError | OSError):
            result = result._replace(error=RuntimeError(repr(result.error)))  # which is sure to unpickle
        return pickle.dumps(result, pickle.HIGHEST_PROTOCOL)

    def _run(self, work: bytes, numbers: list[int], fetch: Fetch) -> object:
        def load(number: int) -> object:
            return pickle.loads(fetch(number))

        shared = [self._shared.get(number, load) for number in numbers]
        function, task = pickle.loads(work)
        with watchdog.watching(self._timeout):
            return function(*shared, task)
