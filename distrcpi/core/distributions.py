"""The parameters of distributions, checked as NumPy checks them. Random draws and exact enumeration share these."""

import math
from collections.abc import Sized
from typing import Any

import numpy as np

from distrcpi.compiler import compiled_as

_TAIL = 8.5  # standard deviations; the mass further below the mean is under 1e-16


def as_scale(scale: float) -> float:
    if not scale >= 0:
        raise ValueError("a scale or standard deviation is negative or NaN")
    return float(scale)


def uniform_width(low: float, high: float) -> float:
    width = float(high) - float(low)
    if not 0.0 <= width < math.inf:
        raise ValueError("uniform: the bounds must be finite, and low at most high")
    return width


def as_integer(x: float) -> int:
    """A fraction is cut off, as by NumPy."""
    if not -(2.0**63) <= x <= 2.0**63:
        raise ValueError("a count or bound is not a 64-bit integer")
    return int(x)


def integer_range(low: int, high: int | None) -> tuple[int, int]:
    """The first value and the number of values of `integers(low, high)`."""
    if high is None:
        first = 0
        end = as_integer(low)
    else:
        first = as_integer(low)
        end = as_integer(high)
    if end <= first or end - first < 1:  # the second holds where compiled code overflows
        raise ValueError("integers: the range is empty")
    return first, end - first


@compiled_as(lambda sequence: sequence)
def by_position(sequence: Any) -> Any:
    """A pandas Series, for one, would be indexed by its labels."""
    if isinstance(sequence, int | np.integer):
        return int(sequence)
    if isinstance(sequence, list | tuple | range):
        return sequence
    return np.asarray(sequence)


def as_probability(p: float, least: float) -> float:
    if not least <= float(p) <= 1.0:
        raise ValueError("a probability is out of range")
    return float(p)


def as_weight(p: float) -> float:
    """Of one option of `choice`. Rounding may take it just past 1."""
    if not p >= 0:
        raise ValueError("choice: a probability is negative or NaN")
    return float(p)


def check_distribution(options: Any, p: Sized, total: float) -> None:
    if len(p) != count_options(options) or not abs(total - 1.0) < 1e-6:
        raise ValueError("choice: p must have one probability for each option, and sum to 1")


def poisson_start(lam: float) -> tuple[int, float]:
    """The smallest outcome worth considering, and its probability."""
    if not 0.0 <= lam <= 1e12:
        raise ValueError("poisson: lam must be from 0 to 1e12")
    if lam < 100.0:
        return 0, math.exp(-lam)
    k = int(lam - _TAIL * math.sqrt(lam))
    return k, math.exp(k * math.log(lam) - lam - math.lgamma(k + 1.0))


def binomial_start(n: int, q: float) -> tuple[int, float]:
    """The same for a binomial with q ≤ ½."""
    if n < 0:
        raise ValueError("binomial: n is negative")
    if n * q < 100.0:
        return 0, math.exp(n * math.log1p(-q))
    k = int(n * q - _TAIL * math.sqrt(n * q * (1.0 - q)))
    log_ways = math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)
    return k, math.exp(log_ways + k * math.log(q) + (n - k) * math.log1p(-q))


def count_options(options: Any) -> int:
    """The options of `choice` are a sequence, or a number n that stands for 0..n-1."""
    if isinstance(options, (int, np.int32, np.int64)):
        return int(options)
    else:
        return len(options)


def option(options: Any, index: int) -> Any:
    if isinstance(options, (int, np.int32, np.int64)):
        return index
    else:
        return options[index]
