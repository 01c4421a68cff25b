"""Sparse kernels spread over the cores. Rows are independent, so the result does not depend on how many."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from distrcpi.compiler import kernel
from distrcpi.processes.cpus import usable_cpus

_WORTH_A_THREAD = 300_000  # entries


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """A pool for each process, since a forked child inherits its parent's pool but none of the threads."""
    return ThreadPoolExecutor(usable_cpus())


def in_parts(function: Callable[..., Any], rows: int, entries: int, *args: Any) -> list[Any]:
    """The results of `function(low, high, *args)` over ranges that cover the rows."""
    parts = min(usable_cpus(), entries // _WORTH_A_THREAD + 1)
    own, *others = pairwise(rows * part // parts for part in range(parts + 1))
    futures = [_threads(os.getpid()).submit(function, *part, *args) for part in others]
    return [function(*own, *args), *(future.result() for future in futures)]


def product(matrix: sparse.csr_array, x: np.ndarray) -> np.ndarray:
    result = np.empty(matrix.shape[0])
    in_parts(_product, len(result), matrix.nnz, matrix.indptr, matrix.indices, matrix.data, x, result)
    return result


@kernel
def _product(
    low: int, high: int, starts: np.ndarray, columns: np.ndarray, data: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    for row in range(low, high):
        total = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += data[entry] * x[np.uint64(columns[entry])]
        out[row] = total


def row_sums(matrix: sparse.csr_array) -> np.ndarray:
    """Of a row with a negative entry, that entry instead."""
    sums = np.empty(matrix.shape[0])
    in_parts(_row_sums, len(sums), matrix.nnz, matrix.indptr, matrix.data, sums)
    return sums


@kernel
def _row_sums(low: int, high: int, starts: np.ndarray, data: np.ndarray, out: np.ndarray) -> None:
    for row in range(low, high):
        total = least = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total, least = total + data[entry], min(least, data[entry])
        out[row] = least if least < 0 else total
