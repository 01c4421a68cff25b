"""The policies that a sweep keeps: a run folder for each cell, with the files of its best iteration only.

A worker may share no disk with the driver, so it writes the folder for itself and sends the files back.
"""

from pathlib import Path

from distrcpi.runs.folder import RESULT
from distrcpi.runs.iterations import IterationFiles
from distrcpi.storage.files import replacing
from distrcpi.sweeps.grid import Cell, Grid

RunFiles = dict[str, bytes]
"""By their paths in the run folder."""


def files_to_keep(run: Path, iteration: int) -> RunFiles:
    """The result comes last, and marks the folder as whole."""
    paths = {*run.glob("*.*"), *run.glob("iterations/*/*.json"), *IterationFiles(run, iteration).folder.iterdir()}
    in_order = sorted(paths, key=lambda path: path.name == RESULT)
    return {path.relative_to(run).as_posix(): path.read_bytes() for path in in_order}


def write_run(sweep: Path, cell: str, files: RunFiles) -> None:
    for name, content in files.items():
        path = sweep / "runs" / cell / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)


def lacks_policy(sweep: Path, grid: Grid, cell: Cell) -> bool:
    """Whether one should be kept, and is not."""
    is_wanted = grid.keep_policies and cell.columns["measure"] == "training"
    return is_wanted and not (sweep / "runs" / cell.id / RESULT).exists()
