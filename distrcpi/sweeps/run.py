"""`sweep`: run the cells of a grid that are missing or failed."""

import os
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from distrcpi.errors import InputError
from distrcpi.executors import open_executor
from distrcpi.executors.host import versions
from distrcpi.storage.files import FORMAT, holding, read_manifest, write_json
from distrcpi.sweeps.cells import planned_rollouts, run_cell
from distrcpi.sweeps.dataset import MANIFEST, Dataset, as_table, finished_cells, load_results, schema_for, tidy
from distrcpi.sweeps.grid import PARTS, Grid

Progress = Callable[[int, int], Any]


def sweep(
    spec: Mapping[str, Any] | str | os.PathLike,
    out: str | os.PathLike | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    timeout: float | None = None,
) -> pa.Table:
    """Run a grid, given as a TOML file or the same as a dictionary, and return a row for each cell.

    With `out`, rows are stored as they finish, and the same call resumes. A cell that fails has
    `status` "failed" and its traceback in `error`, and the others go on.
    """
    grid = Grid(spec)
    where = placement(grid, workers=workers, ray=ray, timeout=timeout)
    if (out := out or grid.where.get("out")) is None:
        rows = list(_rows(grid, range(len(grid)), where))
        return tidy([as_table(rows, schema_for(grid.column_values(), []))])
    run_into(Path(out), grid, where, lambda done, total: None)
    return load_results(out)


def placement(grid: Grid, **given: Any) -> dict[str, Any]:
    return {key: grid.where.get(key) if value is None else value for key, value in given.items()}


def run_into(folder: Path, grid: Grid, where: dict[str, Any], progress: Progress) -> dict[str, Any]:
    """Returns the counts of cells, and the first failure's traceback."""
    with holding(folder, MANIFEST):
        dataset, missing = _reconcile(folder, grid)
        summary: dict[str, Any] = {"cells": len(grid), "stored": len(grid) - len(missing), "ran": 0, "failed": 0}
        try:
            for row in _rows(grid, missing, where):
                dataset.add(row)
                summary["ran"] += 1
                if row["status"] == "failed":
                    summary["failed"] += 1
                    summary.setdefault("error", row["error"])
                progress(summary["stored"] + summary["ran"], len(grid))
        finally:
            dataset.flush()
    return summary


def _reconcile(folder: Path, grid: Grid) -> tuple[Dataset, Sequence[int]]:
    """Set aside the rows of edited code, forget failures that are to be tried again, and list what is missing."""
    manifest = {"format": FORMAT, "code": grid.code, "versions": versions()}
    if not (folder / MANIFEST).exists():
        write_json(folder / MANIFEST, manifest)
    known = read_manifest(folder / MANIFEST, "sweep")["code"]
    edited = {name for name, code in grid.code.items() if known.get(name, code) != code}
    wanted, done = {cell.slot: (cell.number, cell.id) for cell in grid}, set[str]()

    def verdict(row: dict[str, Any]) -> str:
        if row["slot"] not in wanted:
            return "aside" if any(f"{part} {row[part]}" in edited for part in ("simulator", *PARTS)) else "keep"
        if row["status"] != "ok" or row["cell"] in done:
            return "drop"
        if row["cell"] != wanted[row["slot"]][1]:
            return "aside"
        done.add(row["cell"])
        return "keep"

    dataset = Dataset(folder, grid.column_values())
    dataset.sift(verdict)
    write_json(folder / MANIFEST, manifest | {"code": known | grid.code})
    return dataset, array("q", (number for number, cell in wanted.values() if cell not in done))


def _rows(grid: Grid, numbers: Sequence[int], where: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not numbers:
        return
    with open_executor(**where, eager=True) as executor:
        for position, outcome in executor.attempts(run_cell, (grid,), numbers):
            cell = grid.cell(numbers[position])
            result = {"status": "failed", "error": outcome.trace} if outcome.error else outcome.value | {"status": "ok"}
            yield cell.columns | result | {"cell": cell.id, "slot": cell.slot, "time_seconds": outcome.seconds}


def dry_run(grid: Grid, folder: Path) -> dict[str, Any]:
    """The cells to run and their cost in rollouts. Nothing is run or written."""
    done = finished_cells(folder)
    costs = [_cost(grid, cell.number) for cell in grid if cell.id not in done]
    known = [cost for cost in costs if cost is not None]
    return {
        "cells": len(grid),
        "stored": len(grid) - len(costs),
        "to_run": len(costs),
        "rollouts": int(sum(known)),
        "largest_cell": int(max(known, default=0)),
        "self_sizing": len(costs) - len(known),
    }


def _cost(grid: Grid, number: int) -> float | None:
    try:
        return planned_rollouts(grid, number)
    except InputError as error:
        settings = {name: value for name, value in grid.cell(number).columns.items() if value is not None}
        raise InputError(f"The cell {settings} would fail: {error}") from error
