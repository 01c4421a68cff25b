"""Workers as Ray actors, one CPU each. Ray restarts and retries nothing: the pool does, under its own cap."""

import time
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

import ray

from distrcpi.executors.demand import Demand
from distrcpi.executors.host import Host
from distrcpi.executors.pool import Pool, Worker

SPARE_AFTER = 60.0
"""Seconds with no task to hand out, after which idle workers are given back."""


class _RayHost(Host):
    def serve(self, message: bytes, parcels: dict[int, Any]) -> bytes:
        return self.call(message, list(parcels), lambda key: ray.get(parcels[key]))


class _Actor:
    def __init__(self, kind: Any, patience: float) -> None:
        self._actor = kind.remote(patience)
        self.greeting: Future = self._actor.greet.remote().future()

    def submit(self, message: bytes, parcels: dict[int, Any]) -> Future:
        return self._actor.serve.remote(message, parcels).future()

    def kill(self) -> None:
        ray.kill(self._actor)


class RayPool(Pool):
    """Uses every CPU of the cluster, those of nodes that join later too, up to `limit`.

    An actor that waits for a CPU is what tells an autoscaler to grow. Unlike `request_resources`, such a demand leaves
    that of other jobs alone, and ends with the driver.
    """

    latency = 3e-3

    def __init__(self, limit: int | None, timeout: float | None) -> None:
        super().__init__(timeout)
        self._limit, self._counted_at = limit, -float("inf")
        self._demand = Demand(time.monotonic())
        self._kind = ray.remote(num_cpus=1, max_restarts=0)(_RayHost)
        self._recruit()

    def hire(self) -> Iterable[Worker]:
        wanted = self._wanted(time.monotonic())
        self.shrink_to(wanted)
        return [_Actor(self._kind, self.patience) for _ in range(wanted - len(self.crew))]

    def _wanted(self, now: float) -> int:
        if now - self._counted_at > 1:
            cpus = max(int(ray.cluster_resources().get("CPU", 0)), 1)
            self.workers, self._counted_at = min(self._limit or cpus, cpus), now
        extra = self._demand.extra_workers(now, self.waiting, self.workers)
        if now - self.needed_at > SPARE_AFTER:  # the last long tasks of a sweep must not hold the whole cluster
            return 0
        return self._limit or self.workers + extra

    def publish(self, data: bytes) -> Any:
        return ray.put(data)
