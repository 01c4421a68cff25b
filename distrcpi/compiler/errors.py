"""Shorten numba's report on code that did not compile, which runs to pages, to the user's line and the cure."""

import os
import re
from pathlib import Path

import numba

from distrcpi.compiler.advice import advice_for
from distrcpi.compiler.fidelity.editor import Refusal

_LONGEST_REASON = 200
_COLOUR = r"\x1b\[[0-9;]*m"
_LIBRARY_FOLDERS = (Path(__file__).parents[1], Path(numba.__file__).parent)
_ABOUT_OUR_CALLER = r"(?s)^.*?_try_lanes.*?raised a specific error:\s*\w+:"
_FUNCTION_REPR = r"Function\(.*\) found for signature:\s*>>> "
_DIGEST_IN_A_NAME = r"_[0-9a-f]{24}"


def shortened(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    report = re.sub(_COLOUR, "", str(error))
    reason = _first_reason(report) or type(error).__name__
    reason = re.sub(_DIGEST_IN_A_NAME, "", reason)
    reason = advice_for(reason[:_LONGEST_REASON])
    place = _users_line(report)
    return f"{place}: {reason}" if place else reason


def _first_reason(report: str) -> str | None:
    report = re.sub(_ABOUT_OUR_CALLER, "", report)
    report = re.sub(_FUNCTION_REPR, "", report)
    for line in map(str.strip, report.splitlines()):
        if line and not line.startswith(("Failed", "- Res")):  # these only introduce the reason
            return line
    return None


def _users_line(report: str) -> str | None:
    """The innermost that the report names."""
    places = re.findall(r'File "(.+?)", line (\d+)', report)
    places += re.findall(r" at (.+?) \((\d+)\)", report)
    for path, line in places:
        if not any(map(Path(os.path.abspath(path)).is_relative_to, _LIBRARY_FOLDERS)):
            return f"{path}, line {line}"
    return None
