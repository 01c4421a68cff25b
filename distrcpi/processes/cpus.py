"""How many CPUs there are to work with."""

import functools
import os


def usable_cpus() -> int:
    """Those that this process may use: under Slurm, the job's; in a container, its quota."""
    if hasattr(os, "sched_getaffinity"):
        return _within_quota(len(os.sched_getaffinity(0)))
    return _within_quota(os.cpu_count() or 1)


@functools.cache
def _within_quota(allowed: int) -> int:
    """Cached, because joblib reads files and the solvers ask in every iteration."""
    import joblib

    return min(allowed, joblib.cpu_count())
