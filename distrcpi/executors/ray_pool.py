"""Workers as Ray actors, one CPU each. Ray restarts and retries nothing: the pool does, under its own cap."""

import math
import time
from concurrent.futures import Future

import ray
from ray.actor import ActorClass

from distrcpi.executors.demand import Demand
from distrcpi.executors.host import Host
from distrcpi.executors.pool import Pool

SPARE_AFTER = 60.0
"""Seconds with no task to hand out, after which idle workers are given back."""
_COUNT_CPUS_EVERY = 1.0  # seconds


class _RayHost(Host):
    def serve(self, work: bytes, shared: dict[int, ray.ObjectRef]) -> bytes:
        return self.call(work, list(shared), lambda number: ray.get(shared[number]))


class _RayWorker:
    def __init__(self, actor_class: ActorClass, timeout: float) -> None:
        self._actor = actor_class.remote(timeout)
        self.ready: Future[dict[str, str]] = self._actor.get_ready.remote().future()

    def submit(self, work: bytes, shared: dict[int, ray.ObjectRef]) -> Future[bytes]:
        return self._actor.serve.remote(work, shared).future()

    def kill(self) -> None:
        ray.kill(self._actor)


class RayPool(Pool[ray.ObjectRef]):
    """Uses every CPU of the cluster, those of nodes that join later too, up to `limit`.

    An actor that waits for a CPU is what tells an autoscaler to grow. Unlike `request_resources`, such a demand leaves
    that of other jobs alone, and ends with the driver.
    """

    latency = 3e-3

    def __init__(self, limit: int | None, timeout: float | None) -> None:
        super().__init__(timeout)
        self._limit = limit
        self._counted_at = -math.inf
        self._demand = Demand(time.monotonic())
        self._actor_class = ray.remote(num_cpus=1, max_restarts=0)(_RayHost)
        self.add_workers()

    def start_missing(self) -> list[_RayWorker]:
        wanted = self._wanted(time.monotonic())
        self.shrink_to(wanted)
        return [_RayWorker(self._actor_class, self.timeout) for _ in range(wanted - len(self.started))]

    def publish(self, data: bytes) -> ray.ObjectRef:
        return ray.put(data)

    def _wanted(self, now: float) -> int:
        if now - self._counted_at > _COUNT_CPUS_EVERY:
            cpus = max(int(ray.cluster_resources().get("CPU", 0)), 1)
            self.workers = min(self._limit or cpus, cpus)
            self._counted_at = now
        extra = self._demand.extra_workers(now, self.waiting, self.workers)
        if now - self.needed_at > SPARE_AFTER:  # the last long tasks of a sweep must not hold the whole cluster
            return 0
        return self._limit or self.workers + extra
