"""Replacements, in compiled code, for functions that would block vectorisation or not compile on scalars.

Sine and cosine reduce the argument to [-π/2, π/2] and sum a Taylor series. They are within 1e-15
of the C library's for |x| < 1e9, and exact at ±1.
The logarithm, which only random draws use, is within 1e-15 relatively.
"""

import math
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, overload

from distrcpi.compiler.inlining import inlined
from distrcpi.compiler.intrinsics import Definition, Values
from distrcpi.compiler.lists import stands_for_list

_INLINE = {"forceinline": True, "error_model": "numpy"}
_PI_HIGH = float(np.float32(math.pi))  # 24 bits, so its multiples are exact
_PI_LOW = (math.pi - _PI_HIGH) + math.sin(math.pi)
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(9, 0, -1))
_ARTANH_SERIES = tuple(2 / (2 * k + 1) for k in range(10, -1, -1))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_PEAK = math.pi / 2 - 2**-26.5  # from here on the sine rounds to 1, which the series would miss by a digit
_ROUND = 1.5 * 2.0**52  # adding it rounds to an integer, whose parity is then the last bit

_Numbers = float | np.ndarray


@intrinsic
def fma(typing: Context, a: types.Type, b: types.Type, c: types.Type) -> Definition:
    """a·b + c, rounded once."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), build


@intrinsic
def _reinterpret(typing: Context, x: types.Type) -> Definition:
    """A float's bits as an integer, or the reverse."""
    other = types.int64 if x == types.float64 else types.float64

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return builder.bitcast(args[0], context.get_value_type(other))

    return other(x), build


@intrinsic
def trailing_zeros(typing: Context, bits: types.Type) -> Definition:
    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), build


@inlined
def _shifted_sine(x: float, half_turns: float) -> float:
    """sin(x + half_turns·π), as ±sin(r) for the r that is left when the nearest multiple of π is taken off."""
    rounded = fma(x, 1 / math.pi, half_turns) + _ROUND
    shift = half_turns - (rounded - _ROUND)
    r = fma(shift, _PI_LOW, fma(shift, _PI_HIGH, x))
    square = r * r
    series = _SINE_SERIES[0]
    for k in range(1, len(_SINE_SERIES)):
        series = fma(series, square, _SINE_SERIES[k])
    sine = math.copysign(1.0, r) if square > _PEAK**2 else fma(series * square, r, r)
    sign_bit = _reinterpret(rounded) << 63  # set for an odd multiple
    return _reinterpret(_reinterpret(sine) ^ sign_bit)


@inlined
def positive_log(x: float) -> float:
    """log(x) for a positive, normal x = 2^e·m, with m from √½ to √2: e·log 2 + 2·artanh((m − 1)/(m + 1))."""
    bits = _reinterpret(x)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    m = _reinterpret(bits - (exponent << 52))
    r = (m - 1.0) / (m + 1.0)
    square = r * r
    series = _ARTANH_SERIES[0]
    for k in range(1, len(_ARTANH_SERIES)):
        series = fma(series, square, _ARTANH_SERIES[k])
    return fma(exponent, math.log(2.0), series * r)


@inlined
def sin(x: float) -> float:
    return _shifted_sine(x, 0.0)


@inlined
def cos(x: float) -> float:
    return _shifted_sine(x, 0.5)


def clip(x: _Numbers, low: _Numbers | None, high: _Numbers | None) -> _Numbers:
    return np.clip(x, low, high)


@overload(clip, jit_options=_INLINE, strict=False)
def _clip(x: types.Type, low: types.Type, high: types.Type) -> Callable[..., _Numbers]:
    if all(isinstance(kind, types.Number) for kind in (x, low, high)):
        return lambda x, low, high: min(max(x, low), high)
    if isinstance(low, types.NoneType):
        return lambda x, low, high: np.minimum(x, high)
    if isinstance(high, types.NoneType):
        return lambda x, low, high: np.maximum(x, low)
    return lambda x, low, high: np.minimum(np.maximum(x, low), high)  # numba's own keeps the type of x


def asarray(x: object, dtype: np.dtype | None = None) -> np.ndarray:
    return np.asarray(x, dtype)


@overload(asarray, jit_options=_INLINE, strict=False)
def _asarray(x: types.Type, dtype: types.Type | None = None) -> Callable[..., np.ndarray]:
    """An array that stands for a list must come out as a true array."""
    if stands_for_list(x):
        return lambda x, dtype=None: np.asarray(x.copy(), dtype)
    return lambda x, dtype=None: np.asarray(x, dtype)
