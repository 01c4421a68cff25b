"""Keyed randomness: every draw is a pure function of where it is used.

A key is a 64-bit hash of (seed, purpose, iteration, state, replicate, ...). Step t of a rollout draws from the
generator of key + t·STEP.
"""

import zlib
from typing import Any

import numpy as np

from distrcpi.compiler import compiled_as

STEP = np.uint64(0xD1342543DE82EF95)
_INVERSE_OF_STEP = np.uint64(pow(int(STEP), -1, 2**64))
GOLDEN = 0x9E3779B97F4A7C15
"""SplitMix64's increment. The next two are its multipliers."""
_FIRST, _SECOND = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
WORD_MASK = 2**64 - 1


def _derive(key: Any, part: Any) -> Any:
    z = np.uint64(key) + (np.uint64(part) + np.uint64(1)) * np.uint64(GOLDEN)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(_FIRST)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(_SECOND)
    return z ^ (z >> np.uint64(31))


@compiled_as(_derive)
def derive(key: Any, part: Any) -> Any:
    """The key of a numbered part of `key`. Either may be an array."""
    with np.errstate(over="ignore"):
        return _derive(key, part)


def key_of(*parts: int | str) -> int:
    """The key of a seed, purpose, iteration and so on."""
    key = 0
    for part in parts:
        number = zlib.crc32(part.encode()) if isinstance(part, str) else int(part)
        key = mix(key ^ mix(number + GOLDEN & WORD_MASK))
    return key


def keys_after(keys: np.ndarray, steps: int | np.ndarray) -> np.ndarray:
    """Of rollouts that go on so many steps later."""
    return keys + np.broadcast_to(steps, keys.shape).astype(np.uint64) * STEP


def _step_number(key: Any) -> Any:
    return np.uint64(key) * _INVERSE_OF_STEP


@compiled_as(_step_number)
def step_number(key: Any) -> Any:
    """A number that rises by 1 with each step of a rollout, from anywhere."""
    with np.errstate(over="ignore"):
        return _step_number(key)


def stratified(keys: np.ndarray, replicate: np.ndarray) -> np.ndarray:
    """Keys for replicates, whose first uniform draws spread evenly from 0 to 1. Their later draws are as usual.

    The first draws go round the circle by the golden ratio, from a start that `keys` choose. So each is uniform, and
    any number of them leave no large gap. The hash is then undone, to find the key that gives such a draw.
    """
    z = keys + replicate.astype(np.uint64) * np.uint64(GOLDEN)
    z = _unshifted(z, 31) * np.uint64(pow(_SECOND, -1, 2**64))
    z = _unshifted(z, 27) * np.uint64(pow(_FIRST, -1, 2**64))
    return _unshifted(z, 30) - np.uint64(GOLDEN)


def _unshifted(z: np.ndarray, bits: int) -> np.ndarray:
    """The inverse of z ^ (z >> bits), for 22 bits or more."""
    return z ^ (z >> np.uint64(bits)) ^ (z >> np.uint64(2 * bits))


def generator(*parts: int | str) -> np.random.Generator:
    """A keyed NumPy generator, for whole arrays drawn on the driver."""
    return np.random.default_rng(key_of(*parts))


def mix(z: int) -> int:
    """The hash in `_derive`, on Python's integers, with which one draw is several times quicker than with NumPy's."""
    z = (z ^ z >> 30) * _FIRST & WORD_MASK
    z = (z ^ z >> 27) * _SECOND & WORD_MASK
    return z ^ z >> 31


def keys_of_rows(rows: np.ndarray) -> np.ndarray:
    """A hash of each row of whole numbers. It tells rows apart far more quickly than sorting them does."""
    factors = derive(key_of(0, "rows"), np.arange(rows.shape[1])) | np.uint64(1)
    return rows.astype(np.uint64) @ factors
