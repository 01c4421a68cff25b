"""How compiled code sees a Python object.

The object's attributes are packed into 64-bit words: one for a number, and an address and a shape
for an array. A `View` is the numba type of a pointer to such words. It knows each attribute's
offset and each method's code, so `self.rate` is a load and `self.helper(x)` an inlined call.
"""

import functools
import hashlib
import inspect
import struct
from types import FunctionType, MethodType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, lower_getattr_generic, models, register_model
from numba.np.arrayobj import populate_array

from distrcpi.compiler.translate import as_table, inspect_code, translate
from distrcpi.identity import is_framework

WORD = ir.IntType(64)
_MAX_DEPTH = 6


class Constant(int):
    """An integer attribute that is compiled in, for sizes that loops unroll over."""


class View(types.Type):
    def __init__(self, title: str, fields: dict[str, tuple[Any, int]], methods: dict[str, FunctionType]) -> None:
        self.fields, self.methods = fields, methods
        content = [(name, kind.name, at) for name, (kind, at) in fields.items()]
        content += [(name, inspect_code(method)[0], 0) for name, method in methods.items()]
        super().__init__(f"{title}_{hashlib.sha256(repr(content).encode()).hexdigest()[:24]}")


class Packed:
    """An object laid out in words. It keeps alive the arrays that the words point to."""

    def __init__(self, root: Any, names: frozenset[str]) -> None:
        self._words: list[int] = []
        self._arrays: list[np.ndarray] = []
        self.view = self._pack_object(root, names, 0)
        self.words = np.array([*self._words, 0], np.int64)

    def _pack_object(self, obj: Any, names: frozenset[str], depth: int) -> View:
        """Pack the attributes that `names`, and the methods among them, refer to.

        An object that is passed to others' code lists the methods for that code in `compiled_methods`.
        """
        start, methods, values = len(self._words), dict[str, Any](), dict[str, Any]()
        present, pending = set(dir(obj)), {*names, *getattr(type(obj), "compiled_methods", ())}
        while pending := (pending & present) - methods.keys() - values.keys():
            name = pending.pop()
            value = getattr(obj, name, None)
            if isinstance(value, MethodType) and value.__self__ is obj:
                value = methods[name] = value.__func__
            else:
                values[name] = value
            if isinstance(value, FunctionType):
                used = inspect_code(value)[1]
                names, pending = names | used, pending | used
        fields = {}
        for name in sorted(values):
            at = len(self._words) - start
            if (kind := self._pack(values[name], names, depth)) is not None:
                fields[name] = kind, at
        return View(type(obj).__name__, fields, dict(sorted(methods.items())))

    def _pack(self, value: Any, names: frozenset[str], depth: int) -> Any:
        """Append a value's words and return its type, or None if compiled code cannot use it."""
        value = as_table(value)
        if value is None:
            return types.none
        if isinstance(value, Constant | str):
            return types.literal(int(value) if isinstance(value, int) else str(value))
        if isinstance(value, bool | np.bool_):
            return types.literal(bool(value))  # a switch that is compiled in leaves no branch to block vectorisation
        if isinstance(value, int | np.integer) and -(2**63) <= value < 2**63:
            self._words.append(int(value))
            return types.int64
        if isinstance(value, float | np.floating):
            self._words.append(struct.unpack("q", struct.pack("d", value))[0])
            return types.float64
        if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.dtype != np.float16:
            self._arrays.append(value if value.flags.c_contiguous else value.copy())
            self._words += [self._arrays[-1].ctypes.data, *value.shape]
            return _array_type(value.dtype, value.ndim)
        if type(value) is tuple:
            items = (int(item) if isinstance(item, bool | np.bool_) else item for item in value)  # to allow any index
            kinds = [self._pack(item, names, depth) for item in items]
            return None if any(k is None or isinstance(k, View) for k in kinds) else types.BaseTuple.from_types(kinds)
        if isinstance(value, FunctionType):
            return None if is_framework(value.__module__) else _FunctionField(value)
        if inspect.isclass(value) or is_framework(type(value).__module__) or depth >= _MAX_DEPTH:
            return None
        return self._pack_object(value, names, depth + 1)


@functools.cache
def _array_type(dtype: np.dtype, ndim: int) -> Any:
    return types.Array(numba.from_dtype(dtype), ndim, "C")


class _FunctionField:
    """An attribute that holds a plain function, or a static method."""

    def __init__(self, function: FunctionType) -> None:
        self.function, self.name = function, inspect_code(function)[0]


@register_model(View)
class _ViewModel(models.PrimitiveModel):
    def __init__(self, manager: Any, view: View) -> None:
        super().__init__(manager, view, WORD.as_pointer())


@infer_getattr
class _Attributes(AttributeTemplate):
    key = View

    def generic_resolve(self, view: View, name: str) -> Any:
        if name in view.fields:
            kind = view.fields[name][0]
            return numba.typeof(translate(kind.function)) if isinstance(kind, _FunctionField) else kind
        if name not in view.methods:
            return None
        _lower_method(name)

        class Method(AbstractTemplate):
            key = (View, name)

            def generic(self, args: Any, keywords: Any) -> Any:
                callee = numba.typeof(translate(view.methods[name]))
                keywords = {key: types.unliteral(kind) for key, kind in keywords.items()}
                return callee.get_call_type(self.context, (view, *map(types.unliteral, args)), keywords).as_method()

        return types.BoundFunction(Method, view)


@functools.cache
def _lower_method(name: str) -> None:
    @lower_builtin((View, name), View, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        method = context.get_function(numba.typeof(translate(signature.args[0].methods[name])), signature)
        context.add_linking_libs(getattr(method, "libs", ()))
        return method(builder, args)

    numba.core.registry.cpu_target.target_context.refresh()


@lower_getattr_generic(View)
def _get_field(context: Any, builder: Any, view: View, words: Any, name: str) -> Any:
    kind, at = view.fields[name]
    return _read(context, builder, kind, words, at)[0]


def _read(context: Any, builder: Any, kind: Any, words: Any, at: int) -> tuple[Any, int]:
    """Load a value of type `kind` from `words[at]` on. Returns it and the offset after it."""

    def word(offset: int) -> Any:
        return builder.load(builder.gep(words, [WORD(at + offset)]))

    if isinstance(kind, View):
        return builder.gep(words, [WORD(at)]), at
    if isinstance(kind, _FunctionField) or kind == types.none:
        return context.get_dummy_value(), at
    if isinstance(kind, types.Literal):
        return context.get_constant_generic(builder, kind, kind.literal_value), at
    if isinstance(kind, types.BaseTuple):
        items = []
        for item_kind in kind:
            item, at = _read(context, builder, item_kind, words, at)
            items.append(item)
        return context.make_tuple(builder, kind, items), at
    if isinstance(kind, types.Array):
        data = builder.inttoptr(word(0), context.get_data_type(kind.dtype).as_pointer())
        return make_array(context, builder, kind, data, [word(1 + i) for i in range(kind.ndim)]), at + 1 + kind.ndim
    return builder.bitcast(word(0), context.get_value_type(kind)), at + 1


def make_array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array over memory that someone else owns, so free of reference counting."""
    size = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [size] if shape else []
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    return populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)._getvalue()
