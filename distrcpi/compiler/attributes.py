"""Teach numba the attributes of a `View`: first their types, and then the code that reads or calls them.

Importing this module registers both with numba.
"""

import functools

import numba
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, lower_getattr_generic

from distrcpi.compiler.frozen import FrozenFunction
from distrcpi.compiler.intrinsics import WORD, Values, make_array
from distrcpi.compiler.translate import translate
from distrcpi.compiler.views import FieldType, View, Views


@infer_getattr
class _AttributeTypes(AttributeTemplate):
    key = View

    def generic_resolve(self, view: View, name: str) -> types.Type | None:
        if name in view.fields:
            kind = view.fields[name].kind
            return _function_type(kind) if isinstance(kind, FrozenFunction) else kind
        if name in view.methods:
            _register_method(name)
            return _method_type(view, name)
        return None


def _function_type(function: FrozenFunction) -> types.Dispatcher:
    return numba.typeof(translate(function))


def _method_type(view: View, name: str) -> types.BoundFunction:
    class Method(AbstractTemplate):
        key = (View, name)

        def generic(self, args: tuple[types.Type, ...], keywords: dict[str, types.Type]) -> Signature:
            callee = _function_type(view.methods[name])
            args = (view, *map(types.unliteral, args))
            keywords = {keyword: types.unliteral(kind) for keyword, kind in keywords.items()}
            return callee.get_call_type(self.context, args, keywords).as_method()

    return types.BoundFunction(Method, view)


@functools.cache
def _register_method(name: str) -> None:
    """One registration serves the methods of this name in all views."""

    @lower_builtin((View, name), View, types.VarArg(types.Any))
    def call(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        view = signature.args[0]
        method = context.get_function(_function_type(view.methods[name]), signature)
        context.add_linking_libs(getattr(method, "libs", ()))
        return method(builder, args)

    numba.core.registry.cpu_target.target_context.refresh()


@lower_getattr_generic(View)
def _read_field(context: BaseContext, builder: ir.IRBuilder, view: View, words: ir.Value, name: str) -> ir.Value:
    field = view.fields[name]
    return _Reader(context, builder, words, field.offset).read(field.kind)


class _Reader:
    """Emits the loads of values from consecutive words, in the layout that `packing` gave them."""

    def __init__(self, context: BaseContext, builder: ir.IRBuilder, words: ir.Value, offset: int) -> None:
        self._context = context
        self._builder = builder
        self._words = words
        self._offset = offset

    def read(self, kind: FieldType) -> ir.Value:
        if isinstance(kind, View):
            return self._next_address()
        if isinstance(kind, FrozenFunction | Views) or kind == types.none:
            return self._context.get_dummy_value()
        if isinstance(kind, types.Literal):
            return self._context.get_constant_generic(self._builder, kind, kind.literal_value)
        if isinstance(kind, types.BaseTuple):
            items = [self.read(item) for item in kind]
            return self._context.make_tuple(self._builder, kind, items)
        if isinstance(kind, types.Array):
            return self._array(kind)
        return self._number(kind)

    def _array(self, kind: types.Array) -> ir.Value:
        pointer_type = self._context.get_data_type(kind.dtype).as_pointer()
        data = self._builder.inttoptr(self._next_word(), pointer_type)
        shape = [self._next_word() for _ in range(kind.ndim)]
        return make_array(self._context, self._builder, kind, data, shape)

    def _number(self, kind: types.Type) -> ir.Value:
        pointer_type = self._context.get_value_type(kind).as_pointer()
        address = self._builder.bitcast(self._next_address(), pointer_type)
        return self._builder.load(address)

    def _next_word(self) -> ir.Value:
        return self._builder.load(self._next_address())

    def _next_address(self) -> ir.Value:
        address = self._builder.gep(self._words, [WORD(self._offset)])
        self._offset += 1
        return address
