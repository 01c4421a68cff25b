"""`sweep`: run the cells of a grid that are missing or failed."""

import logging
import os
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from distrcpi.core.errors import InputError
from distrcpi.executors import open_executor
from distrcpi.executors.host import versions
from distrcpi.storage.files import FORMAT, NUMERICS, holding, write_json
from distrcpi.storage.manifests import require_same_numerics
from distrcpi.sweeps.cells import planned_rollouts, run_cell
from distrcpi.sweeps.dataset import (
    MANIFEST,
    Dataset,
    as_table,
    finished_cells,
    has_rows,
    load_results,
    read_sweep_manifest,
    schema_for,
    tidy,
)
from distrcpi.sweeps.grid import Grid
from distrcpi.training.settings import PARTS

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
    known = _resumable_manifest(folder, grid)
    write_json(folder / MANIFEST, _manifest(known["code"], known["models"]))
    edited = _edited(grid, known)
    wanted, done = {cell.slot: (cell.number, cell.id) for cell in grid}, set[str]()

    def verdict(row: dict[str, Any]) -> str:
        if row["slot"] not in wanted:
            return "aside" if any(f"{part} {row.get(part)}" in edited for part in ("simulator", *PARTS)) else "keep"
        if row["status"] != "ok" or row["cell"] in done:
            return "drop"
        if row["cell"] != wanted[row["slot"]][1]:
            return "aside"
        done.add(row["cell"])
        return "keep"

    dataset = Dataset(folder, grid.column_values())
    dataset.sift(verdict)
    models = {name: codes for name, codes in known["models"].items() if name not in edited}
    models |= {name: models.get(name, {}) | codes for name, codes in grid.models.items()}
    write_json(folder / MANIFEST, _manifest(known["code"] | grid.code, models))
    return dataset, array("q", (number for number, cell in wanted.values() if cell not in done))


def _manifest(code: dict[str, str], models: dict[str, dict[str, str]]) -> dict[str, Any]:
    return {"format": FORMAT, "numerics": NUMERICS, "code": code, "models": models, "versions": versions()}


def _resumable_manifest(folder: Path, grid: Grid) -> dict[str, Any]:
    """What the folder knows of the code behind its rows. It is refused if they cannot be checked against the grid."""
    known = _manifest({}, {})
    stored = read_sweep_manifest(folder) if (folder / MANIFEST).exists() else None
    if stored and has_rows(folder):
        require_same_numerics(folder, stored.get("numerics"))
        known |= stored
    for name, obstacle in grid.obstacles.items():
        cause = f"the {name} {obstacle}, so an edit to it could go unseen"
        if name in known["code"]:
            raise InputError(f"{folder} cannot be resumed: {cause}. Change that, or choose a new folder.")
        logging.getLogger("distrcpi").warning("This sweep will be stored, but cannot be resumed: %s.", cause)
    return known


def _edited(grid: Grid, known: dict[str, Any]) -> set[str]:
    """A simulator that has changed under one set of parameters counts as edited under all."""

    def changed(now: dict[str, str], before: dict[str, str]) -> set[str]:
        return {key for key, code in now.items() if before.get(key, code) != code}

    models = {name for name, codes in grid.models.items() if changed(codes, known["models"].get(name, {}))}
    return changed(grid.code, known["code"]) | models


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
    _resumable_manifest(folder, grid)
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
