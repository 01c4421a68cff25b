"""Writes that happen whole or not at all, and reads that report damage."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from distrcpi.core.errors import InputError
from distrcpi.storage.leases import require_still_held

if TYPE_CHECKING:
    import pyarrow as pa

REDO = "Run the training command again to redo it."
"""The advice on damage to a run folder."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write under a hidden name, which readers of a dataset skip, and rename when it is all on disk."""
    require_still_held(path)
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
