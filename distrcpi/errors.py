"""The exceptions that distrcpi raises, and checks of users' arguments."""

import difflib
import math
import numbers
import traceback
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from distrcpi.installed import is_installed_file


class InputError(ValueError):
    """A mistake that the user can fix. The command line prints the message and exits 2."""


class SimulatorError(InputError):
    """A simulator or policy broke its contract."""


class WorkerError(RuntimeError):
    """Work could not be done: its workers kept dying, or none could start."""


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
        top = "" if high == math.inf else f" and at most {high:g}"
        raise InputError(f"{name} must be a number {'above' if above else 'of at least'} {low:g}{top}, not {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if type(value).__name__ != "bool":  # Python's or NumPy's
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def one_of(kind: str, name: Any, choices: Collection[str]) -> str:
    if name not in list(choices):
        raise unknown(kind, name, choices)
    return name


def _is_finite(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and -math.inf < value < math.inf  # type: ignore[operator]


@contextmanager
def blame(who: str, state: Any = None, action: Any = None) -> Iterator[None]:
    """Report an exception from the user's code as a `SimulatorError` that names their line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raised = f"{who} raised {type(error).__name__}{situation(state, action)}"
        raise SimulatorError(f"{raised}: {error}{_line_of(error)}") from error


def situation(state: Any, action: Any) -> str:
    """For a message only: printing an array takes longer than most steps do."""
    return ("" if state is None else f" in state {state}") + ("" if action is None else f" with action {action}")


def _line_of(error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    own = [frame for frame in frames if not is_installed_file(frame.filename)]
    return f"\n  at {own[-1].filename}, line {own[-1].lineno}: {own[-1].line}" if own else ""
