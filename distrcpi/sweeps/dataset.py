"""Reading a sweep's folder. Its results are one Parquet dataset, with a row for each cell.

    sweep.json           format, numerics, versions, and the fingerprints of the user's code
    results/*.parquet    the rows, a thousand to a file, all with one schema
    runs/CELL/           with keep_policies, each cell's run folder
    superseded/          rows made by code that has since been edited, and damaged files

A file is only ever replaced whole, so a reader at any moment sees each cell at most once.
"""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from distrcpi.core.errors import InputError
from distrcpi.storage.manifests import read_manifest
from distrcpi.sweeps.schema import combined, is_of_a_sweep

MANIFEST = "sweep.json"
DAMAGE = (pa.ArrowException, OSError, UnicodeError)
"""What reading a damaged file of results raises."""


def load_results(folder: str | os.PathLike[str]) -> pa.Table:
    """A sweep's finished and failed cells, a row each, sorted by their settings. It may still be running.

    Args:
        folder: The one that `sweep` was given as `out`.

    Example:
        >>> grid = {"simulator": "race-car", "iterations": 1, "seed": [0, 1]}
        >>> table = distrcpi.sweep(grid, "runs/seeds", workers=1)
        >>> distrcpi.load_results("runs/seeds").select(["seed", "status"]).to_pylist()
        [{'seed': 0, 'status': 'ok'}, {'seed': 1, 'status': 'ok'}]
    """
    read_sweep_manifest(Path(folder))
    tables = []
    for path in result_files(Path(folder)):
        try:
            tables.append(read_file(path))
        except DAMAGE as error:
            raise InputError(f"{path} is damaged ({error}). Run the sweep again to redo its cells.") from error
    return combined(tables)


def read_sweep_manifest(folder: Path) -> dict[str, Any]:
    return read_manifest(folder / MANIFEST, "sweep", {"code": {"*": str}, "models?": {"*": {"*": str}}})


def result_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("results/part-*.parquet"))


def read_file(path: Path) -> pa.Table:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read(use_threads=False)
    if not is_of_a_sweep(table.schema):
        raise pa.ArrowInvalid("its columns are not those of a sweep")
    return table


def finished_cells(folder: Path) -> set[str]:
    """The ids of the cells that succeeded. It changes nothing, and skips damaged files."""
    finished: set[str] = set()
    for path in result_files(folder):
        try:
            table = read_file(path)
        except DAMAGE:
            continue
        for cell, status in zip(table["cell"].to_pylist(), table["status"].to_pylist(), strict=True):
            if status == "ok":
                finished.add(cell)
    return finished
