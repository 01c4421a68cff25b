"""The exceptions that distrcpi raises, and how an exception in the user's code becomes one of them."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distrcpi.usercode.installed import is_installed_file


class InputError(ValueError):
    """A mistake that the user can fix. The command line prints the message and exits 2."""


class SimulatorError(InputError):
    """A simulator or policy broke its contract."""


class WorkerError(RuntimeError):
    """Work could not be done: its workers kept dying, or none could start."""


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
