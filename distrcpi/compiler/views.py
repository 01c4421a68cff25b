"""How compiled code sees a Python object.

The object's attributes are packed into 64-bit words: one for a number, and an address and a shape
for an array. A `View` is the numba type of a pointer to such words. It knows each attribute's
offset and each method's code, so `self.rate` is a load and `self.helper(x)` an inlined call.
"""

import functools
import hashlib
import sys
from enum import IntEnum
from types import FunctionType, MethodType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, lower_getattr_generic, models, register_model
from numba.np.arrayobj import populate_array

from distrcpi.compiler.snapshots import Snapshot, is_ours, take_snapshot
from distrcpi.compiler.tables import MixedArray, array_type, as_table, is_numeric_array
from distrcpi.compiler.translate import translate
from distrcpi.usercode.installed import is_framework

WORD = ir.IntType(64)
_MAX_DEPTH = 6


class Constant(int):
    """An integer attribute that is compiled in, for sizes that loops unroll over."""


class View(types.Type):
    """`python_numbers` names the fields and methods whose values are Python's numbers, not NumPy's.

    An array among them is a `MixedArray`.
    """

    def __init__(
        self, title: str, fields: dict[str, tuple[Any, int]], methods: dict[str, Snapshot], python_numbers: list[str]
    ) -> None:
        self.fields, self.methods, self.python_numbers = fields, methods, python_numbers
        content = [(name, kind.name, at) for name, (kind, at) in fields.items()]
        content += [(name, method.digest, 0) for name, method in methods.items()]
        super().__init__(f"{title}_{hashlib.sha256(repr((content, python_numbers)).encode()).hexdigest()[:24]}")


class Packed:
    """An object laid out in words. It keeps alive the arrays that the words point to.

    Compiled code cannot write to the arrays of a user's object that the root holds: all that changes is in the state.
    """

    def __init__(self, root: Any, names: frozenset[str]) -> None:
        self._words: list[int] = []
        self._arrays: list[np.ndarray] = []
        self.view = self._pack_object(root, names, 0)
        self.words = np.array([*self._words, 0], np.int64)

    def _pack_object(self, obj: Any, names: frozenset[str], depth: int) -> View:
        """Pack the attributes that `names`, and the methods among them, refer to.

        An object that is passed to others' code lists the methods for that code in `compiled_methods`.
        """
        start, methods, values = len(self._words), dict[str, Snapshot](), dict[str, Any]()
        present, pending = set(dir(obj)), {*names, *getattr(type(obj), "compiled_methods", ())}
        while pending := (pending & present) - methods.keys() - values.keys():
            name = pending.pop()
            value = _attribute(obj, name)
            if isinstance(value, MethodType) and value.__self__ is obj and isinstance(value.__func__, FunctionType):
                value = methods[name] = take_snapshot(value.__func__)
            else:
                value = values[name] = _snapshot_if_function(value)
            if isinstance(value, Snapshot):
                names, pending = names | value.names, pending | value.names
        users = depth > 0 and not is_ours(type(obj).__module__)
        fields = {}
        for name in sorted(values):
            at = len(self._words) - start
            if (kind := self._pack(values[name], names, depth, users)) is not None:
                fields[name] = kind, at
        python_numbers = [name for name in fields if users and _is_python_number(values[name])]
        python_numbers += getattr(type(obj), "python_numbers", ())
        return View(type(obj).__name__, fields, dict(sorted(methods.items())), python_numbers)

    def _pack(self, value: Any, names: frozenset[str], depth: int, readonly: bool) -> Any:
        """Append a value's words and return its type, or None if compiled code cannot use it."""
        value = as_table(value)
        if value is None:
            return types.none
        if isinstance(value, Constant):
            return types.literal(int(value))
        if type(value) in (str, np.str_):
            return types.literal(str(value))
        if isinstance(value, bool | np.bool_):
            return types.literal(bool(value))  # a switch that is compiled in leaves no branch to block vectorisation
        if isinstance(value, IntEnum | int | float | np.number):
            return self._pack_number(value)
        if is_numeric_array(value):
            self._arrays.append(value if value.flags.c_contiguous else value.copy())
            self._words += [self._arrays[-1].ctypes.data, *value.shape]
            return array_type(value, readonly=readonly)
        if type(value) is tuple:
            kinds = [self._pack_item(item, names, depth, readonly) for item in value]
            return types.BaseTuple.from_types(kinds) if all(map(_fits_a_tuple, kinds)) else None
        if isinstance(value, Snapshot):
            return _FunctionField(value)
        if isinstance(value, type | str | np.ndarray) or is_framework(type(value).__module__) or depth >= _MAX_DEPTH:
            return None
        return self._pack_object(value, names, depth + 1)

    def _pack_item(self, item: Any, names: frozenset[str], depth: int, readonly: bool) -> Any:
        """A flag in a tuple is not compiled in, so that all have one type and any index works."""
        if isinstance(item, bool | np.bool_):
            return self._pack_number(item)
        return self._pack(item, names, depth, readonly)

    def _pack_number(self, value: Any) -> Any:
        is_plain = type(value) in (bool, int, float) or isinstance(value, IntEnum | np.generic)
        number = np.array(value)
        if not (is_plain and is_numeric_array(number)) or (type(value) is int and number.dtype != np.int64):
            return None
        self._words.append(int.from_bytes(number.tobytes().ljust(8, b"\0"), sys.byteorder, signed=True))
        return numba.from_dtype(number.dtype)


_UNREADABLE = object()


def _attribute(obj: Any, name: str) -> Any:
    try:
        return getattr(obj, name)
    except Exception:  # Python raises it again, if the code really reads this
        return _UNREADABLE


def _snapshot_if_function(value: Any) -> Any:
    return take_snapshot(value) if isinstance(value, FunctionType) and not is_framework(value.__module__) else value


def _is_python_number(value: Any) -> bool:
    if isinstance(as_table(value), MixedArray):
        return True
    return all(map(_is_python_number, value)) if type(value) is tuple else type(value) in (bool, int, float)


def _fits_a_tuple(kind: Any) -> bool:
    return isinstance(kind, types.Type) and not isinstance(kind, View)


class _FunctionField:
    """An attribute that holds a plain function, or a static method."""

    def __init__(self, function: Snapshot) -> None:
        self.function, self.name = function, function.digest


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
    address = builder.bitcast(builder.gep(words, [WORD(at)]), context.get_value_type(kind).as_pointer())
    return builder.load(address), at + 1


def make_array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array over memory that someone else owns, so free of reference counting."""
    size = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [size] if shape else []
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    return populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)._getvalue()
