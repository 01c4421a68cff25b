"""Machine code on disk. Whatever is wrong with a file or its folder costs a compilation, and nothing else.

numba's own cache fails where no folder is writable, loads damaged files, and gives the code of two CPU types one name.
Here a file is named by all that its code depends on, and starts with a checksum.
"""

import functools
import hashlib
import os
import pickle
import secrets
import sys
from contextlib import suppress
from pathlib import Path

import llvmlite
import numba
import numpy as np
from numba import types
from numba.core import serialize
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult
from numba.core.typing import Signature
from numba.misc.appdirs import user_cache_dir

_PACKAGE = Path(__file__).parent.parent
_CHECKSUM_BYTES = 32

type _Overload = Signature | tuple[types.Type, ...]
"""numba names one compiled form of a function by its signature, or by the types of its arguments."""


class DiskCache(NullCache):
    """The cache of one jitted function. `label` must change whenever the function's code could."""

    def __init__(self, label: str) -> None:
        self._label = label

    def load_overload(self, overload: _Overload, context: BaseContext) -> CompileResult | None:
        context.refresh()
        payload = _read(self._path(overload, context.codegen()))
        if payload is None:
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, overload: _Overload, result: CompileResult) -> None:
        if result.library.has_dynamic_globals:  # it holds an address, such as that of a large global array
            return
        path = self._path(overload, result.codegen)
        payload = serialize.dumps(result._reduce())
        with suppress(OSError):
            _write(path, payload)

    def _path(self, overload: _Overload, codegen: Codegen) -> Path:
        arguments = getattr(overload, "args", overload)
        named_tuple_fields = [getattr(kind, "fields", None) for kind in arguments]
        cpu = codegen.magic_tuple()
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        options = numba.config.OPT, numba.config.BOUNDSCHECK, numba.config.LOOP_VECTORIZE
        description = repr((self._label, overload, named_tuple_fields, cpu, versions, options))
        name = hashlib.sha256(description.encode()).hexdigest()[:32]
        folder = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("numba", appauthor=False)
        return Path(folder, "distrcpi", f"{name}.code")


def _read(path: Path) -> bytes | None:
    """What `_write` stored, or None if the file is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum = content[:_CHECKSUM_BYTES]
    payload = content[_CHECKSUM_BYTES:]
    return payload if checksum == _checksum(path, payload) else None


def _write(path: Path, payload: bytes) -> None:
    temporary = path.with_suffix(f".{secrets.token_hex(8)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        temporary.write_bytes(_checksum(path, payload) + payload)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


@functools.cache
def source_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def compiler_digest() -> str:
    """Covers what a view's own digest cannot see into: the intrinsics, the guards, and `Rng`, made by an intrinsic."""
    files = sorted([*_PACKAGE.glob("compiler/**/*.py"), *_PACKAGE.glob("core/*.py")])
    digests = "".join(map(source_digest, files))
    return hashlib.sha256(digests.encode()).hexdigest()[:16]
