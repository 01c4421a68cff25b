"""Call a user's function for each lane: compiled where that is sure to be right, and else in Python.

Compiled code raises for a real error, and also where it might not do as Python does (see `fidelity`). The loop over
lanes only notes that, so it has no early exit and can vectorise. Those lanes then run again in Python.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from distrcpi.compiler.intrinsics import Definition, Values
from distrcpi.compiler.replacements import compiled_as
from distrcpi.compiler.translate import translate
from distrcpi.compiler.views import frozen_method
from distrcpi.processes import watchdog

calls_left_to_python = ContextVar("calls_left_to_python", default=0)
"""By compiled code, in this thread."""
_INTERLEAVE = 4  # vectors of lanes that overlap, to hide a step's latency


@intrinsic
def _try_lanes(typing: Context, method: types.BoundFunction, failed: types.Array, n: types.Type) -> Definition:
    call = method.get_call_type(typing, (types.int64,), {}).as_function()
    callee = translate(frozen_method(method)).overloads[call.args]

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        owner, failed_array, count = args
        context.add_linking_libs([callee.library])
        marks = context.make_array(failed)(context, builder, failed_array).data
        any_failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
        with cgutils.for_range(builder, count) as loop:
            status, _ = context.call_internal_no_propagate(builder, callee.fndesc, call, (owner, loop.index))
            mark = builder.zext(status.is_error, ir.IntType(8))
            builder.store(mark, builder.gep(marks, [loop.index]))
            builder.store(builder.or_(builder.load(any_failed), status.is_error), any_failed)
            end_of_body = builder.block
        _ask_to_interleave(builder.module, end_of_body.terminator)
        return builder.load(any_failed)

    return types.boolean(method, failed, types.int64), build


def _ask_to_interleave(module: ir.Module, jump_back: ir.Instruction) -> None:
    hint = module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(_INTERLEAVE)])
    metadata = ir.MDValue(module, [], name=str(len(module.metadata)))
    metadata.operands = (metadata, hint)  # LLVM wants a loop's metadata to start with itself
    jump_back.set_metadata("llvm.loop", metadata)


@compiled_as(_try_lanes)
def try_lanes(method: Callable[[int], None], failed: np.ndarray, n: int) -> bool:
    """Call `method(i)` for i below n, mark the calls that raised, and say if any did. In Python, mark them all."""
    failed[:n] = True
    return True


@intrinsic
def _call_python(typing: Context, address: types.Type, n: types.Type) -> Definition:
    """`take_over(n)` of the object at an address. Its exception passes through the compiled callers."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> None:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        count = python.long_from_longlong(args[1])
        owner = builder.inttoptr(args[0], python.pyobj)
        result = python.call_method(owner, "take_over", (count,))
        python.decref(count)
        python.decref(result)
        python.gil_release(lock)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)

    return types.none(types.int64, types.int64), build


def _finish_from_compiled_code(self: Lanewise, n: int) -> None:
    _call_python(self.address, n)


class Lanewise(ABC):
    """A routine that works on each of up to `width` lanes."""

    def __init__(self, width: int) -> None:
        self.failed = np.zeros(width, np.bool_)
        self.address = id(self)

    @abstractmethod
    def lane(self, i: int) -> None:
        """Work on one lane. If it raises, it must have left its inputs as they were."""

    @abstractmethod
    def blame(self, i: int) -> AbstractContextManager:
        """Explains an exception from a lane."""

    def run(self, n: int) -> int:
        return self.run_lanes(n)

    def run_lanes(self, n: int) -> int:
        if try_lanes(self.lane, self.failed, n):
            self.finish(n)
        return n

    def take_over(self, n: int) -> None:
        """What compiled code calls."""
        n_failed = int(self.failed[:n].sum())
        calls_left_to_python.set(calls_left_to_python.get() + n_failed)
        self.finish(n)

    @compiled_as(_finish_from_compiled_code)
    def finish(self, n: int) -> None:
        """Run the marked lanes in Python."""
        for i in np.flatnonzero(self.failed[:n]).tolist():
            try:
                self.lane(i)
            except Exception:
                with self.blame(i):
                    raise
            watchdog.feed()
