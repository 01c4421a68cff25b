"""Ranking with ties: values that differ by rounding alone are equal, and a keyed random number decides among them."""

import numpy as np

from distrcpi.compiler import kernel

TIE = 1e-11
"""Means closer than this, relative to their size, differ by rounding alone."""


def ranks(values: np.ndarray, tie_breaker: np.ndarray) -> np.ndarray:
    """Each entry's place in its row, from 0 for the largest."""
    places = np.empty(values.shape, np.int64)
    _fill_places(values, np.argsort(-values, axis=1), tie_breaker, places)
    return places


def largest(values: np.ndarray, tie_breaker: np.ndarray) -> np.ndarray:
    """The place of each row's largest entry, or -1 if all are -inf."""
    top = values.max(axis=1, keepdims=True)
    tied = values >= top - TIE * np.abs(top)
    return np.where(top[:, 0] > -np.inf, np.where(tied, tie_breaker, -1).argmax(axis=1), -1)


@kernel
def _fill_places(values: np.ndarray, order: np.ndarray, tie_breaker: np.ndarray, places: np.ndarray) -> None:
    """From a sorted order, in which each run of ties is sorted again (by Shell's method, which compiles quickly)."""
    for s in range(len(values)):
        row = order[s]
        start = 0
        for end in range(1, len(row) + 1):
            first = values[s, row[start]]
            if end < len(row):
                value = values[s, row[end]]
                if value == first or abs(value - first) <= TIE * min(abs(value), abs(first)):
                    continue
            stride = (end - start) // 2 if first > -np.inf else 0
            while stride:
                for i in range(start + stride, end):
                    while i - stride >= start and tie_breaker[s, row[i]] > tie_breaker[s, row[i - stride]]:
                        row[i], row[i - stride] = row[i - stride], row[i]
                        i -= stride
                stride = 1 if stride == 2 else stride * 5 // 11
            start = end
        for place in range(len(row)):
            places[s, row[place]] = place
