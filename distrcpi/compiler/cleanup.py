"""Free a function's arrays when it raises.

numba leaks them. That matters here, where raising is the ordinary way to leave a call to Python.
"""

from llvmlite import ir
from numba.core.callconv import RETCODE_NONE, RETCODE_OK
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class _LowerWithCleanup(Lower):
    _disable_sroa_like_opt = True  # so that each variable has a slot, which is null while it holds nothing

    def post_lower(self) -> None:
        super().post_lower()
        models = self.context.data_model_manager
        owners = [name for name in self.varmap if models[self.typeof(name)].contains_nrt_meminfo()]
        exits = [block for block in self.function.blocks if _returns_an_error(block)]
        if owners and exits:
            self._add_cleanup(owners, exits)

    def _add_cleanup(self, owners: list[str], exits: list[ir.Block]) -> None:
        """Lead the exits to one block, which frees the variables and returns the error code that it was given."""
        cleanup = self.builder.append_basic_block("cleanup")
        self.builder.position_at_end(cleanup)
        error_code = self.builder.phi(self.function.return_value.type)
        for name in owners:
            self.decref(self.typeof(name), self.builder.load(self.varmap[name]))
        self.builder.ret(error_code)
        for block in exits:
            old_return = block.instructions.pop()
            error_code.add_incoming(old_return.return_value, block)
            block.terminator = None
            ir.IRBuilder(block).branch(cleanup)


def _returns_an_error(block: ir.Block) -> bool:
    last = block.terminator
    return isinstance(last, ir.Ret) and last.return_value not in (RETCODE_OK, RETCODE_NONE)


@register_pass(mutates_CFG=True, analysis_only=False)
class LoweringWithCleanup(NativeLowering):
    """Takes the place of numba's pass that emits LLVM code."""

    _name = "distrcpi_lowering"
    lowering_class = _LowerWithCleanup
