"""A number that is known only through comparisons, so that `rng.random() < p` can be enumerated."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, make_attribute_wrapper, models, overload, register_model

from distrcpi.compiler.snapshots import compiled_as


def _truth_like(bound: float, truth: bool) -> Any:
    """A comparison with one of NumPy's numbers gives one of its truth values, which add up differently."""
    return np.bool_(truth) if isinstance(bound, np.generic) else truth


class _Unknown:
    def __init__(self, judge: Any, slot: int) -> None:
        self.judge, self.slot = judge, slot

    def __lt__(self, bound: float) -> Any:
        return _truth_like(bound, self.judge.is_below(self.slot, float(bound)))

    def __gt__(self, bound: float) -> Any:
        return _truth_like(bound, not self < bound)

    def __float__(self) -> float:
        raise TypeError("a continuous draw has no list of outcomes; it can only be compared with a number")

    def __array_ufunc__(self, ufunc: Any, method: str, left: Any, right: Any = None) -> bool:
        """For `p > u`, where p is a NumPy scalar."""
        if right is self and ufunc.__name__.startswith(("less", "greater")):
            return self > left if ufunc.__name__.startswith("less") else self < left
        return bool(float(self))

    __le__, __ge__ = __lt__, __gt__
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = lambda self, other: float(self)


class _UnknownType(types.Type):
    is_unknown_number = True

    def __init__(self, judge: Any) -> None:
        self.judge = judge
        super().__init__(f"Unknown_{judge}")


@register_model(_UnknownType)
class _UnknownModel(models.StructModel):
    def __init__(self, manager: Any, kind: _UnknownType) -> None:
        super().__init__(manager, kind, [("judge", kind.judge), ("slot", types.int64)])


for _name in ("judge", "slot"):
    make_attribute_wrapper(_UnknownType, _name, _name)


@intrinsic
def _unknown(typing: Any, judge: Any, slot: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, args)

    return _UnknownType(judge)(judge, types.int64), build


@compiled_as(_unknown)
def unknown_number(judge: Any, slot: int) -> Any:
    """Comparing it with a bound asks `judge.is_below(slot, bound)`."""
    return _Unknown(judge, slot)


def _overload_comparison(comparison: Any, below: bool) -> None:
    @overload(comparison, strict=False, jit_options={"forceinline": True})
    def compare(a: Any, b: Any) -> Any:
        if isinstance(a, _UnknownType) and isinstance(b, types.Number):
            return lambda a, b: a.judge.is_below(a.slot, float(b)) == below
        if isinstance(b, _UnknownType) and isinstance(a, types.Number):
            return lambda a, b: b.judge.is_below(b.slot, float(a)) != below
        return None


for _comparison in (operator.lt, operator.le, operator.gt, operator.ge):
    _overload_comparison(_comparison, _comparison in (operator.lt, operator.le))
