"""One self-contained page, and PNG figures, for a run or a sweep."""

import os
from pathlib import Path

from distrcpi.reports.page import Page
from distrcpi.reports.run import describe_run
from distrcpi.reports.sweep import describe_sweep
from distrcpi.runs.stored import StoredRun
from distrcpi.simulators.loading import ModelLike
from distrcpi.sweeps.dataset import MANIFEST, load_results


def report(folder: str | os.PathLike[str], simulator: ModelLike | None = None) -> Path:
    """Write `report/index.html` in the folder, with its figures beside it as PNG files, and return its path.

    Args:
        folder: The one that `train` or `sweep` was given as `out`.
        simulator: Your own simulator, which the map of a run's policy may need.

    Example:
        >>> result = distrcpi.train("race-car", iterations=1, workers=1, out="runs/car")
        >>> distrcpi.report("runs/car").as_posix()
        'runs/car/report/index.html'
    """
    page = Page(Path(folder) / "report")
    if (Path(folder) / MANIFEST).exists():
        describe_sweep(page, load_results(folder))
    else:
        describe_run(page, StoredRun(folder), simulator)
    return page.write()
