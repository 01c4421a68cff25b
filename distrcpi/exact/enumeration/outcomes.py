"""A generator that goes through every combination of draws, in lexicographic order.

The user's code is called again and again. In each call one draw is the *changing* one: it takes its next outcome.
Earlier draws repeat their outcomes, and later ones are *new*: they start from their first.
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

# Of `EnumeratingRng.counters`:
_DRAWS = 0  # so far in this call
_UNIFORMS = 1  # so far in this call
_CHANGING = 2  # which draw that is; -1 in the first call

# The ends of an interval:
_LOW = 0
_HIGH = 1


class EnumeratingRng:
    """Stands in for `Rng`. A uniform number stays unknown, and each comparison with it is a draw with two outcomes."""

    python_numbers = ("integers", "geometric", "poisson", "binomial")
    compiled_methods = (*python_numbers, "random", "uniform", "is_below", "choice")

    def __init__(self) -> None:
        self.counters = np.zeros(3, np.int64)
        self.counters[_CHANGING] = -1
        self.outcome = np.zeros(MAX_DRAWS, np.int64)
        self.mass = np.zeros(MAX_DRAWS)
        """The probability of each draw's outcome."""
        self.cumulative = np.zeros(MAX_DRAWS)
        """The same, together with its earlier outcomes."""
        self.has_more = np.zeros(MAX_DRAWS, np.bool_)
        self.interval = np.zeros((MAX_DRAWS, 2))
        """What comparisons have shown about each uniform number."""

    def probability(self) -> float:
        """Of the draws just made."""
        product = 1.0
        for draw in range(self.counters[_DRAWS]):
            product *= self.mass[draw]
        return product

    def advance(self) -> bool:
        """Move on to the next combination. After the last, return False and be ready for the first."""
        draw = self.counters[_DRAWS] - 1
        while draw >= 0 and not self.has_more[draw]:
            draw -= 1
        self.counters[_DRAWS] = 0
        self.counters[_UNIFORMS] = 0
        self.counters[_CHANGING] = draw
        return draw >= 0

    def random(self) -> Any:
        return self.uniform(0.0, 1.0)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> Any:
        slot = self._next(_UNIFORMS)
        width = uniform_width(low, high)
        self.interval[slot, _LOW] = low
        self.interval[slot, _HIGH] = low + width
        return unknown_number(self, slot)

    def is_below(self, slot: int, bound: float) -> bool:
        """Compare a uniform number. The outcome is the end of its interval that the bound replaces."""
        low = self.interval[slot, _LOW]
        high = self.interval[slot, _HIGH]
        if not low < bound < high:
            return bool(bound >= high)
        draw = self._next(_DRAWS)
        if self._is_new(draw):
            self._take(draw, _HIGH, (bound - low) / (high - low))
        elif self._is_changing(draw):
            self._take(draw, _LOW, (high - bound) / (high - low))
        self.interval[slot, self.outcome[draw]] = bound
        return bool(self.outcome[draw] == _HIGH)

    def integers(self, low: int, high: int | None = None) -> int:
        first, count = integer_range(low, high)
        draw = self._next(_DRAWS)
        if not self._repeats(draw):
            offset = 0 if self._is_new(draw) else self.outcome[draw] + 1
            self._take(draw, offset, 1 / count)
            self.has_more[draw] = offset + 1 < count
        return first + int(self.outcome[draw])

    def geometric(self, p: float) -> int:
        draw = self._next(_DRAWS)
        success = as_probability(p, 1e-15)
        if self._is_new(draw):
            self._take(draw, 1, success)
        elif self._is_changing(draw):
            self._take(draw, self.outcome[draw] + 1, self.mass[draw] * (1 - success))
        return int(self.outcome[draw])

    def poisson(self, lam: float = 1.0) -> int:
        draw = self._next(_DRAWS)
        if self._is_new(draw):
            k, mass = poisson_start(float(lam))
            self._take(draw, k, mass)
        elif self._is_changing(draw):
            k = self.outcome[draw] + 1
            self._take(draw, k, self.mass[draw] * float(lam) / k)
        return int(self.outcome[draw])

    def binomial(self, n: int, p: float) -> int:
        """The outcome counts the rarer of successes and failures, which has the probability q."""
        draw = self._next(_DRAWS)
        tries = as_integer(n)
        success = as_probability(p, 0.0)
        q = min(success, 1.0 - success)
        if self._is_new(draw):
            k, mass = binomial_start(tries, q)
            self._take(draw, k, mass)
        elif self._is_changing(draw):
            k = self.outcome[draw] + 1
            self._take(draw, k, self.mass[draw] * (tries - k + 1) * q / (k * (1.0 - q)))
        self.has_more[draw] &= self.outcome[draw] < tries
        return int(self.outcome[draw]) if q == success else int(tries - self.outcome[draw])

    def choice(self, a: Any, p: Any = None) -> Any:
        options = by_position(a)
        if p is None:
            return option(options, self.integers(0, count_options(options)))
        draw = self._next(_DRAWS)
        weights = by_position(p)
        if not self._repeats(draw):
            self._take_next_option(draw, options, weights)
        return option(options, int(self.outcome[draw]))

    def _continuous(self, *parameters: float, **named: float) -> float:
        raise TypeError("a continuous draw has no list of outcomes")

    normal = standard_normal = lognormal = exponential = gamma = beta = _continuous

    def _next(self, counter: int) -> int:
        """The number of the next draw, or of the next uniform number."""
        number = self.counters[counter]
        if number == MAX_DRAWS:
            raise ValueError("one step makes more than 256 draws")
        self.counters[counter] = number + 1
        return number

    def _repeats(self, draw: int) -> bool:
        return draw < self.counters[_CHANGING]

    def _is_changing(self, draw: int) -> bool:
        return draw == self.counters[_CHANGING]

    def _is_new(self, draw: int) -> bool:
        return draw > self.counters[_CHANGING]

    def _take(self, draw: int, outcome: int, mass: float) -> None:
        """Rounding can keep the sum short of 1 − TAIL, so a vanishing mass far in the tail also ends a draw."""
        earlier = 0.0 if self._is_new(draw) else self.cumulative[draw]
        cumulative = mass + earlier
        self.outcome[draw] = outcome
        self.mass[draw] = mass
        self.cumulative[draw] = cumulative
        self.has_more[draw] = cumulative < 1 - TAIL and (cumulative < 0.99 or mass > TAIL / 1000)

    def _take_next_option(self, draw: int, options: Any, weights: Any) -> None:
        """Options with no weight are passed over."""
        previous = -1 if self._is_new(draw) else self.outcome[draw]
        total = 0.0
        chosen = -1
        last = 0
        for k in range(len(weights)):
            total += as_weight(weights[k])
            if weights[k] > 0:
                last = k
                if chosen < 0 and k > previous:
                    chosen = k
        check_distribution(options, weights, total)
        self._take(draw, chosen, float(weights[chosen]) / total)
        self.has_more[draw] = chosen < last
