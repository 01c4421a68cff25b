"""The worker's side, the same in a local process and in a Ray actor."""

import importlib.metadata
import pickle
from collections.abc import Callable
from typing import Any

from distrcpi.core.errors import InputError
from distrcpi.executors.base import attempt
from distrcpi.executors.messages import Collector
from distrcpi.processes import watchdog

KEPT = 4
"""How many shared objects a worker holds."""
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def versions() -> dict[str, str]:
    """Of the packages that results depend on."""
    return {name: importlib.metadata.version(name) for name in ("distrcpi", "numpy", "numba", "scipy", "scikit-learn")}


def keep_recent(held: dict[int, Any], key: int, make: Callable[[], Any]) -> Any:
    """Look up `key` in a cache of the `KEPT` most recently used entries."""
    held[key] = held.pop(key) if key in held else make()
    if len(held) > KEPT:
        del held[next(iter(held))]
    return held[key]


class Host:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._shared: dict[int, Any] = {}
        self._messages = Collector()

    def greet(self) -> dict[str, str]:
        """Load what every task needs, before any is waiting for it."""
        importlib.import_module("distrcpi.rollouts.engine").load_compiler()
        return versions()

    def call(self, message: bytes, keys: list[int], fetch: Callable[[int], bytes]) -> bytes:
        """Run a pickled (function, task). `fetch` gives the shared objects not held yet."""

        def work() -> Any:
            shared = [keep_recent(self._shared, key, lambda key=key: pickle.loads(fetch(key))) for key in keys]  # type: ignore[misc]
            function, task = pickle.loads(message)
            with watchdog.watching(self._patience):
                return function(*shared, task)

        outcome = attempt(work)._replace(messages=self._messages.take())
        if outcome.error is not None and not isinstance(outcome.error, InputError | OSError):
            outcome = outcome._replace(error=RuntimeError(repr(outcome.error)))  # which is sure to unpickle
        return pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL)
