"""Writing a sweep's results, in the layout that `dataset.py` describes."""

import logging
import time
from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path

import pyarrow as pa

from distrcpi.storage.files import write_table
from distrcpi.sweeps.dataset import DAMAGE, read_file, result_files
from distrcpi.sweeps.schema import Row, as_table, conformed, schema_for

_ROWS_A_FILE = 1000
_SECONDS_AT_RISK = 1.0
_log = logging.getLogger("distrcpi")


class Treatment(Enum):
    """Of a stored row."""

    KEEP = auto()
    DROP = auto()
    SUPERSEDE = auto()


class ResultWriter:
    """The caller holds the folder's lock."""

    def __init__(self, folder: Path, column_values: dict[str, list[object]]) -> None:
        self._folder = folder
        (folder / "results").mkdir(exist_ok=True)
        self._schema = schema_for(column_values, self._stored_schemas())
        self._file_number = _last_file_number(folder) + 1
        self._rows: list[Row] = []
        """Those of the current file, which is written again whenever it has grown."""
        self._mark_saved()

    def revise(self, treatment_of: Callable[[Row], Treatment]) -> None:
        """Treat each stored row as it says, and bring every file to the schema."""
        for path in result_files(self._folder):
            table = read_file(path)
            rows = table.drop_columns(["curve", "error"]).to_pylist()
            treatments = [treatment_of(row) for row in rows]
            self._supersede(path, table, [treatment is Treatment.SUPERSEDE for treatment in treatments])
            self._keep_only(path, table, [treatment is Treatment.KEEP for treatment in treatments])

    def add(self, row: Row) -> None:
        """Rows are saved as soon as a second of work, or of waiting, would otherwise be at risk."""
        self._rows.append(row)
        self._unsaved_work += row["time_seconds"] or _SECONDS_AT_RISK  # a failed cell has no time
        at_risk = max(self._unsaved_work, time.monotonic() - self._saved_at)
        if at_risk >= _SECONDS_AT_RISK or len(self._rows) >= _ROWS_A_FILE:
            self.flush()

    def flush(self) -> None:
        if len(self._rows) > self._saved_rows:
            path = self._folder / "results" / f"part-{self._file_number:06}.parquet"
            write_table(path, as_table(self._rows, self._schema))
        if len(self._rows) >= _ROWS_A_FILE:
            self._rows = []
            self._file_number += 1
        self._mark_saved()

    def _mark_saved(self) -> None:
        self._saved_rows = len(self._rows)
        self._saved_at = time.monotonic()
        self._unsaved_work = 0.0

    def _stored_schemas(self) -> list[pa.Schema]:
        """A damaged file has none, and moves to superseded/."""
        schemas = []
        for path in result_files(self._folder):
            try:
                schemas.append(read_file(path).schema)
            except DAMAGE:
                _log.warning("%s is damaged. Its cells will be run again.", path)
                path.replace(self._superseded_path(path))
        return schemas

    def _supersede(self, path: Path, table: pa.Table, chosen: list[bool]) -> None:
        if any(chosen):
            write_table(self._superseded_path(path), table.filter(chosen))
            _log.warning("The code behind %d rows has changed. They are now in superseded/.", chosen.count(True))

    def _keep_only(self, path: Path, table: pa.Table, chosen: list[bool]) -> None:
        if not any(chosen):
            path.unlink()
        elif not all(chosen) or table.schema != self._schema:
            write_table(path, conformed(table.filter(chosen), self._schema))

    def _superseded_path(self, path: Path) -> Path:
        superseded = self._folder / "superseded"
        superseded.mkdir(exist_ok=True)
        return superseded / f"{time.time_ns()}-{path.name}.old"


def _last_file_number(folder: Path) -> int:
    """-1 if there is no file."""
    endings = [path.stem.removeprefix("part-") for path in result_files(folder)]
    return max((int(ending) for ending in endings if ending.isdigit()), default=-1)
