"""Inline first, and optimise afterwards.

numba would optimise each inlined function and emit its machine code, and then do both again in its caller.
That is slow, and the result is worse: a loop over a state gets vectorised before its length is known, and
can then no longer be unrolled into registers.
"""

from collections.abc import Callable
from types import FunctionType

import numba
from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_machinery import PassManager
from numba.core.dispatcher import Dispatcher
from numba.core.typed_passes import NativeLowering

from distrcpi.compiler.cleanup import LoweringWithCleanup


class _InlinedLibrary(JITCodeLibrary):
    """Holds a function's LLVM code as it is, for its callers to link in."""

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Emit nothing but the variable that numba writes the function's environment to."""
        self._finalize_dynamic_globals()
        names = [variable.name for variable in self._final_module.global_variables]
        declarations = [f'@"{name}" = common global ptr null' for name in names if "NumbaEnv" in name]
        self._codegen._add_module(binding.parse_assembly("\n".join(declarations)))
        self._finalized = True


class _RoutineLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """The first round inlines, and drops the reference counts that would keep the second from vectorising.

        It vectorises what it can, or it would unroll those loops and the second would make gathers of them.
        """
        self._optimise(opt=1, slp_vectorize=False, cost="cheap")
        self._optimise()

    def _optimise(self, **options: object) -> None:
        passes, builder = self._codegen._module_pass_manager(**options)
        passes.run(self._final_module, builder)


class _Pipeline(Compiler):
    library_class: type[JITCodeLibrary]

    def compile_extra(self, function: FunctionType) -> CompileResult:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class RoutinePipeline(_Pipeline):
    """For the functions that `inlined` ones end up in."""

    library_class = _RoutineLibrary


class InlinedPipeline(_Pipeline):
    library_class = _InlinedLibrary

    def define_pipelines(self) -> list[PassManager]:
        (manager,) = super().define_pipelines()
        for position, (kind, description) in enumerate(manager.passes):
            if kind is NativeLowering:
                manager.passes[position] = LoweringWithCleanup, description
        manager.finalize()
        return [manager]


def inlined(
    function: Callable[..., object], pipeline: type[InlinedPipeline] = InlinedPipeline, *, boundscheck: bool = False
) -> Dispatcher:
    """A jitted function that only other jitted functions can call."""
    jitted = numba.njit(
        function,
        pipeline_class=pipeline,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        forceinline=True,
        error_model="numpy",
        boundscheck=boundscheck,
    )
    jitted.is_inlined = True
    return jitted


def is_inlined(jitted: Dispatcher) -> bool:
    return getattr(jitted, "is_inlined", False)
