"""Keyed randomness: every draw is a pure function of where it is used.

A key is a 64-bit hash of (seed, purpose, iteration, state, replicate, ...). Step t of a rollout reads
the stream that starts at key + t·STEP, with SplitMix64 (Steele, Lea and Flood 2014). Discrete draws
invert the distribution function of one uniform, so that paired rollouts stay alike when their
parameters differ a little.
"""

import functools
import math
import zlib
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from distrcpi.compiler import compiled_as
from distrcpi.compiler.scalars import positive_log
from distrcpi.compiler.views import WORD, Packed, View

STEP = np.uint64(0xD1342543DE82EF95)
_GOLDEN, _FIRST, _SECOND = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_MASK = 2**64 - 1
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


class Rng:
    """What a simulator draws from. The methods are NumPy's, for scalars."""

    __slots__ = ("counter",)

    def __init__(self, key: int) -> None:
        self.counter = int(key)

    @compiled_as(_random)
    def random(self) -> float:
        self.counter = self.counter + _GOLDEN & _MASK
        return (_mix(self.counter) >> 12) * 2.0**-52

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * self.random()

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        return loc + scale * math.sqrt(2.0 * self.exponential(1.0)) * math.cos(2.0 * math.pi * self.random())

    def standard_normal(self) -> float:
        return self.normal(0.0, 1.0)

    def lognormal(self, mean: float = 0.0, sigma: float = 1.0) -> float:
        return math.exp(self.normal(mean, sigma))

    def exponential(self, scale: float = 1.0) -> float:
        return -scale * _log(1.0 - self.random())

    def gamma(self, shape: float, scale: float = 1.0) -> float:
        """By the method of Marsaglia and Tsang (2000)."""
        if not shape > 0.0:
            raise ValueError("gamma: shape must be positive")
        boost = (1.0 - self.random()) ** (1.0 / shape) if shape < 1.0 else 1.0
        d = shape + (shape < 1.0) - 1 / 3
        while True:
            x = self.normal(0.0, 1.0)
            v = (1.0 + x / math.sqrt(9.0 * d)) ** 3
            if v > 0.0 and -self.exponential(1.0) < x * x / 2 + d - d * v + d * math.log(v):
                return d * v * boost * scale

    def beta(self, a: float, b: float) -> float:
        x = self.gamma(a, 1.0)
        return x / (x + self.gamma(b, 1.0))

    def integers(self, low: int, high: int | None = None) -> int:
        """From `low` up to but excluding `high`, or from 0 up to but excluding `low`."""
        first, count = integer_range(low, high)
        return first + int(self.random() * count)

    def geometric(self, p: float) -> int:
        """The number of trials up to and including the first success."""
        check_probability(p, 1e-15)
        wait = self.exponential(1.0)
        miss = 1.0 - p  # whose rounding the factor (miss − 1)/p undoes
        return 1 if p == 1.0 else 1 + int(wait * ((miss - 1.0) / (p * _log(miss))))

    def poisson(self, lam: float = 1.0) -> int:
        u = self.random()
        k, mass = poisson_start(lam)
        if lam < 12.0:  # the first outcomes are counted without a branch, against sums that leave the loop over lanes
            mass, below, count = math.exp(-lam), 0.0, 0
            for j in range(1, 13):
                below += mass
                count += u >= below
                mass *= lam * (1.0 / j)
            if count < 12:
                return count
            k, u = 12, u - below
        while u >= mass > 0.0:
            u -= mass
            k += 1
            mass *= lam / k
        return k

    def binomial(self, n: int, p: float) -> int:
        u = self.random()
        q = min(p, 1.0 - p)
        u = u if q == p else 1.0 - u
        k, mass = binomial_start(n, q)
        while u >= mass > 0.0 and k < n:
            u -= mass
            k += 1
            mass *= (n - k + 1) * q / (k * (1.0 - q))
        return k if q == p else int(n) - k

    def choice(self, a: Any, p: Any = None) -> Any:
        """One of 0..a-1, or an item of the sequence `a`, with probabilities `p`."""
        if p is None:
            return option(a, self.integers(0, count_options(a)))
        u, total, index, last = self.random(), 0.0, 0, 0
        for k in range(len(p)):
            total += p[k]
            index += total <= u
            last = k if p[k] > 0 else last
        check_distribution(a, p, total)
        return option(a, min(index, last))


def integer_range(low: int, high: int | None) -> tuple[int, int]:
    """The first value and the number of values of `integers(low, high)`."""
    if high is None:
        first, count = 0, int(low)
    else:
        first, count = int(low), int(high - low)
    if count < 1:
        raise ValueError("integers: the range is empty")
    return first, count


def check_probability(p: float, least: float) -> None:
    if not least <= p <= 1.0:
        raise ValueError("a probability is out of range")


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
    check_probability(q, 0.0)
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
    return Packed(Rng(0), frozenset(name for name in vars(Rng) if name[0] != "_" and name != "counter")).view


@intrinsic
def _stream(typing: Any, key: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return _rng_view()(types.uint64), build


@compiled_as(_stream)
def stream(key: Any) -> Rng:
    """The generator for one key. In compiled code it lasts until this line runs again."""
    return Rng(key)
