"""How many workers to ask a cluster for beyond its CPUs. An autoscaler adds nodes for them."""

PERIOD = 2.0
"""Seconds between two reviews of the demand."""
FIRST_STEP = 16
LARGEST_STEP = 256


class Demand:
    """Asks for more once tasks have waited for most of a period, so that a short job starts no node.

    It asks for at most as many again as the cluster has, within the two steps, and for none that would have no task.
    """

    def __init__(self, now: float) -> None:
        self._reviewed_at = now
        self._noted_at = now
        self._waiting = 0
        self._seconds_waited = 0.0
        self._extra = 0

    def extra_workers(self, now: float, waiting: int, cpus: int) -> int:
        """Note that from `now` on, `waiting` tasks have no worker."""
        if self._waiting:
            self._seconds_waited += now - self._noted_at
        self._waiting = waiting
        self._noted_at = now
        if now - self._reviewed_at >= PERIOD:
            self._review(now, cpus)
        return self._extra

    def _review(self, now: float, cpus: int) -> None:
        period = now - self._reviewed_at
        if self._seconds_waited <= period / 2:
            self._begin_period(now, extra=0)
        elif self._waiting:  # else it is only a pause between two rounds of tasks
            self._begin_period(now, extra=min(self._waiting, max(cpus, FIRST_STEP), LARGEST_STEP))

    def _begin_period(self, now: float, extra: int) -> None:
        self._reviewed_at = now
        self._seconds_waited = 0.0
        self._extra = extra
