"""Find the data files that code may open while it runs, from the strings in and around it."""

import dis
import glob
import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from types import FunctionType, ModuleType

from distrcpi.usercode.bytecode import globals_of, instructions, names_in, strings_in

_READERS = re.compile(
    r"loadtxt|genfromtxt|fromfile|memmap|loadmat|load_npz|load_workbook|urlopen"
    r"|read_(text|bytes|csv|table|parquet|feather|excel|json|pickle|hdf|sql)"
)
_WRITING_MODES = ("w", "wb", "a", "ab", "x", "xb")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,7}$")
_PLACEHOLDER = re.compile(r"\{[^}]*\}|%\d*[sd]")
_DEEPEST_FOLDER = 3  # as in "data" / "raw" / "2020"


def data_files(functions: Collection[FunctionType], strings: Iterable[str]) -> set[Path]:
    """The files that the functions' constants, or the other `strings`, name or could be completed to name."""
    constants = [strings_in(function.__code__) for function in functions if not _only_writes(function)]
    texts = set(strings).union(*constants)
    names = {os.path.expanduser(text) for text in texts if text and "\0" not in text}
    folders = _folders(functions, names)
    found = _named(names, folders)
    if any(map(reads_files, functions)):
        for in_one_function in constants:
            found |= _completed(in_one_function, folders)
    return {path for path in found if path.suffix != ".py"}


def unnamed_readers(functions: Collection[FunctionType], strings: Iterable[str]) -> list[FunctionType]:
    """Those that read a file which nothing names. A name within one reader does not explain another's reading."""
    readers = list(filter(reads_files, functions))
    others = [function for function in functions if function not in readers]
    return [reader for reader in readers if not data_files([reader, *others], strings)]


def reads_files(function: FunctionType) -> bool:
    """`load` and `open` are everyday names in models, so they count only as in `np.load(...)` and `open(...)`."""
    code = function.__code__
    if any(map(_READERS.fullmatch, names_in(code))):
        return True
    known = globals_of(function)
    ops = instructions(code)
    for i, (before, op) in enumerate(pairwise(ops), 1):
        is_builtin = op.opname == "LOAD_GLOBAL" and op.argval not in known
        is_of_module = before.opname == "LOAD_GLOBAL" and isinstance(known.get(before.argval), ModuleType)
        if (is_builtin or is_of_module) and op.argval in ("open", "load") and not _opens_for_writing(ops, i):
            return True
    return False


def _opens_for_writing(ops: Sequence[dis.Instruction], i: int) -> bool:
    """Whether instruction i loads `open`, for a call that has a writing mode among its own arguments."""
    if ops[i].argval != "open" or ops[i].opcode not in dis.hasname:
        return False
    for op, after in pairwise(ops[i + 1 :]):
        if op.opname.startswith("CALL") and _start_of(op) <= _start_of(ops[i]):
            break
        if op.opname == "LOAD_CONST" and op.argval in _WRITING_MODES and after.argrepr != "[]":
            return True
    return False


def _start_of(op: dis.Instruction) -> tuple[int, int]:
    """The line and column of its expression. A call starts no later than the function that it calls."""
    place = op.positions or dis.Positions()
    return place.lineno or 0, place.col_offset or 0


def _only_writes(function: FunctionType) -> bool:
    ops = instructions(function.__code__)
    return any(_opens_for_writing(ops, i) for i in range(len(ops))) and not reads_files(function)


def _folders(functions: Iterable[FunctionType], names: set[str]) -> set[str]:
    """Where a relative name may start: here, beside the code, or in a folder that is itself named."""
    files = {function.__globals__.get("__file__") for function in functions}
    folders = {str(Path(file).absolute().parent) for file in files if file}
    folders.add(os.getcwd())
    for _ in range(_DEEPEST_FOLDER):
        paths = _joined(folders, names - {"/"})
        folders |= {os.path.normpath(path) for path in paths if os.path.isdir(path)}
    return folders


def _named(names: Collection[str], folders: set[str]) -> set[Path]:
    return {Path(path).resolve() for path in _joined(folders, names) if os.path.isfile(path)}


def _joined(folders: set[str], names: Collection[str]) -> set[str]:
    """The paths that may exist. Listing a folder costs less than asking about each of a model's strings."""
    paths = {name for name in names if os.path.isabs(name)}
    for folder in folders:
        with suppress(OSError):
            entries = {".", "..", *map(str.lower, os.listdir(folder))}
            present = [name for name in names if name.lower().partition("/")[0] in entries]
            paths.update(os.path.join(folder, name) for name in present)
    return paths


def _completed(texts: tuple[str, ...], folders: set[str]) -> set[Path]:
    """The files whose names may be put together from these strings, as `f"week_{n}.txt"` is from two."""
    found: set[Path] = set()
    for before, text in pairwise(("", *texts)):
        if _EXTENSION.search(text) and not _named([text], folders):
            found |= _matching(f"{before}*{text}", folders) or _matching(f"*{text}", folders)
            found |= _matching(text, folders)
    return found


def _matching(template: str, folders: set[str]) -> set[Path]:
    """The files that fit a name with gaps, such as `demand_{}.csv`."""
    found: set[Path] = set()
    if "\0" in template:
        return found
    pattern = _PLACEHOLDER.sub("*", template).removeprefix("/")
    for folder in folders:
        found |= _named(glob.glob(pattern, root_dir=folder), {folder})
    return found
