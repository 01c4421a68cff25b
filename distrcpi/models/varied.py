"""The parameters that vary over a family: the values that they take, and how a policy sees those."""

import itertools
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.plugins.names import literal

MAX_VARIED = 100
MAX_LISTED = 10_000
_log = logging.getLogger("distrcpi")


@dataclass(frozen=True)
class Interval:
    """All numbers from `low` to `high`; or, if both are integers, the whole ones."""

    low: float
    high: float

    @property
    def count(self) -> float:
        return self.high - self.low + 1 if isinstance(self.low, int) else math.inf

    def at(self, share: float) -> float:
        """The value so far along, from 0 up to 1."""
        if isinstance(self.low, int):
            return self.low + int(share * self.count)
        return self.low + share * (self.high - self.low)

    def features(self, name: str, value: Any) -> list[float]:
        """Where the value lies, on a plain scale and, if there is one, on a logarithmic one."""
        low, high = self.low, self.high
        if not _is_number(value) or low > 0 >= value:
            raise InputError(f"{name} was a number from {low:g} to {high:g} in training, not {value!r}.")
        if not low <= value <= high:
            _log.warning("%s = %g is outside the %g to %g that the policy was trained on.", name, value, low, high)
        plain = (value - low) / (high - low)
        return [plain, math.log(value / low) / math.log(high / low)] if low > 0 else [plain]

    @property
    def stored(self) -> str:
        return f"{self.low!r}..{self.high!r}"


@dataclass(frozen=True)
class Listed:
    values: tuple

    @property
    def count(self) -> float:
        return len(self.values)

    def at(self, share: float) -> Any:
        return self.values[int(share * len(self.values))]

    def features(self, name: str, value: Any) -> list[float]:
        """Numbers keep their order, so those in between can be used too. Any other value has an indicator."""
        if all(map(_is_number, self.values)):
            return Interval(min(self.values), max(self.values)).features(name, value)
        if value not in self.values:
            raise InputError(f"{name} was one of {list(self.values)} in training, not {value!r}.")
        return [float(value == each) for each in self.values]

    @property
    def stored(self) -> list:
        return list(self.values)


@dataclass(frozen=True)
class Varied:
    by_name: Mapping[str, Interval | Listed]

    @staticmethod
    def of(given: Mapping[str, Any], simulator: object) -> Varied:
        """An interval between integers has only whole numbers, unless the simulator's own value is a float."""
        if not isinstance(given, Mapping) or not 0 < len(given) <= MAX_VARIED:
            raise InputError(f'Give from 1 to {MAX_VARIED} parameters to vary, such as {{"penalty": (2, 100)}}.')
        return Varied({name: _values(name, given[name], getattr(simulator, name, None)) for name in sorted(given)})

    def combinations(self, most: int) -> list[dict[str, Any]]:
        """All of them if they are so few, and otherwise `most` that are spread evenly."""
        axes = self.by_name.values()
        if math.prod(axis.count for axis in axes) <= most:
            points: Any = itertools.product(*((np.arange(axis.count) + 0.5) / axis.count for axis in axes))
        else:
            points = _spread_points(most, len(axes))
        return [
            {name: axis.at(float(share)) for (name, axis), share in zip(self.by_name.items(), point, strict=True)}
            for point in points
        ]

    @property
    def stored(self) -> dict[str, str | list]:
        """As `of` takes them."""
        return {name: axis.stored for name, axis in self.by_name.items()}

    def require_all_in(self, values: Mapping[str, Any]) -> None:
        if missing := [name for name in self.by_name if name not in values]:
            raise InputError(f"The policy needs the value of {', '.join(missing)}, which varied in training.")

    def features(self, values: Mapping[str, Any]) -> np.ndarray:
        self.require_all_in(values)
        return np.concatenate([axis.features(name, values[name]) for name, axis in self.by_name.items()])


def _values(name: str, given: Any, usual: object) -> Interval | Listed:
    values = _parsed(given) if isinstance(given, str) else given
    if isinstance(values, tuple) and len(values) == 2 and all(map(_is_number, values)) and values[0] < values[1]:
        is_whole = all(isinstance(end, Integral) for end in values) and not isinstance(usual, float)
        return Interval(*map(int if is_whole else float, values))
    if isinstance(values, list | range | np.ndarray) and len(values) <= MAX_LISTED:
        values = tuple(map(_hashable, values))
        if all(map(_is_plain, values)) and 1 < len(set(values)) == len(values):
            return Listed(values)
    raise InputError(
        f"{name} must vary over an interval, from low to high, or over a list of 2 to {MAX_LISTED:,} different "
        f"numbers, strings or tuples of them, not {given!r}."
    )


def _parsed(text: str) -> tuple | list:
    """From `2..100` or `2,4,6`."""
    if ".." in text:
        return tuple(map(literal, text.split("..")))
    listed = literal(text)
    return list(listed) if isinstance(listed, list | tuple) else list(map(literal, text.split(",")))


def _hashable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return value.item() if isinstance(value, np.generic) else value


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _is_plain(value: object) -> bool:
    """Whether a run's folder can hold it."""
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str) or _is_number(value)


def _spread_points(count: int, dimensions: int) -> np.ndarray:
    """In the unit cube: multiples of the square roots of primes, less their whole parts (Richtmyer 1951)."""
    primes = (number for number in itertools.count(2) if all(number % other for other in range(2, number)))
    return np.outer(np.arange(1, count + 1), np.sqrt(list(itertools.islice(primes, dimensions)))) % 1
