"""The arguments that a user's function takes."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping


def arguments_of(function: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    """Their annotations may use names that only a type checker knows."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
