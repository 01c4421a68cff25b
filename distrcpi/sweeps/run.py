"""`sweep`: run the cells of a grid that are missing or failed."""

import os
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from distrcpi.core.errors import InputError
from distrcpi.executors import open_executor
from distrcpi.executors.base import TaskResult
from distrcpi.storage.leases import holding
from distrcpi.sweeps.cells import CellResult, run_cell
from distrcpi.sweeps.dataset import MANIFEST, load_results
from distrcpi.sweeps.grid import Cell, Grid
from distrcpi.sweeps.policies import lacks_policy, write_run
from distrcpi.sweeps.resuming import resume
from distrcpi.sweeps.schema import Row, as_table, combined, schema_for
from distrcpi.sweeps.spec import Placement

Progress = Callable[[int, int], None]
"""It is told how many cells have a row, and how many there are."""


class Summary(NamedTuple):
    """Counts of cells. The fields are the keys that `--json` prints."""

    cells: int
    stored: int
    """Before this call."""
    ran: int = 0
    failed: int = 0
    """Of those that ran."""
    error: str | None = None
    """The traceback of the first failure."""

    def after(self, row: Row) -> Summary:
        """With one more cell that ran."""
        summary = self._replace(ran=self.ran + 1)
        if row["status"] == "ok":
            return summary
        return summary._replace(failed=self.failed + 1, error=self.error or row["error"])


def sweep(
    spec: Mapping[str, object] | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    timeout: float | None = None,
) -> pa.Table:
    """Run a grid of settings, and return a row for each cell.

    A cell that fails has `status` "failed" and its traceback in `error`, and the others go on.

    Args:
        spec: A TOML file, or the same as a dictionary: a `simulator`, its parameters under `set`, and `train`'s
            settings. A list is an axis of the grid. It may also hold the arguments below, as their defaults.
            With `keep_policies`, each cell's run is kept in `out`, under `runs/` and its `cell`.
        out: A folder in which rows are stored as they finish. The same call then resumes, and the table has all the
            rows of that folder.
        workers: How many processes run cells. Default: every usable CPU. 1 runs them in this process.
        ray: As for `train`.
        timeout: As for `train`.

    Example:
        >>> table = distrcpi.sweep({"simulator": "race-car", "iterations": 1, "budget": [4, 8]}, workers=1)
        >>> table.select(["budget", "status"]).to_pylist()
        [{'budget': 4.0, 'status': 'ok'}, {'budget': 8.0, 'status': 'ok'}]
    """
    grid = Grid(spec)
    placement = Placement(workers, ray, timeout).with_defaults(grid.placement)
    out = out or grid.out
    if out is None:
        return _run_in_memory(grid, placement)
    run_into(Path(out), grid, placement, lambda done, total: None)
    return load_results(out)


def _run_in_memory(grid: Grid, placement: Placement) -> pa.Table:
    if grid.keep_policies:
        raise InputError("keep_policies needs a folder to keep them in. Give it as out.")
    rows = [_row(cell, result) for cell, result in _run_cells(grid, range(len(grid)), placement)]
    table = as_table(rows, schema_for(grid.column_values()))
    return combined([table])


def run_into(folder: Path, grid: Grid, placement: Placement, progress: Progress) -> Summary:
    with holding(folder, MANIFEST):
        writer, missing = resume(folder, grid)
        for_policy = _only_lacking_policies(folder, grid, missing)
        summary = Summary(cells=len(grid), stored=len(grid) - len(missing) - len(for_policy))
        try:
            for cell, result in _run_cells(grid, array("q", [*missing, *sorted(for_policy)]), placement):
                row = _row(cell, result)
                if not result.error:
                    write_run(folder, cell.id, result.value.run_files)
                if cell.number not in for_policy:
                    writer.add(row)
                summary = summary.after(row)
                progress(summary.stored + summary.ran, summary.cells)
        finally:
            writer.flush()
    return summary


def _only_lacking_policies(folder: Path, grid: Grid, missing: Sequence[int]) -> set[int]:
    """The cells whose rows stand, and which run again because their policies were not kept then."""
    if not grid.keep_policies:
        return set()
    return {cell.number for cell in grid if lacks_policy(folder, grid, cell)}.difference(missing)


def _run_cells(grid: Grid, numbers: Sequence[int], placement: Placement) -> Iterator[tuple[Cell, TaskResult]]:
    """As they finish."""
    if not numbers:
        return
    with open_executor(placement.workers, placement.ray, placement.timeout, eager=True) as executor:
        for position, result in executor.attempts(run_cell, (grid,), numbers):
            yield grid.cell(numbers[position]), result


def _row(cell: Cell, result: TaskResult) -> Row:
    row = cell.columns | {"cell": cell.id, "slot": cell.slot, "time_seconds": result.seconds}
    if result.error:
        return row | {"status": "failed", "error": result.trace}
    ran: CellResult = result.value
    worker = {"worker_host": ran.worker_host, "worker_pid": ran.worker_pid}
    return row | {"status": "ok"} | ran.measurement._asdict() | worker
