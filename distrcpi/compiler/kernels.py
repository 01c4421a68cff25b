"""Compile a plain function of arrays, with the cache of this package in place of numba's."""

from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import cast

import numba

from distrcpi.compiler.cache import DiskCache, source_digest
from distrcpi.usercode.bytecode import globals_of

JIT_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile a function of arrays that calls compiled code from its own file only."""
    source = source_digest(Path(function.__code__.co_filename))
    variables = globals_of(cast(FunctionType, function))
    constants = {name: value for name, value in variables.items() if isinstance(value, int | float)}
    jitted = numba.njit(function, **JIT_OPTIONS)
    jitted._cache = DiskCache(f"{function.__qualname__} {source} {constants}")
    return jitted
