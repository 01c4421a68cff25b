"""Keyed randomness: every draw is a pure function of where it is used.

A key is a 64-bit hash of (seed, purpose, iteration, state, replicate, ...). Step t of a rollout reads
the stream that starts at key + t·STEP, with SplitMix64 (Steele, Lea and Flood 2014). Discrete draws
invert the distribution function of one uniform, so that paired rollouts stay alike when their
parameters differ a little.
"""

import functools
import math
import sys
import zlib
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from distrcpi.compiler import compiled_as
from distrcpi.compiler.scalars import cos, positive_log
from distrcpi.compiler.views import WORD, Packed, View

STEP = np.uint64(0xD1342543DE82EF95)
_GOLDEN, _FIRST, _SECOND = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_MASK = 2**64 - 1
_LARGEST_EXPONENT = math.log(sys.float_info.max)
_MOST_FROM_ONE_DRAW = 2**32  # values of `integers`; 52 bits would not spread evenly over many more
_TAIL = 8.5  # standard deviations; the mass further below the mean is under 1e-16


def _derive(key: Any, part: Any) -> Any:
    z = np.uint64(key) + (np.uint64(part) + np.uint64(1)) * np.uint64(_GOLDEN)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(_FIRST)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(_SECOND)
    return z ^ (z >> np.uint64(31))


@compiled_as(_derive)
def derive(key: Any, part: Any) -> Any:
    """The key of a numbered part of `key`. Either may be an array."""
    with np.errstate(over="ignore"):
        return _derive(key, part)


def key_of(*parts: int | str) -> int:
    """The key of a seed, purpose, iteration and so on."""
    key = 0
    for part in parts:
        key = _mix(key ^ _mix((zlib.crc32(part.encode()) if isinstance(part, str) else int(part)) + _GOLDEN & _MASK))
    return key


def generator(*parts: int | str) -> np.random.Generator:
    """A keyed NumPy generator, for whole arrays drawn on the driver."""
    return np.random.default_rng(key_of(*parts))


def _mix(z: int) -> int:
    z = (z ^ z >> 30) * _FIRST & _MASK
    z = (z ^ z >> 27) * _SECOND & _MASK
    return z ^ z >> 31


@intrinsic
def _advance(typing: Any, rng: Any) -> Any:
    """The counter, which then moves on by one draw."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = builder.load(args[0])
        builder.store(builder.add(counter, WORD(_GOLDEN)), args[0])
        return counter

    return types.uint64(rng), build


@intrinsic
def _one_to_two(typing: Any, bits: Any) -> Any:
    """The float in [1, 2) whose fraction is the top 52 bits. Unlike a conversion, this vectorises everywhere."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pattern = builder.or_(builder.lshr(args[0], WORD(12)), WORD(0x3FF << 52))
        return builder.bitcast(pattern, context.get_value_type(types.float64))

    return types.float64(types.uint64), build


def _random(self: Any) -> float:
    return _one_to_two(_derive(_advance(self), 0)) - 1.0


@compiled_as(positive_log)
def _log(x: float) -> float:
    return math.log(x)


@compiled_as(cos)
def _cos(x: float) -> float:
    return math.cos(x)


def _leave_to_python(self: Any, count: int) -> int:
    if count > 0:
        raise ValueError
    return 0


class Rng:
    """What a simulator draws from. The methods are those of NumPy's `Generator`, for scalars."""

    __slots__ = ("counter",)
    python_numbers = (
        *("random", "uniform", "normal", "standard_normal", "lognormal", "exponential", "gamma", "beta"),
        *("integers", "geometric", "poisson", "binomial"),
    )
    compiled_methods = (*python_numbers, "choice")

    def __init__(self, key: int) -> None:
        self.counter = int(key)

    @compiled_as(_random)
    def random(self) -> float:
        self.counter = self.counter + _GOLDEN & _MASK
        return (_mix(self.counter) >> 12) * 2.0**-52

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return float(low) + uniform_width(low, high) * self.random()

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        radius = math.sqrt(2.0 * self.exponential(1.0))
        return float(loc) + _as_scale(scale) * radius * _cos(2.0 * math.pi * self.random())

    def standard_normal(self) -> float:
        return self.normal(0.0, 1.0)

    def lognormal(self, mean: float = 0.0, sigma: float = 1.0) -> float:
        x = self.normal(mean, sigma)
        return math.inf if x > _LARGEST_EXPONENT else math.exp(x)

    def exponential(self, scale: float = 1.0) -> float:
        return -_as_scale(scale) * _log(1.0 - self.random())

    def gamma(self, shape: float, scale: float = 1.0) -> float:
        factor = _as_scale(scale)
        if shape == 0:
            return 0.0
        draw, log_boost = self._gamma_parts(float(shape))
        return draw * math.exp(log_boost) * factor

    def beta(self, a: float, b: float) -> float:
        x, log_x = self._gamma_parts(float(a))
        y, log_y = self._gamma_parts(float(b))
        largest = max(log_x, log_y)  # with small shapes, both draws would otherwise round to 0
        x, y = x * math.exp(log_x - largest), y * math.exp(log_y - largest)
        return x / (x + y)

    def _gamma_parts(self, shape: float) -> tuple[float, float]:
        """A gamma draw is x·exp(y) for these x and y (Marsaglia and Tsang 2000)."""
        if not 0.0 < shape < math.inf:
            raise ValueError("a shape must be positive and finite")
        log_boost = -self.exponential(1.0) / shape if shape < 1.0 else 0.0
        d = shape + (shape < 1.0) - 1 / 3
        while True:
            x = self.normal(0.0, 1.0)
            v = (1.0 + x / math.sqrt(9.0 * d)) ** 3
            if v > 0.0 and -self.exponential(1.0) < x * x / 2 + d - d * v + d * math.log(v):
                return d * v, log_boost

    def integers(self, low: int, high: int | None = None) -> int:
        """From `low` up to but excluding `high`, or from 0 up to but excluding `low`."""
        first, count = integer_range(low, high)
        return first + (int(self.random() * count) if count <= _MOST_FROM_ONE_DRAW else self._large_integer(count))

    @compiled_as(_leave_to_python)
    def _large_integer(self, count: int) -> int:
        bits = int(self.random() * 2**52) << 52 | int(self.random() * 2**52)
        return bits * count >> 104

    def geometric(self, p: float) -> int:
        """The number of trials up to and including the first success."""
        chance = as_probability(p, 1e-15)
        wait = self.exponential(1.0)
        miss = 1.0 - chance  # whose rounding the factor (miss − 1)/p undoes
        return 1 if chance == 1.0 else 1 + int(wait * ((miss - 1.0) / (chance * _log(miss))))

    def poisson(self, lam: float = 1.0) -> int:
        u, mean = self.random(), float(lam)
        k, mass = poisson_start(mean)
        if mean < 12.0:  # the first outcomes are counted without a branch, against sums that leave the loop over lanes
            mass, below, count = math.exp(-mean), 0.0, 0
            for j in range(1, 13):
                below += mass
                count += u >= below
                mass *= mean * (1.0 / j)
            if count < 12:
                return count
            k, u = 12, u - below
        while u >= mass > 0.0:
            u -= mass
            k += 1
            mass *= mean / k
        return k

    def binomial(self, n: int, p: float) -> int:
        u, trials, chance = self.random(), as_integer(n), as_probability(p, 0.0)
        q = min(chance, 1.0 - chance)
        u = u if q == chance else 1.0 - u
        k, mass = binomial_start(trials, q)
        while u >= mass > 0.0 and k < trials:
            u -= mass
            k += 1
            mass *= (trials - k + 1) * q / (k * (1.0 - q))
        return k if q == chance else trials - k

    def choice(self, a: Any, p: Any = None) -> Any:
        """One of 0..a-1, or an item of the sequence `a`, with probabilities `p`."""
        options = by_position(a)
        if p is None:
            return option(options, self.integers(0, count_options(options)))
        chances = by_position(p)
        u, total, index, last = self.random(), 0.0, 0, 0
        for k in range(len(chances)):
            total += as_weight(chances[k])
            index += total <= u
            last = k if chances[k] > 0 else last
        check_distribution(options, chances, total)
        return option(options, min(index, last))


def _as_scale(scale: float) -> float:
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
        first, end = 0, as_integer(low)
    else:
        first, end = as_integer(low), as_integer(high)
    if end <= first or end - first < 1:  # the second holds where compiled code overflows
        raise ValueError("integers: the range is empty")
    return first, end - first


@compiled_as(lambda sequence: sequence)
def by_position(sequence: Any) -> Any:
    """A pandas Series, for one, would be indexed by its labels."""
    if isinstance(sequence, int | np.integer):
        return int(sequence)
    return sequence if isinstance(sequence, list | tuple | range) else np.asarray(sequence)


def as_probability(p: float, least: float) -> float:
    if not least <= float(p) <= 1.0:
        raise ValueError("a probability is out of range")
    return float(p)


def as_weight(p: float) -> float:
    """Of one option of `choice`. Rounding may take it just past 1."""
    if not p >= 0:
        raise ValueError("choice: a probability is negative or NaN")
    return float(p)


def check_distribution(a: Any, p: Any, total: float) -> None:
    if len(p) != count_options(a) or not abs(total - 1.0) < 1e-6:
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
    ways = math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)
    return k, math.exp(ways + k * math.log(q) + (n - k) * math.log1p(-q))


def count_options(a: Any) -> int:
    if isinstance(a, (int, np.int32, np.int64)):
        return int(a)
    else:
        return len(a)


def option(a: Any, index: int) -> Any:
    if isinstance(a, (int, np.int32, np.int64)):
        return index
    else:
        return a[index]


@functools.cache
def _rng_view() -> View:
    return Packed(Rng(0), frozenset()).view


@intrinsic
def _stream(typing: Any, key: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return _rng_view()(types.uint64), build


@compiled_as(_stream)
def stream(key: Any) -> Rng:
    """The generator for one key. In compiled code it lasts until this line runs again."""
    return Rng(key)
