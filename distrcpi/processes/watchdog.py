"""Ends a worker process whose simulator has hung, so that the driver sees a death and re-sends the work.

The timer is faulthandler's, which runs in a thread of its own and needs no interpreter lock.
"""

import faulthandler
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

_patience = 0.0
_fed_at = 0.0


def feed() -> None:
    """Report progress. Outside `watching`, this does nothing."""
    global _fed_at
    if _patience and time.monotonic() - _fed_at > _patience / 10:
        _fed_at = time.monotonic()
        faulthandler.dump_traceback_later(_patience, exit=True, file=2)


@contextmanager
def watching(patience: float) -> Iterator[None]:
    """Exit the process if `patience` seconds pass with no call of `feed`. With 0, pause any watch."""
    before = _patience
    _arm(patience)
    try:
        yield
    finally:
        _arm(before)


def _arm(patience: float) -> None:
    global _patience, _fed_at
    if _patience:
        faulthandler.cancel_dump_traceback_later()
    _patience, _fed_at = patience, -math.inf
    feed()
