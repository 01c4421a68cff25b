"""From the names of a table's states to their numbers."""

import re
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError

Names = Sequence[Any] | np.ndarray
"""By number. The names of a simulator's states are the rows of an array."""

_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?")


class StateNumbers:
    def __init__(self, names: Names) -> None:
        self._numbers = {_key(name): number for number, name in enumerate(names)}

    def of(self, name: object) -> int:
        """Names in a CSV file are text, so the number 3 also finds the state "3"."""
        key = _key(name)
        try:
            if key not in self._numbers and isinstance(key, Real):
                key = str(key)
            return self._numbers[key]
        except KeyError, TypeError:
            raise InputError(f"{name!r} is not a reachable state of this model.") from None


def misleading_number(names: Names) -> int | None:
    """The first position whose name reads as another number, if there is one."""
    if isinstance(names, range) and names == range(len(names)):
        return None
    if isinstance(names, np.ndarray) and names[0].size > 1:
        return None
    for position, name in enumerate(map(_key, names)):
        if isinstance(name, str) and _NUMBER.fullmatch(name):
            name = float(name)
        if isinstance(name, Real) and name != position:
            return position
    return None


def same_names(first: Names, second: Names) -> bool:
    return first is second or list(map(_key, first)) == list(map(_key, second))


def _key(name: Any) -> Hashable:
    """A one-number state may be given bare."""
    if isinstance(name, np.ndarray | np.generic):
        name = name.tolist()
    if isinstance(name, list | tuple):
        return name[0] if len(name) == 1 else tuple(name)
    return name
