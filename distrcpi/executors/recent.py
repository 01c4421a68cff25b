"""The cache in which the driver and each worker hold shared objects."""

from collections.abc import Callable

KEPT = 4
"""How many shared objects a worker holds."""


class RecentlyUsed[Value]:
    """The `KEPT` most recently used values. Two such caches that see the same look-ups hold the same keys."""

    def __init__(self) -> None:
        self._values: dict[int, Value] = {}
        """From the least recently used to the most."""

    def get(self, key: int, make: Callable[[int], Value]) -> Value:
        """If it is not held, it is `make(key)`."""
        value = self._values.pop(key) if key in self._values else make(key)
        self._values[key] = value
        if len(self._values) > KEPT:
            oldest = next(iter(self._values))
            del self._values[oldest]
        return value
