"""Where work runs: in this process, in local processes, or on Ray actors."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from distrcpi.core.arguments import real, whole
from distrcpi.core.errors import InputError
from distrcpi.executors import messages
from distrcpi.executors.base import Executor, InProcess
from distrcpi.executors.local import LazyLocalPool, LocalPool
from distrcpi.processes.cpus import usable_cpus

MAX_WORKERS = 100_000
_MAX_WORKERS_A_LOCAL_CPU = 16


@contextmanager
def open_executor(
    workers: int | None, ray: str | None, timeout: float | None = None, *, eager: bool = False
) -> Iterator[Executor]:
    """The executor that `workers=` and `ray=` ask for. Its processes end with the block.

    By default, local processes start only once the job has proved long enough, unless `eager`.
    """
    if workers is not None:
        workers = whole("workers", workers, 1, _most_workers(ray))
    if timeout is not None:
        timeout = real("timeout", timeout, 0, 1e8, above=True)
    if ray is not None and not isinstance(ray, str):
        raise InputError(f'ray must be "local", "auto" or HOST:PORT, not {ray!r}.')
    try:
        opened = closing(_local_executor(workers, timeout, eager)) if ray is None else _ray_pool(ray, workers, timeout)
        with opened as executor:
            yield executor
    finally:
        messages.forget()


def _most_workers(ray: str | None) -> int:
    if ray in (None, "local"):
        return _MAX_WORKERS_A_LOCAL_CPU * usable_cpus()
    return MAX_WORKERS


def _local_executor(workers: int | None, timeout: float | None, eager: bool) -> Executor:
    """Only another process can be held to a timeout."""
    count = workers or usable_cpus()
    if count == 1 and timeout is None:
        return InProcess()
    if workers is None and timeout is None and not eager:
        return LazyLocalPool(count)
    return LocalPool(count, timeout)


@contextmanager
def _ray_pool(address: str, workers: int | None, timeout: float | None) -> Iterator[Executor]:
    from distrcpi.executors.ray_launch import connected
    from distrcpi.executors.ray_pool import RayPool

    cpus = workers or usable_cpus()
    limit = cpus if address == "local" else workers  # a private Ray cannot grow
    with connected(address, cpus), closing(RayPool(limit, timeout)) as pool:
        yield pool
