"""Workers as Ray actors, one CPU each. Ray restarts and retries nothing: the pool does, under its own cap."""

import time
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

import ray

from distrcpi.executors.host import Host
from distrcpi.executors.pool import Pool, Worker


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
    """Uses every CPU of the cluster, those of nodes that join later too, up to `limit`."""

    latency = 3e-3

    def __init__(self, limit: int | None, timeout: float | None) -> None:
        super().__init__(timeout)
        self._limit, self._counted_at = limit, -float("inf")
        self._kind = ray.remote(num_cpus=1, max_restarts=0)(_RayHost)
        self._recruit()

    def hire(self) -> Iterable[Worker]:
        if time.monotonic() - self._counted_at > 1:
            cpus = max(int(ray.cluster_resources().get("CPU", 0)), 1)
            # A limit is asked for in full, which tells an autoscaler to grow.
            self.workers, self._counted_at = min(self._limit or cpus, cpus), time.monotonic()
        return [_Actor(self._kind, self.patience) for _ in range((self._limit or self.workers) - len(self.crew))]

    def publish(self, data: bytes) -> Any:
        return ray.put(data)
