"""A generator that goes through every combination of draws, as an odometer does.

The user's code is run again and again. Draws before the turning one repeat their outcomes, the
turning one takes its next outcome, and later ones start from their first.
"""

from typing import Any

import numpy as np

from distrcpi.compiler.unknowns import unknown_number
from distrcpi.core.distributions import (
    as_integer,
    as_probability,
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

TAIL = 1e-13
"""An endless draw stops where this much probability remains."""
MAX_DRAWS = 256
DEPTH, TURNING, UNIFORMS = range(3)


class Odometer:
    python_numbers = ("integers", "geometric", "poisson", "binomial")
    compiled_methods = (*python_numbers, "random", "uniform", "is_below", "choice")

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
        self.interval[slot, 0], self.interval[slot, 1] = low, low + uniform_width(low, high)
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
        d, chance = self.enter(DEPTH), as_probability(p, 1e-15)
        if self.is_first(d):
            self.take(d, 1, chance)
        elif self.is_turning(d):
            self.take(d, self.outcome[d] + 1, self.mass[d] * (1 - chance))
        return int(self.outcome[d])

    def poisson(self, lam: float = 1.0) -> int:
        d = self.enter(DEPTH)
        if self.is_first(d):
            k, mass = poisson_start(float(lam))
            self.take(d, k, mass)
        elif self.is_turning(d):
            self.take(d, self.outcome[d] + 1, self.mass[d] * float(lam) / (self.outcome[d] + 1))
        return int(self.outcome[d])

    def binomial(self, n: int, p: float) -> int:
        d, trials, chance = self.enter(DEPTH), as_integer(n), as_probability(p, 0.0)
        q = min(chance, 1.0 - chance)
        if self.is_first(d):
            k, mass = binomial_start(trials, q)
            self.take(d, k, mass)
        elif self.is_turning(d):
            k = self.outcome[d] + 1
            self.take(d, k, self.mass[d] * (trials - k + 1) * q / (k * (1.0 - q)))
        self.more[d] &= self.outcome[d] < trials
        return int(self.outcome[d]) if q == chance else int(trials - self.outcome[d])

    def choice(self, a: Any, p: Any = None) -> Any:
        options = by_position(a)
        if p is None:
            return option(options, self.integers(0, count_options(options)))
        d, chances = self.enter(DEPTH), by_position(p)
        if d >= self.at[TURNING]:
            total, chosen, last = 0.0, -1, 0
            after = -1 if self.is_first(d) else self.outcome[d]
            for k in range(len(chances)):
                total += as_weight(chances[k])
                last = k if chances[k] > 0 else last
                chosen = k if chosen < 0 and k > after and chances[k] > 0 else chosen
            check_distribution(options, chances, total)
            self.take(d, chosen, float(chances[chosen]) / total)
            self.more[d] = chosen < last
        return option(options, int(self.outcome[d]))

    def continuous(self, *parameters: float, **named: float) -> float:
        raise TypeError("a continuous draw has no list of outcomes")

    normal = standard_normal = lognormal = exponential = gamma = beta = continuous
