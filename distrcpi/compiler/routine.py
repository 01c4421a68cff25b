"""Bind an object's `run(n)` method to cached machine code, or leave it in Python."""

import functools
import hashlib
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, cast

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from distrcpi.compiler.cache import DiskCache
from distrcpi.compiler.fidelity.editor import Refusal
from distrcpi.compiler.inlining import Pipeline
from distrcpi.compiler.snapshots import compiled_as
from distrcpi.compiler.views import WORD, Packed, View
from distrcpi.processes import watchdog
from distrcpi.usercode.bytecode import globals_of

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_SIGNATURE = types.int64(types.int64, types.int64)
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function of arrays that calls compiled code from its own file only."""
    jitted = numba.njit(function, **_OPTIONS)
    source = _file_digest(Path(function.__code__.co_filename))
    constants = {
        name: value
        for name, value in globals_of(cast(FunctionType, function)).items()
        if isinstance(value, int | float)
    }
    jitted._cache = DiskCache(f"{function.__qualname__} {source} {constants}")
    return jitted


@intrinsic
def _call(typing: Any, address: Any, words: Any, n: Any) -> Any:
    """Call compiled code by its address, passing on any exception."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convention = context.call_conv
        kind = convention.get_function_type(_SIGNATURE.return_type, _SIGNATURE.args)
        function = builder.inttoptr(args[0], kind.as_pointer())
        status, result = convention.call_function(builder, function, _SIGNATURE.return_type, _SIGNATURE.args, args[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, types.int64, types.int64), build


def _run_compiled(self: Any, n: int) -> int:
    return _call(self.address, self.words, n)


class Routine:
    """`obj.run`, ready to be called from Python and, if `compiled`, from other routines.

    `Routine(obj)` runs in Python. `obstacle` names the user's line that did not compile, if there is one.
    """

    def __init__(self, obj: Any, code: "_Code | None" = None, packed: Packed | None = None, obstacle: str = "") -> None:
        self.compiled, self.obstacle = code is not None, obstacle
        self._alive = obj, packed  # compiled code points into both
        if code is None or packed is None:
            self._function = obj.run
        else:
            self.address, self.words = code.address, packed.words.ctypes.data
            self._function = functools.partial(code.entry, self.words)

    @compiled_as(_run_compiled)
    def run(self, n: int) -> int:
        return self._function(n)


class _Code(NamedTuple):
    entry: Callable[[int, int], int]
    address: int
    owner: Any


_code: dict[str, _Code] = {}
_obstacles: dict[str, str] = {}


def bind(obj: Any) -> Routine:
    """Compile `obj.run`. Its attributes are read now, and arrays are shared, not copied.

    It stays in Python if it holds a routine that did.
    """
    if any(isinstance(part, Routine) and not part.compiled for part in vars(obj).values()):
        return Routine(obj)
    packed = Packed(obj, frozenset({"run"}))
    return Routine(obj, _code_of(packed), packed)


def try_bind(obj: Any) -> Routine:
    """As `bind`, for an object that reaches a user's code. If that does not compile, it stays in Python."""
    packed = Packed(obj, frozenset({"run"}))
    name = packed.view.name
    if name not in _obstacles:
        try:
            return Routine(obj, _code_of(packed), packed)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # numba raises many kinds
            _obstacles[name] = _obstacle(error)
    return Routine(obj, obstacle=_obstacles[name])


def _code_of(packed: Packed) -> _Code:
    if packed.view.name not in _code:
        _code[packed.view.name] = _compile(packed.view, len(packed.words))
    return _code[packed.view.name]


def _entry(words: int, n: int) -> int:
    return open_view(words).run(n)  # type: ignore[name-defined]  # noqa: F821 (given by _compile)


def _compile(view: View, size: int) -> _Code:
    @intrinsic
    def open_view(typing: Any, words: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # A copy on the stack dissolves into registers, and cannot alias the arrays.
            copy = cgutils.alloca_once(builder, WORD, size=size)
            cgutils.raw_memcpy(builder, copy, builder.inttoptr(args[0], WORD.as_pointer()), WORD(size), 8, align=8)
            return copy

        return view(types.int64), build

    entry = FunctionType(_entry.__code__, {"__name__": __name__, "open_view": open_view})
    entry.__qualname__ = f"{view.name}_{_compiler_digest()}"
    with warnings.catch_warnings(), watchdog.watching(0):
        warnings.simplefilter("ignore", numba.NumbaWarning)
        jitted = numba.njit(entry, pipeline_class=Pipeline, **_OPTIONS)
        jitted._cache = DiskCache(entry.__qualname__)
        jitted.compile(_SIGNATURE)
    result = jitted.overloads[_SIGNATURE.args]
    return _Code(result.entry_point, result.library.get_pointer_to_function(result.fndesc.llvm_func_name), jitted)


@functools.cache
def _compiler_digest() -> str:
    """Covers what a view's own digest cannot see into: the intrinsics, the guards, and `Rng`, made by an intrinsic."""
    files = sorted([*_PACKAGE.glob("compiler/**/*.py"), *_PACKAGE.glob("core/*.py")])
    return hashlib.sha256("".join(map(_file_digest, files)).encode()).hexdigest()[:16]


@functools.cache
def _file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _obstacle(error: Exception) -> str:
    """The innermost line of the user's that numba's report names, with the reason."""
    if isinstance(error, Refusal):
        return str(error)
    report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    places = re.findall(r'File "(.+?)", line (\d+)', report) + re.findall(r" at (.+?) \((\d+)\)", report)
    theirs = [(path, line) for path, line in places if not re.search(r"distrcpi[/\\](?!.*tests)|numba[/\\]", path)]
    report = re.sub(r"(?s)^.*?_try_lanes.*?raised a specific error:\s*\w+:", "", report)  # our wrapper's part
    report = re.sub(r"Function\(.*\) found for signature:\s*>>> ", "", report)
    reasons = [
        line for line in map(str.strip, report.splitlines()) if line and not line.startswith(("Failed", "- Res"))
    ]
    reason = re.sub(r"_[0-9a-f]{24}", "", reasons[0] if reasons else type(error).__name__)[:200]
    return f"{theirs[0][0]}, line {theirs[0][1]}: {reason}" if theirs else reason


class _Chain:
    def __init__(self, first: Routine, second: Routine) -> None:
        self.first, self.second = first, second

    def run(self, n: int) -> int:
        self.first.run(n)
        return self.second.run(n)


def chain(*routines: Routine) -> Routine:
    """One routine that runs the given ones in turn."""
    return functools.reduce(lambda first, second: bind(_Chain(first, second)), routines)
