"""Checks of users' arguments. Each returns the value in its proper type, or raises `InputError`."""

import difflib
import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

from distrcpi.core.errors import InputError

MAX_STEPS = 1_000_000_000
MAX_ROLLOUT_STATES = 10_000_000
MAX_EPISODES = 100_000_000


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest that is."""
    valid = list(choices)
    nearest = difflib.get_close_matches(str(name).lower(), valid, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choices: {', '.join(valid[:30]) or 'none'}.")


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if not (_is_finite(value) and value == int(value) and low <= value <= high):
        span = f"of at least {low}" if high == math.inf else f"from {low} to {int(high):,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def real(name: str, value: Any, low: float, high: float = math.inf, *, above: bool = False) -> float:
    """`value` as a float, if it is from `low` (excluded if `above`) to `high`."""
    if not (_is_finite(value) and low <= value <= high) or (above and value == low):
        bottom = f"above {low:g}" if above else f"of at least {low:g}"
        top = "" if high == math.inf else f" and at most {high:g}"
        raise InputError(f"{name} must be a number {bottom}{top}, not {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if type(value).__name__ != "bool":  # Python's or NumPy's
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def one_of(kind: str, name: Any, choices: Collection[str]) -> str:
    if name not in list(choices):
        raise unknown(kind, name, choices)
    return name


def as_seed(value: object) -> int:
    return whole("seed", value, 0, 2**63 - 1)


def as_discount(value: object) -> float:
    return real("discount", value, 0, 1)


def as_budget(value: object) -> float:
    return real("budget", value, 0, above=True)


def as_horizon(value: object) -> int:
    return whole("horizon", value, 1, MAX_STEPS)


def as_state_count(value: object) -> int:
    return whole("The number of states", value, 1, MAX_ROLLOUT_STATES)


def as_episode_count(value: object) -> int:
    return whole("episodes", value, 2, MAX_EPISODES)


def _is_finite(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and -math.inf < value < math.inf  # type: ignore[operator]
