"""What a function's bytecode says: its digest, and the names, strings and imports in it."""

import bisect
import dis
import functools
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, NamedTuple

_PADDING = ("NOP", "NOT_TAKEN", "EXTENDED_ARG")  # these come and go with the layout of the source


class Import(NamedTuple):
    """An import statement, as the arguments of `__import__`."""

    name: str
    fromlist: tuple[str, ...] | None
    level: int


def _nested(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _own_instructions(code: CodeType) -> list[dis.Instruction]:
    return [op for op in dis.get_instructions(code) if op.opname not in _PADDING]


@functools.cache
def instructions(code: CodeType) -> tuple[dis.Instruction, ...]:
    """Those of the code, and then those of the code nested in it."""
    ops = _own_instructions(code)
    for inner in _nested(code):
        ops += instructions(inner)
    return tuple(ops)


@functools.cache
def names_in(code: CodeType) -> frozenset[str]:
    """Every global and attribute name that the code uses."""
    return frozenset(code.co_names).union(*map(names_in, _nested(code)))


@functools.cache
def globals_in(code: CodeType) -> tuple[str, ...]:
    names = {op.argval for op in instructions(code) if op.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return tuple(sorted(names))


@functools.cache
def strings_in(code: CodeType) -> tuple[str, ...]:
    """The string constants, in the order in which they are written."""
    items = []
    for op in instructions(code):
        if op.opcode in dis.hasconst:
            items += _items_of(op.argval)
    return tuple(item for item in items if isinstance(item, str))


def _items_of(constant: object) -> list[object]:
    if isinstance(constant, frozenset):
        return sorted(constant, key=repr)
    if isinstance(constant, tuple | list):
        return list(constant)
    return [constant]


def imports_in(code: CodeType) -> list[Import]:
    """The two instructions before an import load its level and its names."""
    ops = instructions(code)
    return [
        Import(op.argval, fromlist=ops[i - 1].argval, level=ops[i - 2].argval)
        for i, op in enumerate(ops)
        if op.opname == "IMPORT_NAME"
    ]


def globals_of(function: FunctionType) -> dict[str, object]:
    """The global variables that a function reads, by name."""
    scope = function.__globals__
    return {name: scope[name] for name in globals_in(function.__code__) if name in scope}


def closure_of(function: FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    return found


def references(function: FunctionType) -> dict[str, object]:
    """The global and enclosing variables that a function reads, by name."""
    return globals_of(function) | closure_of(function)


@functools.cache
def code_digest(code: CodeType) -> bytes:
    """Comments, docstrings, line numbers and file names do not count."""
    ops = _own_instructions(code)
    offsets = [op.offset for op in ops for _ in _unfused(op.opname, op.argval)]

    def argument(op: dis.Instruction) -> object:
        if op.opcode in dis.hasjrel:  # the number of the target, since its offset depends on the padding
            return bisect.bisect_left(offsets, op.argval)
        if op.opcode in dis.hasconst:
            return constant_content(code.co_consts[op.arg or 0], code_digest)
        return op.argval

    body = [part for op in ops for part in _unfused(op.opname, argument(op))]
    parameters = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    return hashlib.sha256(repr((body, parameters)).encode()).digest()


def _unfused(name: str, argument: Any) -> list[tuple[str, object]]:
    """Python joins two uses of local variables into one instruction, but only if they stand on one line."""
    names = re.findall(r"(?:LOAD|STORE)_FAST", name)
    if len(names) == 2:
        return list(zip(names, argument, strict=True))
    return [(name.removesuffix("_BORROW"), argument)]


def constant_content(value: object, of_code: Callable[[CodeType], object]) -> object:
    """A constant in a form whose `repr` is the same in every process. `of_code` gives that of nested code."""
    if isinstance(value, CodeType):
        return of_code(value)
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return value
