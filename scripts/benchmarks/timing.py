"""Clocks for the benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    """The result, and the least wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def command(*args: object) -> tuple[dict[str, Any], float]:
    """The JSON result of a distrcpi command, and the wall time of its whole process."""
    line = [sys.executable, "-m", "distrcpi", *map(str, args), "--json"]
    done, seconds = timed(lambda: subprocess.run(line, capture_output=True, text=True, check=False))
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout), seconds


@contextmanager
def compile_cache() -> Iterator[None]:
    """Processes started within share a compile cache that begins empty."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        yield


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
