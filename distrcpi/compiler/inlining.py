"""Inline first, and optimise afterwards.

numba would optimise each inlined function and emit its machine code, and then do both again in its caller.
That is slow, and the result is worse: a loop over a state gets vectorised before its length is known, and
can then no longer be unrolled into registers.
"""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.core.callconv import RETCODE_NONE, RETCODE_OK
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class _Fragment(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Emit nothing but the variable that numba writes the function's environment to."""
        self._finalize_dynamic_globals()
        names = [variable.name for variable in self._final_module.global_variables if "NumbaEnv" in variable.name]
        variables = binding.parse_assembly("\n".join(f'@"{name}" = common global ptr null' for name in names))
        self._codegen._add_module(variables)
        self._finalized = True


class _Whole(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """The first round inlines, and drops the reference counts that would keep the second from vectorising.

        It vectorises what it can, or it would unroll those loops and the second would make gathers of them.
        """
        for options in ({"opt": 1, "slp_vectorize": False, "cost": "cheap"}, {}):
            passes, builder = self._codegen._module_pass_manager(**options)
            passes.run(self._final_module, builder)


class Pipeline(Compiler):
    """For the functions that `inlined` ones end up in."""

    library: type = _Whole

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _TidyLowering(Lower):
    """numba leaks a function's arrays when it raises, which here is routine. Every such exit frees them first."""

    _disable_sroa_like_opt = True  # so that each variable has a slot, which is null while it holds nothing

    def post_lower(self) -> None:
        super().post_lower()
        models = self.context.data_model_manager
        owners = [name for name in self.varmap if models[self.typeof(name)].contains_nrt_meminfo()]
        exits = [block for block in self.function.blocks if _returns_an_error(block)]
        if not (owners and exits):
            return
        self.builder.position_at_end(tidy := self.builder.append_basic_block("tidy"))
        code = self.builder.phi(self.function.return_value.type)
        for name in owners:
            self.decref(self.typeof(name), self.builder.load(self.varmap[name]))
        self.builder.ret(code)
        for block in exits:
            code.add_incoming(block.instructions.pop().return_value, block)
            block.terminator = None
            ir.IRBuilder(block).branch(tidy)


def _returns_an_error(block: ir.Block) -> bool:
    last = block.terminator
    return isinstance(last, ir.Ret) and last.return_value not in (RETCODE_OK, RETCODE_NONE)


@register_pass(mutates_CFG=True, analysis_only=False)
class _TidyLoweringPass(NativeLowering):
    _name = "distrcpi_lowering"
    lowering_class = _TidyLowering


class FragmentPipeline(Pipeline):
    library = _Fragment

    def define_pipelines(self) -> list[Any]:
        (passes,) = super().define_pipelines()
        passes.passes = [(_TidyLoweringPass if kind is NativeLowering else kind, name) for kind, name in passes.passes]
        passes.finalize()
        return [passes]


def inlined(function: Any, pipeline: type = FragmentPipeline, *, boundscheck: bool = False) -> Any:
    """A jitted function that only other jitted functions can call."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    options = {"forceinline": True, "error_model": "numpy", "boundscheck": boundscheck}
    jitted = numba.njit(function, pipeline_class=pipeline, **wrappers, **options)
    jitted.is_inlined = True
    return jitted
