"""Machine code on disk. Whatever is wrong with a file or its folder costs a compilation, and nothing else.

numba's own cache fails where no folder is writable, loads damaged files, and gives the code of two CPU types one name.
Here a file is named by all that its code depends on, and starts with a checksum.
"""

import hashlib
import os
import pickle
import secrets
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

_CHECKSUM_BYTES = 32


class DiskCache(NullCache):
    """The cache of one jitted function. `key` must change whenever the function's code could."""

    def __init__(self, key: str) -> None:
        self._key = key

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        path = self._path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, payload):
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        if result.library.has_dynamic_globals:  # it holds an address, such as that of a large global array
            return
        path, payload = self._path(signature, result.codegen), serialize.dumps(result._reduce())
        temporary = path.with_suffix(f".{secrets.token_hex(8)}")
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                temporary.write_bytes(_checksum(path, payload) + payload)
                temporary.replace(path)
            finally:
                temporary.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        options = numba.config.OPT, numba.config.BOUNDSCHECK, numba.config.LOOP_VECTORIZE
        fields = [getattr(kind, "fields", None) for kind in getattr(signature, "args", signature)]  # of named tuples
        name = hashlib.sha256(repr((self._key, signature, fields, codegen.magic_tuple(), versions, options)).encode())
        folder = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("numba", appauthor=False)
        return Path(folder, "distrcpi", f"{name.hexdigest()[:32]}.code")


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()
