"""Bind an object's `run(n)` method to cached machine code, or leave it in Python.

The machine code of every routine has one signature: it takes the address of the object's packed words, and n. So one
routine can call another by its address, and need not be compiled again when that other one changes.
"""

import functools
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from distrcpi.compiler.cache import DiskCache, compiler_digest
from distrcpi.compiler.errors import shortened
from distrcpi.compiler.inlining import RoutinePipeline
from distrcpi.compiler.intrinsics import WORD, Definition, Values
from distrcpi.compiler.kernels import JIT_OPTIONS
from distrcpi.compiler.packing import Packed
from distrcpi.compiler.replacements import compiled_as
from distrcpi.compiler.views import View
from distrcpi.processes import watchdog

_SIGNATURE = types.int64(types.int64, types.int64)


class _Code(NamedTuple):
    entry: Callable[[int, int], int]
    """What Python calls."""
    address: int
    """What other routines call."""
    jitted: Dispatcher
    """Keeps the machine code alive."""


_code: dict[str, _Code] = {}
_compile_errors: dict[str, str] = {}
"""Both are by the name of a view."""


@intrinsic
def _call(typing: Context, address: types.Type, words: types.Type, n: types.Type) -> Definition:
    """Call compiled code by its address, passing on any exception."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        convention = context.call_conv
        kind = convention.get_function_type(_SIGNATURE.return_type, _SIGNATURE.args)
        function = builder.inttoptr(args[0], kind.as_pointer())
        status, result = convention.call_function(builder, function, _SIGNATURE.return_type, _SIGNATURE.args, args[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, types.int64, types.int64), build


def _run_compiled(self: Routine, n: int) -> int:
    return _call(self.address, self.words, n)


class Routine:
    """`obj.run`, ready to be called from Python and, if `compiled`, from other routines.

    `Routine(obj)` runs in Python. `compile_error` names the user's line that did not compile, if there is one.
    """

    def __init__(self, obj: Any, packed: Packed | None = None, compile_error: str = "") -> None:
        self.compiled = packed is not None
        self.compile_error = compile_error
        self._alive = obj, packed  # compiled code points into both
        self._function: Callable[[int], int]
        if packed is None:
            self._function = obj.run
        else:
            code = _code_of(packed)
            self.address = code.address
            self.words = packed.words.ctypes.data
            self._function = functools.partial(code.entry, self.words)

    @compiled_as(_run_compiled)
    def run(self, n: int) -> int:
        return self._function(n)


def bind(obj: Any) -> Routine:
    """Compile `obj.run`. Its attributes are read now, and arrays are shared, not copied.

    It stays in Python if it holds a routine that did.
    """
    if any(isinstance(value, Routine) and not value.compiled for value in vars(obj).values()):
        return Routine(obj)
    return Routine(obj, Packed(obj, {"run"}))


def try_bind(obj: Any) -> Routine:
    """As `bind`, for an object that reaches a user's code. If that does not compile, it stays in Python."""
    packed = Packed(obj, {"run"})
    name = packed.view.name
    if name not in _compile_errors:
        try:
            return Routine(obj, packed)
        except OSError, MemoryError:
            raise
        except Exception as error:  # numba raises many kinds
            _compile_errors[name] = shortened(error)
    return Routine(obj, compile_error=_compile_errors[name])


class _Sequence:
    def __init__(self, first: Routine, second: Routine) -> None:
        self.first = first
        self.second = second

    def run(self, n: int) -> int:
        self.first.run(n)
        return self.second.run(n)


def in_sequence(*routines: Routine) -> Routine:
    """One routine that runs the given ones in turn."""
    return functools.reduce(lambda first, second: bind(_Sequence(first, second)), routines)


def _code_of(packed: Packed) -> _Code:
    name = packed.view.name
    if name not in _code:
        _code[name] = _compile(_entry_for(packed.view, len(packed.words)))
    return _code[name]


def _compile(entry: FunctionType) -> _Code:
    with warnings.catch_warnings(), watchdog.watching(0):
        warnings.simplefilter("ignore", numba.NumbaWarning)
        jitted = numba.njit(entry, pipeline_class=RoutinePipeline, **JIT_OPTIONS)
        jitted._cache = DiskCache(entry.__qualname__)
        jitted.compile(_SIGNATURE)
    result = jitted.overloads[_SIGNATURE.args]
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return _Code(result.entry_point, address, jitted)


def _entry(words: int, n: int) -> int:
    return open_view(words).run(n)  # type: ignore[name-defined]  # noqa: F821 (given by _entry_for)


def _entry_for(view: View, n_words: int) -> FunctionType:
    """A copy of `_entry` that takes the words as this view, under a name that no other code has."""

    @intrinsic
    def open_view(typing: Context, words: types.Type) -> Definition:
        def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
            # A copy on the stack dissolves into registers, and cannot alias the arrays.
            copy = cgutils.alloca_once(builder, WORD, size=n_words)
            original = builder.inttoptr(args[0], WORD.as_pointer())
            cgutils.raw_memcpy(builder, copy, original, WORD(n_words), itemsize=8, align=8)
            return copy

        return view(types.int64), build

    entry = FunctionType(_entry.__code__, {"__name__": __name__, "open_view": open_view})
    entry.__qualname__ = f"{view.name}_{compiler_digest()}"
    return entry
