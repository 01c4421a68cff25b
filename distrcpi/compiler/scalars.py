"""Stand-ins, in compiled code, for functions that would block vectorisation or not compile on scalars.

Sine and cosine reduce the argument to [-π/2, π/2] and sum a Taylor series. They are within 1e-15
of the C library's for |x| < 1e9.
"""

import math
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, overload

_INLINE = {"forceinline": True, "error_model": "numpy"}
_PI_HIGH = float(np.float32(math.pi))  # 24 bits, so its multiples are exact
_PI_LOW = (math.pi - _PI_HIGH) + math.sin(math.pi)
_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(9, 0, -1))
_ROUND = 1.5 * 2.0**52  # adding it rounds to an integer, whose parity is then the last bit


@intrinsic
def _fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), build


@intrinsic
def _negate_if_odd(typing: Any, x: Any, rounded: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = context.get_value_type(types.int64)
        sign = builder.shl(builder.bitcast(args[1], word), word(63))
        return builder.bitcast(builder.xor(builder.bitcast(args[0], word), sign), args[0].type)

    return types.float64(types.float64, types.float64), build


@intrinsic
def trailing_zeros(typing: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), build


@numba.njit(**_INLINE)
def _shifted_sine(x: float, half_turns: float) -> float:
    """sin(x + half_turns·π)."""
    rounded = _fma(x, 1 / math.pi, half_turns) + _ROUND
    turns = half_turns - (rounded - _ROUND)
    r = _fma(turns, _PI_LOW, _fma(turns, _PI_HIGH, x))
    square, series = r * r, _SERIES[0]
    for k in range(1, len(_SERIES)):
        series = _fma(series, square, _SERIES[k])
    return _negate_if_odd(_fma(series * square, r, r), rounded)


def sin(x: Any) -> Any:
    return np.sin(x)


def cos(x: Any) -> Any:
    return np.cos(x)


def clip(x: Any, low: Any, high: Any) -> Any:
    return np.clip(x, low, high)


@overload(sin, jit_options=_INLINE, strict=False)
def _sin(x: Any) -> Any:
    return (lambda x: _shifted_sine(x, 0.0)) if isinstance(x, types.Number) else (lambda x: np.sin(x))


@overload(cos, jit_options=_INLINE, strict=False)
def _cos(x: Any) -> Any:
    return (lambda x: _shifted_sine(x, 0.5)) if isinstance(x, types.Number) else (lambda x: np.cos(x))


@overload(clip, jit_options=_INLINE, strict=False)
def _clip(x: Any, low: Any, high: Any) -> Any:
    if all(isinstance(value, types.Number) for value in (x, low, high)):
        return lambda x, low, high: min(max(x, low), high)
    return lambda x, low, high: np.clip(x, low, high)
