"""A generator that goes through every combination of draws, as an odometer does.

The user's code is run again and again. Draws before the turning one repeat their outcomes, the
turning one takes its next outcome, and later ones start from their first.
"""

from typing import Any

import numpy as np

from distrcpi.compiler.unknowns import unknown_number
from distrcpi.randomness import (
    binomial_start,
    check_distribution,
    check_probability,
    count_options,
    integer_range,
    option,
    poisson_start,
)

TAIL = 1e-13
"""An endless draw stops where this much probability remains."""
MAX_DRAWS = 256
DEPTH, TURNING, UNIFORMS = range(3)


class Odometer:
    compiled_methods = ("random", "uniform", "is_below", "integers", "geometric", "poisson", "binomial", "choice")

    def __init__(self) -> None:
        self.at = np.array([0, -1, 0])
        self.outcome, self.more = np.zeros(MAX_DRAWS, np.int64), np.zeros(MAX_DRAWS, np.bool_)
        self.mass, self.covered = np.zeros(MAX_DRAWS), np.zeros(MAX_DRAWS)
        self.interval = np.zeros((MAX_DRAWS, 2))
        """What comparisons have shown about each uniform draw."""

    def probability(self) -> float:
        """Of the draws just made."""
        product = 1.0
        for d in range(self.at[DEPTH]):
            product *= self.mass[d]
        return product

    def turn(self) -> bool:
        """Move on to the next combination. After the last, return False and be ready for the first."""
        d = self.at[DEPTH] - 1
        while d >= 0 and not self.more[d]:
            d -= 1
        self.at[DEPTH], self.at[TURNING], self.at[UNIFORMS] = 0, d, 0
        return d >= 0

    def enter(self, counter: int) -> int:
        if self.at[counter] == MAX_DRAWS:
            raise ValueError("one step makes more than 256 draws")
        self.at[counter] += 1
        return self.at[counter] - 1

    def is_first(self, d: int) -> bool:
        return d > self.at[TURNING]

    def is_turning(self, d: int) -> bool:
        return d == self.at[TURNING]

    def take(self, d: int, outcome: int, mass: float) -> None:
        self.covered[d] = mass + (0.0 if self.is_first(d) else self.covered[d])
        self.outcome[d], self.mass[d] = outcome, mass
        self.more[d] = self.covered[d] < 1 - TAIL and (self.covered[d] < 0.99 or mass > TAIL / 1000)

    def random(self) -> Any:
        return self.uniform(0.0, 1.0)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> Any:
        slot = self.enter(UNIFORMS)
        self.interval[slot, 0], self.interval[slot, 1] = low, high
        return unknown_number(self, slot)

    def is_below(self, slot: int, bound: float) -> bool:
        low, high = self.interval[slot, 0], self.interval[slot, 1]
        if not low < bound < high:
            return bool(bound >= high)
        d = self.enter(DEPTH)
        if self.is_first(d):
            self.take(d, 1, (bound - low) / (high - low))
        elif self.is_turning(d):
            self.take(d, 0, (high - bound) / (high - low))
        self.interval[slot, self.outcome[d]] = bound
        return bool(self.outcome[d])

    def integers(self, low: int, high: int | None = None) -> int:
        (first, count), d = integer_range(low, high), self.enter(DEPTH)
        if d >= self.at[TURNING]:
            self.take(d, 0 if self.is_first(d) else self.outcome[d] + 1, 1 / count)
            self.more[d] = self.outcome[d] + 1 < count
        return first + int(self.outcome[d])

    def geometric(self, p: float) -> int:
        d = self.enter(DEPTH)
        if self.is_first(d):
            check_probability(p, 1e-15)
            self.take(d, 1, float(p))
        elif self.is_turning(d):
            self.take(d, self.outcome[d] + 1, self.mass[d] * (1 - p))
        return int(self.outcome[d])

    def poisson(self, lam: float = 1.0) -> int:
        d = self.enter(DEPTH)
        if self.is_first(d):
            k, mass = poisson_start(lam)
            self.take(d, k, mass)
        elif self.is_turning(d):
            self.take(d, self.outcome[d] + 1, self.mass[d] * lam / (self.outcome[d] + 1))
        return int(self.outcome[d])

    def binomial(self, n: int, p: float) -> int:
        d, q = self.enter(DEPTH), min(p, 1.0 - p)
        if self.is_first(d):
            k, mass = binomial_start(n, q)
            self.take(d, k, mass)
        elif self.is_turning(d):
            k = self.outcome[d] + 1
            self.take(d, k, self.mass[d] * (n - k + 1) * q / (k * (1.0 - q)))
        self.more[d] &= self.outcome[d] < n
        return int(self.outcome[d]) if q == p else int(n - self.outcome[d])

    def choice(self, a: Any, p: Any = None) -> Any:
        if p is None:
            return option(a, self.integers(0, count_options(a)))
        d = self.enter(DEPTH)
        if d >= self.at[TURNING]:
            total, chosen, last = 0.0, -1, 0
            after = -1 if self.is_first(d) else self.outcome[d]
            for k in range(len(p)):
                total += p[k]
                last = k if p[k] > 0 else last
                chosen = k if chosen < 0 and k > after and p[k] > 0 else chosen
            check_distribution(a, p, total)
            self.take(d, chosen, p[chosen] / total)
            self.more[d] = chosen < last
        return option(a, int(self.outcome[d]))

    def continuous(self, *parameters: float, **named: float) -> float:
        raise TypeError("a continuous draw has no list of outcomes")

    normal = standard_normal = lognormal = exponential = gamma = beta = continuous
