"""Where work runs: in this process, in local processes, or on Ray actors."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from distrcpi.core.arguments import real, whole
from distrcpi.core.errors import InputError
from distrcpi.executors import messages
from distrcpi.executors.base import Executor, InProcess
from distrcpi.executors.local import LocalPool
from distrcpi.processes.cpus import usable_cpus

MAX_WORKERS = 100_000


@contextmanager
def open_executor(
    workers: int | None, ray: str | None, timeout: float | None = None, *, eager: bool = False
) -> Iterator[Executor]:
    """The executor that `workers=` and `ray=` ask for. Its processes end with the block.

    By default, local processes start only once the job has proved long enough, unless `eager`.
    """
    if workers is not None:
        workers = whole("workers", workers, 1, MAX_WORKERS if ray not in (None, "local") else 16 * usable_cpus())
    if timeout is not None:
        timeout = real("timeout", timeout, 0, 1e8, above=True)
    if ray is not None and not isinstance(ray, str):
        raise InputError(f'ray must be "local", "auto" or HOST:PORT, not {ray!r}.')
    with ExitStack() as stack:
        stack.callback(messages.forget)
        if ray is not None:
            from distrcpi.executors.ray_launch import connected
            from distrcpi.executors.ray_pool import RayPool

            cpus = workers or usable_cpus()
            stack.enter_context(connected(ray, cpus))
            limit = cpus if ray == "local" else workers  # a private Ray cannot grow
            yield stack.enter_context(closing(RayPool(limit, timeout)))
        elif (workers or usable_cpus()) == 1 and timeout is None:
            yield InProcess()
        else:
            lazy = workers is None and timeout is None and not eager
            yield stack.enter_context(closing(LocalPool(workers or usable_cpus(), timeout, lazy=lazy)))
