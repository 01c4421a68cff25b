"""Writes that happen whole or not at all, and folders that one driver holds at a time."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from distrcpi.errors import InputError, unknown
from distrcpi.identity import fingerprint

FORMAT = 1
"""The layout of run and sweep folders."""
NUMERICS = 2
"""Raised whenever the same settings would give other numbers."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write under a hidden name, which readers of a dataset skip, and rename when it is all on disk."""
    temporary = path.with_name(f".{path.name}.part")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def plain(value: Any) -> Any:
    """A value as it reads back from JSON."""
    return json.loads(json.dumps(value, default=_simplify))


def _simplify(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.size <= 100 else f"array of shape {value.shape}, {fingerprint(value)[:8]}"
    return getattr(value, "__qualname__", type(value).__qualname__)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=1, default=_simplify).encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error


def read_manifest(path: Path, kind: str) -> dict[str, Any]:
    """The file that marks a folder as a run or a sweep."""
    if not path.is_file():
        near = sorted(
            str(other.parent)
            for other in (*path.parent.glob(f"*/{path.name}"), *path.parent.parent.glob(f"*/{path.name}"))
        )
        raise unknown(f"{kind} folder", str(path.parent), near)
    manifest = read_json(path)
    if manifest.get("format", FORMAT + 1) > FORMAT:
        raise InputError(
            f"{path.parent} has format {manifest.get('format')}; this release reads {FORMAT}. Upgrade distrcpi."
        )
    return manifest


def write_table(path: Path, table: Any) -> None:
    import pyarrow.parquet as pq

    with replacing(path) as file:
        pq.write_table(table, file, compression="zstd", use_dictionary=False, write_page_checksum=True)


@contextmanager
def holding(folder: Path, manifest: str) -> Iterator[None]:
    """Create and lock a folder, which must be empty unless it has the manifest. The lock dies with the process."""
    from filelock import FileLock, Timeout

    if not (folder / manifest).exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} already holds something else. Choose a new or empty folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is working in {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    with lock:
        yield
