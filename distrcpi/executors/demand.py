"""How many workers to ask a cluster for beyond its CPUs. An autoscaler adds nodes for them."""

PERIOD = 2.0
"""Seconds between two reviews of the demand."""
FIRST_STEP, LARGEST_STEP = 16, 256


class Demand:
    """Asks for more once tasks have waited for most of a period, so that a short job starts no node.

    It asks for at most as many again as the cluster has, within the two steps, and for none that would have no task.
    """

    def __init__(self, now: float) -> None:
        self._reviewed_at = self._noted_at = now
        self._waiting = 0
        self._seconds_waited = 0.0
        self._extra = 0

    def extra_workers(self, now: float, waiting: int, cpus: int) -> int:
        """Note that from `now` on, `waiting` tasks have no worker."""
        if self._waiting:
            self._seconds_waited += now - self._noted_at
        self._waiting, self._noted_at = waiting, now
        period = now - self._reviewed_at
        if period >= PERIOD and self._seconds_waited <= period / 2:
            self._review(now, 0)
        elif period >= PERIOD and waiting:  # else it is only a pause between two batches of tasks
            self._review(now, min(waiting, max(cpus, FIRST_STEP), LARGEST_STEP))
        return self._extra

    def _review(self, now: float, extra: int) -> None:
        self._reviewed_at, self._seconds_waited, self._extra = now, 0.0, extra
