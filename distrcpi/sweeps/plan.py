"""The dry run: what a sweep would cost."""

from pathlib import Path
from typing import NamedTuple

from distrcpi.core.errors import InputError
from distrcpi.sweeps.cells import planned_rollouts
from distrcpi.sweeps.dataset import finished_cells
from distrcpi.sweeps.grid import Cell, Grid, without_defaults
from distrcpi.sweeps.policies import lacks_policy
from distrcpi.sweeps.resuming import require_resumable


class Plan(NamedTuple):
    """The fields are the keys that `--json` prints."""

    cells: int
    stored: int
    to_run: int
    rollouts: int
    """The most that the cells to run can take."""
    largest_cell: int
    """The most rollouts that one of them can take."""
    self_sizing: int
    """How many of them choose their own budget or iterations, and so are in neither figure."""


def plan_for(grid: Grid, folder: Path) -> Plan:
    """Nothing is run or written."""
    require_resumable(folder, grid)
    finished = finished_cells(folder)
    costs = [_cost(grid, cell) for cell in grid if cell.id not in finished or lacks_policy(folder, grid, cell)]
    known = [cost for cost in costs if cost is not None]
    return Plan(
        cells=len(grid),
        stored=len(grid) - len(costs),
        to_run=len(costs),
        rollouts=int(sum(known)),
        largest_cell=int(max(known, default=0)),
        self_sizing=len(costs) - len(known),
    )


def _cost(grid: Grid, cell: Cell) -> float | None:
    try:
        return planned_rollouts(grid, cell.number)
    except InputError as error:
        raise InputError(f"The cell {without_defaults(cell.columns)} would fail: {error}") from error
