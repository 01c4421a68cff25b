"""Writes that happen whole or not at all, and folders that one driver holds at a time."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.usercode.identity import data_digest

if TYPE_CHECKING:
    import pyarrow as pa
    from filelock import SoftFileLease

FORMAT = 1
"""The layout of run and sweep folders."""
NUMERICS = 3
"""Raised whenever the same settings would give other numbers."""
REDO = "Run the training command again to redo it."
"""The advice on damage to a run folder."""
LEASE = 10.0
"""The seconds of silence after which the driver that holds a folder counts as dead."""
_LONGEST_LISTED = 100  # numbers in an array that JSON shows in full

_leases: dict[Path, SoftFileLease] = {}


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write under a hidden name, which readers of a dataset skip, and rename when it is all on disk."""
    _require_still_held(path)
    temporary = path.with_name(f".{path.name}.part")
    temporary.unlink(missing_ok=True)  # a link of that name would be written through
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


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


@contextmanager
def reading(path: Path, advice: str = "") -> Iterator[None]:
    """Whatever goes wrong in decoding a stored file is reported as damage to it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error}). {advice}".strip()) from error


def write_table(path: Path, table: pa.Table) -> None:
    import pyarrow.parquet as pq

    with replacing(path) as file:
        pq.write_table(table, file, compression="zstd", use_dictionary=False, write_page_checksum=True)


@contextmanager
def holding(folder: Path, manifest: str) -> Iterator[None]:
    """Create and lock a folder, which must be empty unless it has the manifest.

    The lock is a lease, since shared file systems often lack `flock`. That of a killed driver is taken over at once on
    its own host, and from another when it has run out.
    """
    from filelock import SoftFileLease, Timeout

    _require_ours_or_empty(folder, manifest)
    lease = SoftFileLease(folder / ".lease", lease_duration=LEASE, heartbeat_interval=LEASE / 10)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = lease.acquire(timeout=1.2 * LEASE)
    except Timeout:
        raise InputError(f"Another process is working in {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    with held:
        _leases[folder] = lease
        try:
            yield
        finally:
            del _leases[folder]


def _require_ours_or_empty(folder: Path, manifest: str) -> None:
    if (folder / manifest).exists():
        return
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise InputError(f"{folder} already holds something else. Choose a new or empty folder.")


def _require_still_held(path: Path) -> None:
    """A driver that was suspended for longer than its lease must not write beside its successor."""
    for folder in _leases.keys() & path.parents:
        lease = _leases[folder]
        owner = lease.owner
        has_another_owner = owner and owner.token != lease.token
        if has_another_owner or not os.path.exists(lease.lock_file):
            raise InputError(f"Another process took over {folder} while this one was paused, so this one stops.")
