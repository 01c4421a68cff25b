"""A number that is known only through comparisons, so that `rng.random() < p` can be enumerated.

Each comparison asks the generator that drew the number, which can then try both answers. The first half of this file
is that number in Python, and the second half is the same in compiled code.
"""

import operator
from collections.abc import Callable
from typing import Protocol

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, make_attribute_wrapper, models, overload, register_model

from distrcpi.compiler.intrinsics import Definition, Values
from distrcpi.compiler.replacements import compiled_as


class _Generator(Protocol):
    def is_below(self, slot: int, bound: float, /) -> bool: ...


class _Unknown:
    def __init__(self, generator: _Generator, slot: int) -> None:
        self.generator = generator
        self.slot = slot

    def __lt__(self, bound: float) -> bool | np.bool_:
        return _truth_like(bound, self.generator.is_below(self.slot, float(bound)))

    def __gt__(self, bound: float) -> bool | np.bool_:
        return _truth_like(bound, not self < bound)

    def __float__(self) -> float:
        raise TypeError("a continuous draw has no list of outcomes; it can only be compared with a number")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, left: float, right: object = None) -> bool | np.bool_:
        """For `p > u`, where p is a NumPy scalar."""
        if right is self and ufunc.__name__.startswith("less"):
            return self > left
        if right is self and ufunc.__name__.startswith("greater"):
            return self < left
        return bool(self._refuse(left))

    def _refuse(self, other: object) -> float:
        return float(self)

    __le__ = __lt__
    __ge__ = __gt__
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse


def _truth_like(bound: float, truth: bool) -> bool | np.bool_:
    """A comparison with one of NumPy's numbers gives one of its truth values, which add up differently."""
    return np.bool_(truth) if isinstance(bound, np.generic) else truth


class _UnknownType(types.Type):
    is_unknown_number = True

    def __init__(self, generator: types.Type) -> None:
        self.generator = generator
        super().__init__(f"Unknown_{generator}")


@register_model(_UnknownType)
class _UnknownModel(models.StructModel):
    def __init__(self, manager: DataModelManager, kind: _UnknownType) -> None:
        super().__init__(manager, kind, [("generator", kind.generator), ("slot", types.int64)])


make_attribute_wrapper(_UnknownType, "generator", "generator")
make_attribute_wrapper(_UnknownType, "slot", "slot")


def _overload_comparison(comparison: Callable[..., object], *, holds_if_below: bool) -> None:
    @overload(comparison, strict=False, jit_options={"forceinline": True})
    def compare(a: types.Type, b: types.Type) -> Callable[..., bool] | None:
        if isinstance(a, _UnknownType) and isinstance(b, types.Number):
            return lambda a, b: a.generator.is_below(a.slot, float(b)) == holds_if_below
        if isinstance(b, _UnknownType) and isinstance(a, types.Number):
            return lambda a, b: b.generator.is_below(b.slot, float(a)) != holds_if_below
        return None


_overload_comparison(operator.lt, holds_if_below=True)
_overload_comparison(operator.le, holds_if_below=True)
_overload_comparison(operator.gt, holds_if_below=False)
_overload_comparison(operator.ge, holds_if_below=False)


@intrinsic
def _unknown(typing: Context, generator: types.Type, slot: types.Type) -> Definition:
    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return cgutils.make_anonymous_struct(builder, args)

    return _UnknownType(generator)(generator, types.int64), build


@compiled_as(_unknown)
def unknown_number(generator: _Generator, slot: int) -> _Unknown:
    """Comparing it with a bound asks `generator.is_below(slot, bound)`."""
    return _Unknown(generator, slot)
