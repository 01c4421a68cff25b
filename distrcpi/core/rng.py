"""`Rng`, the generator that a simulator draws from.

It is SplitMix64 (Steele, Lea and Flood 2014), started from a key. Discrete draws invert the distribution function of
one uniform, so that paired rollouts stay alike when their parameters differ a little.
"""

import math
import sys
from typing import Any

import numpy as np

from distrcpi.compiler import compiled_as
from distrcpi.compiler.scalars import cos, positive_log
from distrcpi.compiler.words import fetch_and_add, one_to_two, stack_constructor
from distrcpi.core.distributions import (
    as_integer,
    as_probability,
    as_scale,
    as_weight,
    binomial_start,
    by_position,
    check_distribution,
    count_options,
    integer_range,
    option,
    poisson_start,
    uniform_width,
)
from distrcpi.core.keys import GOLDEN, WORD_MASK, derive, mix

_LARGEST_EXPONENT = math.log(sys.float_info.max)
_MOST_FROM_ONE_DRAW = 2**32  # values of `integers`; 52 bits would not fall evenly on many more

_BRANCH_FREE_OUTCOMES = 12  # of a Poisson draw


def _compiled_random(self: Rng) -> float:
    counter = fetch_and_add(self, np.uint64(GOLDEN))
    return one_to_two(derive(counter, 0)) - 1.0


@compiled_as(positive_log)
def _log(x: float) -> float:
    return math.log(x)


@compiled_as(cos)
def _cos(x: float) -> float:
    return math.cos(x)


def _leave_to_python(self: Rng, count: int) -> int:
    """It always raises. The `return` gives numba a type for the result."""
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

    def __init__(self, key: int | np.uint64) -> None:
        self.counter = int(key)

    @compiled_as(_compiled_random)
    def random(self) -> float:
        self.counter = (self.counter + GOLDEN) & WORD_MASK
        return (mix(self.counter) >> 12) * 2.0**-52

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return float(low) + uniform_width(low, high) * self.random()

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        radius = math.sqrt(2.0 * self.exponential(1.0))
        return float(loc) + as_scale(scale) * radius * _cos(2.0 * math.pi * self.random())

    def standard_normal(self) -> float:
        return self.normal(0.0, 1.0)

    def lognormal(self, mean: float = 0.0, sigma: float = 1.0) -> float:
        x = self.normal(mean, sigma)
        return math.inf if x > _LARGEST_EXPONENT else math.exp(x)

    def exponential(self, scale: float = 1.0) -> float:
        return -as_scale(scale) * _log(1.0 - self.random())

    def gamma(self, shape: float, scale: float = 1.0) -> float:
        factor = as_scale(scale)
        if shape == 0:
            return 0.0
        draw, log_boost = self._gamma_factors(float(shape))
        return draw * math.exp(log_boost) * factor

    def beta(self, a: float, b: float) -> float:
        x, log_x = self._gamma_factors(float(a))
        y, log_y = self._gamma_factors(float(b))
        largest = max(log_x, log_y)  # with small shapes, both draws would otherwise round to 0
        x *= math.exp(log_x - largest)
        y *= math.exp(log_y - largest)
        return x / (x + y)

    def _gamma_factors(self, shape: float) -> tuple[float, float]:
        """A gamma draw is x·exp(y) for these x and y (Marsaglia and Tsang 2000)."""
        if not 0.0 < shape < math.inf:
            raise ValueError("a shape must be positive and finite")
        if shape < 1.0:  # drawn with a shape larger by 1, and scaled back
            log_boost = -self.exponential(1.0) / shape
            d = shape + 1.0 - 1 / 3
        else:
            log_boost = 0.0
            d = shape - 1 / 3
        while True:
            x = self.normal(0.0, 1.0)
            v = (1.0 + x / math.sqrt(9.0 * d)) ** 3
            if v > 0.0 and -self.exponential(1.0) < x * x / 2 + d - d * v + d * math.log(v):
                return d * v, log_boost

    def integers(self, low: int, high: int | None = None) -> int:
        """From `low` up to but excluding `high`, or from 0 up to but excluding `low`."""
        first, count = integer_range(low, high)
        offset = int(self.random() * count) if count <= _MOST_FROM_ONE_DRAW else self._large_integer(count)
        return first + offset

    @compiled_as(_leave_to_python)
    def _large_integer(self, count: int) -> int:
        high_bits = int(self.random() * 2**52)
        low_bits = int(self.random() * 2**52)
        bits = (high_bits << 52) | low_bits
        return (bits * count) >> 104

    def geometric(self, p: float) -> int:
        """The number of trials up to and including the first success."""
        chance = as_probability(p, 1e-15)
        wait = self.exponential(1.0)
        miss = 1.0 - chance  # whose rounding the factor (miss − 1)/p undoes
        if chance == 1.0:
            return 1
        trials_per_wait = (miss - 1.0) / (chance * _log(miss))
        return 1 + int(wait * trials_per_wait)

    def poisson(self, lam: float = 1.0) -> int:
        u = self.random()
        mean = float(lam)
        k, mass = poisson_start(mean)
        if mean < _BRANCH_FREE_OUTCOMES:
            # The first outcomes are counted without a branch, against sums that leave the loop over lanes.
            mass = math.exp(-mean)
            below = 0.0
            count = 0
            for j in range(1, _BRANCH_FREE_OUTCOMES + 1):
                below += mass
                count += u >= below
                mass *= mean * (1.0 / j)
            if count < _BRANCH_FREE_OUTCOMES:
                return count
            k = _BRANCH_FREE_OUTCOMES
            u -= below
        while u >= mass > 0.0:
            u -= mass
            k += 1
            mass *= mean / k
        return k

    def binomial(self, n: int, p: float) -> int:
        u = self.random()
        trials = as_integer(n)
        chance = as_probability(p, 0.0)
        q = min(chance, 1.0 - chance)
        counts_failures = q != chance
        if counts_failures:
            u = 1.0 - u
        k, mass = binomial_start(trials, q)
        while u >= mass > 0.0 and k < trials:
            u -= mass
            k += 1
            mass *= (trials - k + 1) * q / (k * (1.0 - q))
        return trials - k if counts_failures else k

    def choice(self, a: Any, p: Any = None) -> Any:
        """One of 0..a-1, or an item of the sequence `a`, with probabilities `p`."""
        options = by_position(a)
        if p is None:
            return option(options, self.integers(0, count_options(options)))
        chances = by_position(p)
        u = self.random()
        total = 0.0
        index = 0
        last_possible = 0
        for k in range(len(chances)):
            total += as_weight(chances[k])
            index += total <= u  # counted without a branch
            last_possible = k if chances[k] > 0 else last_possible
        check_distribution(options, chances, total)
        return option(options, min(index, last_possible))


@compiled_as(stack_constructor(Rng(0)))
def rng_of(key: int | np.uint64) -> Rng:
    """The generator for one key. In compiled code it lasts until this line runs again."""
    return Rng(key)
