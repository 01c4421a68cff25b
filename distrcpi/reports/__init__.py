"""One self-contained page, and PNG figures, for a run or a sweep."""

import os
from pathlib import Path
from typing import Any

from distrcpi.reports.page import Page
from distrcpi.reports.run import describe_run
from distrcpi.reports.sweep import describe_sweep
from distrcpi.runs.stored import StoredRun
from distrcpi.sweeps.dataset import MANIFEST, load_results


def report(folder: str | os.PathLike, simulator: Any = None) -> Path:
    """Write `report/index.html` in the folder, and return its path. A policy map may need your own `simulator`."""
    page = Page(Path(folder) / "report")
    if (Path(folder) / MANIFEST).exists():
        describe_sweep(page, load_results(folder))
    else:
        describe_run(page, StoredRun(folder), simulator)
    return page.write()
