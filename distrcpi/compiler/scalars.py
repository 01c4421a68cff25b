"""Stand-ins, in compiled code, for functions that would block vectorisation or not compile on scalars.

Sine and cosine reduce the argument to [-π/2, π/2] and sum a Taylor series. They are within 1e-15
of the C library's for |x| < 1e9, and exact at ±1.
The logarithm, which only random draws use, is within 1e-15 relatively.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from distrcpi.compiler.inlining import inlined
from distrcpi.compiler.tables import stands_for_list

_INLINE = {"forceinline": True, "error_model": "numpy"}
_PI_HIGH = float(np.float32(math.pi))  # 24 bits, so its multiples are exact
_PI_LOW = (math.pi - _PI_HIGH) + math.sin(math.pi)
_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(9, 0, -1))
_ARTANH = tuple(2 / (2 * k + 1) for k in range(10, -1, -1))
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_PEAK = math.pi / 2 - 2**-26.5  # from here on the sine rounds to 1, which the series would miss by a digit
_ROUND = 1.5 * 2.0**52  # adding it rounds to an integer, whose parity is then the last bit


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), build


@intrinsic
def _recast(typing: Any, x: Any) -> Any:
    """A float's bits as an integer, or the reverse."""
    other = types.int64 if x == types.float64 else types.float64

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(other))

    return other(x), build


@intrinsic
def trailing_zeros(typing: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), build


@inlined
def _shifted_sine(x: float, half_turns: float) -> float:
    """sin(x + half_turns·π)."""
    rounded = fma(x, 1 / math.pi, half_turns) + _ROUND
    turns = half_turns - (rounded - _ROUND)
    r = fma(turns, _PI_LOW, fma(turns, _PI_HIGH, x))
    square, series = r * r, _SERIES[0]
    for k in range(1, len(_SERIES)):
        series = fma(series, square, _SERIES[k])
    sine = math.copysign(1.0, r) if square > _PEAK**2 else fma(series * square, r, r)
    return _recast(_recast(sine) ^ _recast(rounded) << 63)


@inlined
def positive_log(x: float) -> float:
    """log(x) for a positive, normal x = 2^e·m, with m from √½ to √2: e·log 2 + 2·artanh((m − 1)/(m + 1))."""
    bits = _recast(x)
    exponent = (bits - _ROOT_HALF) >> 52
    m = _recast(bits - (exponent << 52))
    r = (m - 1.0) / (m + 1.0)
    square, series = r * r, _ARTANH[0]
    for k in range(1, len(_ARTANH)):
        series = fma(series, square, _ARTANH[k])
    return fma(exponent, math.log(2.0), series * r)


@inlined
def sin(x: float) -> float:
    return _shifted_sine(x, 0.0)


@inlined
def cos(x: float) -> float:
    return _shifted_sine(x, 0.5)


def clip(x: Any, low: Any, high: Any) -> Any:
    return np.clip(x, low, high)


def asarray(x: Any, dtype: Any = None) -> Any:
    return np.asarray(x, dtype)


@overload(clip, jit_options=_INLINE, strict=False)
def _clip(x: Any, low: Any, high: Any) -> Any:
    if all(isinstance(value, types.Number) for value in (x, low, high)):
        return lambda x, low, high: min(max(x, low), high)
    if isinstance(low, types.NoneType):
        return lambda x, low, high: np.minimum(x, high)
    if isinstance(high, types.NoneType):
        return lambda x, low, high: np.maximum(x, low)
    return lambda x, low, high: np.minimum(np.maximum(x, low), high)  # numba's own keeps the type of x


@overload(asarray, jit_options=_INLINE, strict=False)
def _asarray(x: Any, dtype: Any = None) -> Any:
    """A list's stand-in must come out as a true array."""
    if stands_for_list(x):
        return lambda x, dtype=None: np.asarray(x.copy(), dtype)
    return lambda x, dtype=None: np.asarray(x, dtype)
