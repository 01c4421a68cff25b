"""A frozen function: its code, together with a copy of every value that it can read.

Machine code is made from a frozen function alone and is cached under its digest, so the digest covers exactly what
was compiled in. `freezing` makes these records, and `translate` compiles them.
"""

import functools
import hashlib
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from distrcpi.usercode.bytecode import constant_content


@dataclass(frozen=True, eq=False)
class FrozenValue:
    """A value that cannot change, and text that tells it from any other."""

    value: Any
    text: str


@dataclass(frozen=True, eq=False)
class Unusable:
    """A value of a kind that cannot be frozen. Code that reads it stays in Python."""

    class_name: str


@dataclass(frozen=True, eq=False)
class FrozenNamespace:
    """The attributes of a module, class or object that the code might read."""

    members: dict[str, Frozen] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FrozenTuple:
    kind: FrozenValue
    """`tuple`, or the class of a named tuple."""
    items: list[Frozen]


@dataclass(frozen=True, eq=False)
class FrozenFunction:
    """Its collections are filled after it is made, since a recursive function is among its own variables."""

    code: CodeType
    is_ours: bool
    variables: dict[str, Frozen] = field(default_factory=dict)
    """Those of its module and of the functions around it."""
    defaults: list[Frozen] = field(default_factory=list)
    keyword_defaults: dict[str, Frozen] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    """The attribute names used by it and by all that it calls. Only the function that `freeze` returns has them."""

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(_Describer().text(self).encode()).hexdigest()[:24]

    @property
    def name(self) -> str:
        """Unique, since the symbols of cached code must not collide."""
        return f"{self.code.co_name}_{self.digest}"


Frozen = FrozenValue | Unusable | FrozenNamespace | FrozenTuple | FrozenFunction


class _Describer:
    """Gives text that tells one frozen thing from any other. What it meets again it gives by number, so cycles end."""

    def __init__(self) -> None:
        self._seen: dict[Frozen, int] = {}

    def text(self, frozen: Frozen) -> str:
        if isinstance(frozen, FrozenValue):
            return frozen.text
        if isinstance(frozen, Unusable):
            return "unusable"
        if frozen in self._seen:
            return f"as number {self._seen[frozen]}"
        self._seen[frozen] = len(self._seen)
        return hashlib.sha256(repr(self._contents(frozen)).encode()).hexdigest()

    def _contents(self, frozen: FrozenNamespace | FrozenTuple | FrozenFunction) -> tuple[object, ...]:
        if isinstance(frozen, FrozenNamespace):
            return "namespace", self._by_name(frozen.members)
        if isinstance(frozen, FrozenTuple):
            return frozen.kind.text, list(map(self.text, frozen.items))
        variables = self._by_name(frozen.variables)
        defaults = list(map(self.text, frozen.defaults))
        keyword_defaults = self._by_name(frozen.keyword_defaults)
        return _code_text(frozen.code), frozen.is_ours, variables, defaults, keyword_defaults

    def _by_name(self, members: dict[str, Frozen]) -> dict[str, str]:
        return {name: self.text(members[name]) for name in sorted(members)}


def _code_text(code: CodeType) -> str:
    """File names and line numbers do not count."""
    constants = [repr(constant_content(value, _code_text)) for value in code.co_consts]
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags
    return repr((code.co_code, code.co_exceptiontable, constants, names, arguments))
