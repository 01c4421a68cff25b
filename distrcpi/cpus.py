"""How many CPUs there are to work with."""

import os


def usable_cpus() -> int:
    """Those that this process may use: under Slurm, the job's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
