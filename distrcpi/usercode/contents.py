"""What an instance holds, apart from caches that fill as it is used.

For most objects that is what pickle would store. Some kinds cannot be pickled, or pickle differently after use.
"""

import copyreg
import functools
import random
import sys
import threading
import weakref
from collections.abc import Iterable
from enum import Enum
from pathlib import PurePath
from types import MethodType
from typing import Any

import numpy as np

from distrcpi.usercode.installed import is_installed, package_of

_WITHOUT_DATA = (type(threading.Lock()), type(threading.RLock()), weakref.WeakKeyDictionary, weakref.WeakSet)


def special_contents(value: Any) -> Iterable[object] | None:
    """Of the kinds for which pickle will not do. None for any other."""
    module = type(value).__module__
    if isinstance(value, _WITHOUT_DATA) or _is_global_generator(value):
        return []
    if isinstance(value, PurePath):
        return [str(value)]
    if isinstance(value, Enum):
        return value.name, value.value
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return [value.fget]
    if package_of(module) == "pandas" and hasattr(value, "axes"):
        return _frame_contents(value)
    if package_of(module) == "scipy" and hasattr(value, "tocoo"):
        entries = value.tocoo()
        return entries.shape, entries.coords, entries.data
    if is_installed(module) and hasattr(value, "__wrapped__"):  # staticmethod, njit, vectorize
        return [value.__wrapped__]
    return None


def _is_global_generator(value: object) -> bool:
    return value is np.random.mtrand._rand or value is random.random.__self__  # type: ignore[attr-defined]


def _frame_contents(frame: Any) -> list[object]:
    """Of a DataFrame or a Series, whose layout in memory changes with use."""
    columns = [column for _, column in frame.items()] if frame.ndim == 2 else [frame]
    labels = [axis.to_numpy() for axis in frame.axes]
    values = [(column.name, column.to_numpy()) for column in columns]
    return [labels, values]


def pickled_contents(value: object) -> Iterable[object] | None:
    """What pickle would store, or None if it cannot."""
    kind: type = type(value)
    try:
        reduced = copyreg.dispatch_table[kind](value) if kind in copyreg.dispatch_table else value.__reduce_ex__(4)
    except Exception:
        return None
    if isinstance(reduced, str):  # the name of a global, such as a function of an extension module
        module = getattr(value, "__module__", None) or ""
        return reduced, sys.modules.get(module)
    make, arguments, state, items, entries = (*reduced, None, None, None)[:5]  # the last three are optional
    if isinstance(state, dict):
        state = _without_cached(state, kind)
    return make, arguments, state, list(items or ()), list(entries or ())


def _without_cached(state: dict[str, object], kind: type) -> dict[str, object] | None:
    cached = cached_properties(kind)
    kept = {name: state[name] for name in sorted(state, key=str) if name not in cached}
    return kept or None


@functools.lru_cache(maxsize=256)
def cached_properties(kind: type) -> dict[str, functools.cached_property]:
    members: dict[str, object] = {}
    for base in reversed(kind.__mro__):
        members.update(vars(base))
    return {name: member for name, member in members.items() if isinstance(member, functools.cached_property)}
