"""Ends a worker process whose simulator has hung, so that the driver sees a death and re-sends the work.

The timer is faulthandler's, which runs in a thread of its own and needs no interpreter lock.
"""

import faulthandler
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

_timeout = 0.0
"""0 while nothing is watched."""
_fed_at = 0.0


def feed() -> None:
    """Report progress. Outside `watching`, this does nothing."""
    global _fed_at
    if _timeout and time.monotonic() - _fed_at > _timeout / 10:
        _fed_at = time.monotonic()
        faulthandler.dump_traceback_later(_timeout, exit=True, file=2)


@contextmanager
def watching(timeout: float) -> Iterator[None]:
    """Exit the process if `timeout` seconds pass with no call of `feed`. With 0, pause any watch."""
    before = _timeout
    _restart(timeout)
    try:
        yield
    finally:
        _restart(before)


def _restart(timeout: float) -> None:
    global _timeout, _fed_at
    if _timeout:
        faulthandler.cancel_dump_traceback_later()
    _timeout = timeout
    _fed_at = -math.inf
    feed()
