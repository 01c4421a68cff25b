"""Give a function a second form for compiled code, so that one source can call it in Python and in machine code."""

from collections.abc import Callable
from types import FunctionType


def compiled_as[F: Callable[..., object]](replacement: Callable[..., object]) -> Callable[[F], F]:
    """Mark a function as one that compiled code replaces by another function, or by an intrinsic."""

    def mark(function: F) -> F:
        function.compiled_replacement = replacement  # type: ignore[attr-defined]
        return function

    return mark


def replacement_of(function: FunctionType) -> Callable[..., object] | None:
    return getattr(function, "compiled_replacement", None)
