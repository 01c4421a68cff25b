"""numba's pipeline for a user's function, with two passes more: one before type inference, and one after it."""

from enum import IntEnum
from types import FunctionType

from numba.core.compiler import StateDict
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.ir_utils import build_definitions
from numba.core.typed_passes import NopythonTypeInference
from numba.core.untyped_passes import InlineClosureLikes

from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.statements import review_block
from distrcpi.compiler.fidelity.unassigned import guard_unassigned
from distrcpi.compiler.inlining import InlinedPipeline, inlined


def inlined_faithfully(function: FunctionType) -> Dispatcher:
    """As `inlined`, for a user's function."""
    return inlined(function, _FaithfulPipeline, boundscheck=True)


class _FaithfulPipeline(InlinedPipeline):
    def define_pipelines(self) -> list[PassManager]:
        (manager,) = super().define_pipelines()
        manager.add_pass_after(_GuardUnassigned, InlineClosureLikes)
        manager.add_pass_after(_Review, NopythonTypeInference)
        manager.finalize()
        return [manager]


class _Pass(FunctionPass):
    def __init__(self) -> None:  # abstract in numba
        FunctionPass.__init__(self)


@register_pass(mutates_CFG=False, analysis_only=False)
class _GuardUnassigned(_Pass):
    _name = "distrcpi_guard_unassigned"

    def run_pass(self, state: StateDict) -> bool:
        changed = guard_unassigned(state.func_ir.blocks)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return changed


@register_pass(mutates_CFG=False, analysis_only=False)
class _Review(_Pass):
    _name = "distrcpi_review"

    def run_pass(self, state: StateDict) -> bool:
        editor = Editor(state)
        for block in state.func_ir.blocks.values():
            for read in block.find_exprs("static_getitem"):
                if isinstance(read.index, IntEnum):  # which numba cannot look up in a tuple
                    read.index = int(read.index)
            review_block(editor, block)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True
