"""Tests that run in compiled code, and raise on values for which it might not do as Python does."""

from collections.abc import Iterable

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from distrcpi.compiler.inlining import inlined
from distrcpi.compiler.intrinsics import Definition, Values
from distrcpi.compiler.scalars import fma

EXACT = 2.0**53
"""Floats hold every whole number up to this."""
FRACTIONS_TOO = False
"""As the argument `whole` of `within`."""
_DEEPEST = 900  # calls; Python's own limit is 1,000
_LARGEST = 9e18  # just under 2^63


class GuardFailed(Exception):
    """Never seen by a user: the call is run again in Python."""


@inlined
def holds(condition: bool) -> None:
    if not condition:
        raise GuardFailed


@inlined
def sum_fits(a: int, b: int) -> None:
    """A sum that wrapped has the opposite sign to both a and b."""
    if ((a ^ (a + b)) & (b ^ (a + b))) < 0:
        raise GuardFailed


@inlined
def difference_fits(a: int, b: int) -> None:
    """A difference that wrapped has, like b, the opposite sign to a."""
    if ((a ^ b) & (a ^ (a - b))) < 0:
        raise GuardFailed


@inlined
def product_fits(a: int, b: int) -> None:
    if abs(float(a) * float(b)) > _LARGEST:
        raise GuardFailed


@inlined
def power_fits(base: int, exponent: int) -> None:
    if not 0 <= exponent < 2**16 or abs(float(base) ** exponent) > _LARGEST:
        raise GuardFailed


@inlined
def left_shift_fits(a: int, places: int) -> None:
    if not 0 <= places < 64 or (a << places) >> places != a:
        raise GuardFailed


@inlined
def right_shift_fits(a: int, places: int) -> None:
    if not 0 <= places < 64:
        raise GuardFailed


@inlined
def nonzero(x: float) -> None:
    if x == 0:
        raise GuardFailed


@inlined
def not_negative(x: float | np.ndarray) -> None:
    if np.any(x < 0):
        raise GuardFailed


@inlined
def no_negative_whole_power(base: float, exponent: float) -> None:
    if exponent < 0 and base % 1 == 0 and exponent % 1 == 0:
        raise GuardFailed


@inlined
def finite(x: float) -> None:
    if not abs(x) < np.inf:
        raise GuardFailed


@inlined
def exact(x: float) -> None:
    if not abs(x) < EXACT:
        raise GuardFailed


@inlined
def moderate_angle(x: float) -> None:
    if not abs(x) < 1e8:
        raise GuardFailed


@inlined
def clear_of_a_half(sine: float) -> None:
    """Besides 0 and 1, it is the only round number that the sine of a fraction of π can be."""
    if abs(abs(sine) - 0.5) < 1e-14:
        raise GuardFailed


@inlined
def no_nan(x: float | np.ndarray) -> None:
    if np.any(np.isnan(x)):
        raise GuardFailed


@inlined
def clear_of_a_tie(x: float, digits: int, may_be_pythons: bool) -> None:
    """Python rounds a float by its exact decimal value, and NumPy and numba by scaling it."""
    scaled = abs(x) * 10.0**digits
    is_false_tie = scaled % 1.0 == 0.5 and fma(abs(x), 10.0**digits, -scaled) != 0
    if not (0 <= digits <= 15 and scaled < 1e12) or (is_false_tie and may_be_pythons):
        raise GuardFailed


@inlined
def distinct(values: np.ndarray) -> None:
    """NumPy's order among equal values depends on the CPU."""
    ordered = np.sort(values)
    if not (ordered[:-1] < ordered[1:]).all():
        raise GuardFailed


@inlined
def within(x: float, low: float, high: float, whole: bool) -> None:
    if not low <= x <= high or (whole and x != np.floor(x)):
        raise GuardFailed


@inlined
def all_within(values: Iterable[float], low: float, high: float, whole: bool) -> None:
    for x in values:
        within(x, low, high, whole)


@inlined
def entries_within(array: np.ndarray, low: float, high: float, whole: bool) -> None:
    for x in array.flat:
        within(x, low, high, whole)


@inlined
def valid_indices(array: np.ndarray, indices: np.ndarray, axis: int) -> None:
    for index in indices.flat:
        if not -array.shape[axis] <= index < array.shape[axis]:
            raise GuardFailed


@inlined
def valid_mask(array: np.ndarray, mask: np.ndarray, axis: int) -> None:
    for k in range(mask.ndim):
        if mask.shape[k] != array.shape[axis + k]:
            raise GuardFailed


@inlined
def broadcasts_to(target: np.ndarray, source: np.ndarray) -> None:
    for axis in range(source.ndim):
        length = source.shape[axis]
        if length != 1 and length != target.shape[target.ndim - source.ndim + axis]:
            raise GuardFailed


@inlined
def unshared(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The source, copied if writing to the target might change it."""
    apart = abs(np.int64(target.ctypes.data) - np.int64(source.ctypes.data))
    reach = target.itemsize
    for axis in range(target.ndim):
        reach += (target.shape[axis] - 1) * abs(target.strides[axis])
    for axis in range(source.ndim):
        reach += (source.shape[axis] - 1) * abs(source.strides[axis])
    return source.copy() if apart < reach else source


@intrinsic
def _add_to_depth(typing: Context, change: types.Type) -> Definition:
    """The count of recursive calls under way. Threads share it, which at worst sends a call to Python."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        (levels,) = args
        depth = builder.module.globals.get("distrcpi_depth")
        if depth is None:
            depth = ir.GlobalVariable(builder.module, levels.type, "distrcpi_depth")
            depth.linkage = "linkonce_odr"
            depth.initializer = levels.type(0)
        earlier_depth = builder.atomic_rmw("add", depth, levels, "monotonic")
        return builder.add(earlier_depth, levels)

    return types.int64(types.int64), build


@inlined
def descend(levels: int) -> None:
    """Runaway recursion would overflow the stack. A call that raises never comes back up, so the count starts anew."""
    depth = _add_to_depth(levels)
    if depth > _DEEPEST:
        _add_to_depth(-depth)
        raise GuardFailed
