"""Write a run folder, or take up the run that it holds."""

import logging
from pathlib import Path
from typing import Any

from distrcpi.core.errors import InputError
from distrcpi.runs.iterations import IterationFiles, Products, last_recorded
from distrcpi.runs.manifest import MANIFEST, read_run_manifest, require_same_run, warn_if_unresumable
from distrcpi.runs.rows import HistoryRow, history_table
from distrcpi.storage.files import REDO, reading, write_table
from distrcpi.storage.json_files import read_json, write_json

RESULT = "result.json"
_HISTORY = "history.parquet"
_log = logging.getLogger("distrcpi")


class RunFolder:
    """The caller holds the folder's lock."""

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path = path
        stored = read_run_manifest(path) if (path / MANIFEST).exists() else None
        if stored and ((path / RESULT).exists() or last_recorded(path) > 0):
            require_same_run(path, stored, manifest)
        else:  # new, or left by an attempt that failed before it learned anything
            warn_if_unresumable(manifest)
            IterationFiles(path, 0).remove_record()
            write_json(path / MANIFEST, manifest)
        self.rows = _sound_rows(path)

    def add(self, row: HistoryRow, products: Products | None) -> None:
        files = IterationFiles(self.path, row.iteration)
        names = files.write_products(products) if products else []
        (self.path / RESULT).unlink(missing_ok=True)
        files.write_record(row, names)
        self.rows.append(row)
        write_table(self.path / _HISTORY, history_table(self.rows))

    def finish(self, summary: dict[str, Any]) -> None:
        if summary["iterations"] == len(self.rows) - 1:  # else the folder holds a longer run, which stays
            write_table(self.path / _HISTORY, history_table(self.rows))
            write_json(self.path / RESULT, summary)


def read_rows(run: Path) -> list[HistoryRow]:
    """Every iteration that has finished. One that has gone missing is refused, since it may have been the best."""
    return [IterationFiles(run, number).row() for number in range(_iterations_finished(run))]


def _iterations_finished(run: Path) -> int:
    """Counting the start. The summary and the history also tell of a last one whose folder has been removed."""
    count = last_recorded(run) + 1
    if (run / RESULT).exists():
        with reading(run / RESULT, REDO):
            return max(count, int(read_json(run / RESULT)["iterations"]) + 1)
    if (run / _HISTORY).exists():
        import pyarrow.parquet as pq

        with reading(run / _HISTORY, REDO):
            return max(count, pq.read_metadata(run / _HISTORY).num_rows)
    return count


def _sound_rows(run: Path) -> list[HistoryRow]:
    """The finished iterations, up to the first that is missing or damaged."""
    rows = []
    for number in range(last_recorded(run) + 1):
        try:
            rows.append(IterationFiles(run, number).verified_row())
        except InputError as error:
            _log.warning("%s Redoing the run from iteration %d.", str(error).removesuffix(f" {REDO}"), number)
            break
    return rows
