"""Values as JSON."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from distrcpi.storage.files import reading, replacing
from distrcpi.usercode.identity import data_digest

_LONGEST_LISTED = 100  # numbers in an array that JSON shows in full


def plain(value: object) -> Any:
    """A value as it reads back from JSON. A large array or another object is only named."""
    return json.loads(json.dumps(value, default=_simplify, skipkeys=True))


def _simplify(value: object) -> object:
    if not isinstance(value, np.ndarray | np.generic):
        return getattr(value, "__qualname__", type(value).__qualname__)
    if value.size <= _LONGEST_LISTED:
        return value.tolist()
    return f"array of shape {value.shape}, {_array_digest(value)[:8]}"


def _array_digest(array: np.ndarray | np.generic) -> str:
    """Stored parameters are compared by this, so its every byte is part of the format."""
    if array.dtype.hasobject:
        return data_digest(array)
    lengths = "".join(f"{length};" for length in array.shape)
    header = f"{array.dtype.str!r};'tuple';{lengths})"
    return hashlib.sha256(header.encode() + array.tobytes() + b")").hexdigest()


def write_json(path: Path, value: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=1, default=_simplify).encode())


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())
