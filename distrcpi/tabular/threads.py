"""Sparse kernels on several threads. Rows are independent, so the result does not depend on how many."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from distrcpi.compiler import kernel
from distrcpi.processes.cpus import usable_cpus

_WORTH_A_THREAD = 300_000  # entries


class Csr(NamedTuple):
    """A sparse matrix as a kernel can take it."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray

    @staticmethod
    def of(matrix: sparse.csr_array) -> Csr:
        return Csr(matrix.data, matrix.indices, matrix.indptr)


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """A pool for each process, since a forked child inherits its parent's pool but none of the threads."""
    return ThreadPoolExecutor(usable_cpus())


def in_parts(function: Callable[..., None], n_rows: int, n_entries: int, *args: object) -> None:
    """Call `function(low, high, *args)` on ranges that cover the rows. This thread takes the first."""
    n_parts = min(usable_cpus(), n_entries // _WORTH_A_THREAD + 1)
    boundaries = [n_rows * part // n_parts for part in range(n_parts + 1)]
    own, *others = pairwise(boundaries)
    futures = [_threads(os.getpid()).submit(function, low, high, *args) for low, high in others]
    function(*own, *args)
    for future in futures:
        future.result()


def product(matrix: sparse.csr_array, x: np.ndarray) -> np.ndarray:
    result = np.empty(matrix.shape[0])
    in_parts(_product, len(result), matrix.nnz, Csr.of(matrix), x, result)
    return result


@kernel
def _product(low: int, high: int, matrix: Csr, x: np.ndarray, out: np.ndarray) -> None:
    data, indices, indptr = matrix
    for row in range(low, high):
        total = 0.0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[entry] * x[np.uint64(indices[entry])]
        out[row] = total


def row_sums(matrix: sparse.csr_array) -> np.ndarray:
    """Of a row with a negative entry, that entry instead."""
    sums = np.empty(matrix.shape[0])
    in_parts(_row_sums, len(sums), matrix.nnz, Csr.of(matrix), sums)
    return sums


@kernel
def _row_sums(low: int, high: int, matrix: Csr, out: np.ndarray) -> None:
    data, _, indptr = matrix
    for row in range(low, high):
        total = 0.0
        least = 0.0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[entry]
            least = min(least, data[entry])
        out[row] = least if least < 0 else total
