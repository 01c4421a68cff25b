"""A sweep's results: one Parquet dataset, with a row for each cell.

    sweep.json           format, numerics, versions, and the fingerprints of the user's code
    results/*.parquet    the rows, a thousand to a file, all with one schema
    superseded/          rows made by code that has since been edited, and damaged files

A file is only ever replaced whole, so a reader at any moment sees each cell at most once.
"""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from distrcpi.core.errors import InputError
from distrcpi.storage.files import write_table
from distrcpi.storage.manifests import read_manifest

MANIFEST = "sweep.json"
OUTCOMES = {
    **dict.fromkeys(("status", "unit"), pa.string()),
    "higher_is_better": pa.bool_(),
    **dict.fromkeys(("score", "score_stderr", "start_score", "wrong", "regret"), pa.float64()),
    **dict.fromkeys(("best_iteration", "rollouts", "steps"), pa.int64()),
    "curve": pa.list_(pa.float64()),
    **dict.fromkeys(("error", "cell", "slot", "worker_host"), pa.string()),
    "worker_pid": pa.int64(),
    "time_seconds": pa.float64(),
}
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string(), type(None): pa.null()}
"""Of the columns that hold settings."""
_DAMAGE = (pa.ArrowException, OSError, UnicodeError)
_ROWS_A_FILE = 1000
_log = logging.getLogger("distrcpi")


def read_sweep_manifest(folder: Path) -> dict[str, Any]:
    return read_manifest(folder / MANIFEST, "sweep", {"code": {"*": str}, "models?": {"*": {"*": str}}})


def load_results(folder: str | os.PathLike) -> pa.Table:
    """A sweep's finished and failed cells, a row each, sorted by their settings. It may still be running."""
    read_sweep_manifest(Path(folder))
    tables = []
    for path in _parts(Path(folder)):
        try:
            tables.append(_read(path))
        except _DAMAGE as error:
            raise InputError(f"{path} is damaged ({error}). Run the sweep again to redo its cells.") from error
    return tidy(tables)


def tidy(tables: list[pa.Table]) -> pa.Table:
    schema = schema_for({}, [table.schema for table in tables])
    table = pa.concat_tables([_conformed(table, schema) for table in tables] or [schema.empty_table()])
    keys = [f.name for f in schema if f.name not in OUTCOMES and not pa.types.is_null(f.type)]
    return table.sort_by([(name, "ascending") for name in (*keys, "cell")])


def schema_for(values: dict[str, list[Any]], earlier: list[pa.Schema]) -> pa.Schema:
    """The narrowest schema that holds these settings and those of earlier files."""
    kinds: dict[str, set[pa.DataType]] = {}
    for field in (field for schema in earlier for field in schema if field.name not in OUTCOMES):
        kinds.setdefault(field.name, set()).add(field.type)
    for name, column in values.items():
        kinds.setdefault(name, set()).update(_TYPES[type(value)] for value in column)
    return pa.schema({name: _widest(found - {pa.null()}) for name, found in kinds.items()} | OUTCOMES)


def _widest(kinds: set[pa.DataType]) -> pa.DataType:
    if len(kinds) < 2:
        return kinds.pop() if kinds else pa.null()
    return pa.float64() if kinds == {pa.int64(), pa.float64()} else pa.string()


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [
        table[f.name].cast(f.type) if f.name in table.column_names else pa.nulls(len(table), f.type) for f in schema
    ]
    return pa.table(columns, schema=schema)


def as_table(rows: list[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    def column(field: pa.Field) -> pa.Array:
        values = [row.get(field.name) for row in rows]
        if field.type == pa.string():
            values = [v if v is None or isinstance(v, str) else pa.scalar(v).cast(pa.string()).as_py() for v in values]
        return pa.array(values, field.type)

    return pa.table([column(field) for field in schema], schema=schema)


def _parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("results/part-*.parquet"))


def _read(path: Path) -> pa.Table:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read(use_threads=False)
    if not _has_our_columns(table.schema):
        raise pa.ArrowInvalid("its columns are not those of a sweep")
    return table


def _has_our_columns(schema: pa.Schema) -> bool:
    types = dict(zip(schema.names, schema.types, strict=True))
    if len(types) < len(schema) or not {"simulator", "cell", "slot", "status", "curve", "error"} <= types.keys():
        return False
    return all(kind == OUTCOMES[name] if name in OUTCOMES else kind in _TYPES.values() for name, kind in types.items())


def has_rows(folder: Path) -> bool:
    return bool(_parts(folder))


def finished_cells(folder: Path) -> set[str]:
    """The ids of the cells that succeeded. It changes nothing, and skips damaged files."""
    done: set[str] = set()
    for path in _parts(folder):
        try:
            table = _read(path)
        except _DAMAGE:
            continue
        done.update(
            table["cell"].filter(pa.array([s == "ok" for s in table["status"].to_pylist()], pa.bool_())).to_pylist()
        )
    return done


class Dataset:
    """The writer. The caller holds the folder's lock."""

    def __init__(self, folder: Path, values: dict[str, list[Any]]) -> None:
        self._folder, self._rows = folder, list[dict[str, Any]]()
        self._saved, self._saved_at, self._unsaved_work = 0, time.monotonic(), 0.0
        (folder / "results").mkdir(exist_ok=True)
        self.schema = schema_for(values, [schema for path in _parts(folder) if (schema := self._schema_of(path))])
        self._number = max((int(path.stem[5:]) for path in _parts(folder) if path.stem[5:].isdigit()), default=-1) + 1

    def _schema_of(self, path: Path) -> pa.Schema | None:
        try:
            return _read(path).schema
        except _DAMAGE:
            _log.warning("%s is damaged. Its cells will be run again.", path)
            path.replace(self._aside(path))
            return None

    def _aside(self, path: Path) -> Path:
        (self._folder / "superseded").mkdir(exist_ok=True)
        return self._folder / "superseded" / f"{time.time_ns()}-{path.name}.old"

    def sift(self, verdict: Callable[[dict[str, Any]], str]) -> None:
        """Bring every file to the schema, and "keep", "drop" or set "aside" each row."""
        for path in _parts(self._folder):
            table = _read(path)
            verdicts = [verdict(row) for row in table.drop_columns(["curve", "error"]).to_pylist()]
            if "aside" in verdicts:
                write_table(self._aside(path), table.filter([v == "aside" for v in verdicts]))
                _log.warning(
                    "The code behind %d rows has changed. They are now in superseded/.", verdicts.count("aside")
                )
            if "keep" not in verdicts:
                path.unlink()
            elif set(verdicts) != {"keep"} or table.schema != self.schema:
                write_table(path, _conformed(table.filter([v == "keep" for v in verdicts]), self.schema))

    def add(self, row: dict[str, Any]) -> None:
        """Rows are saved as soon as a second of work, or of waiting, would otherwise be at risk."""
        self._rows.append(row)
        self._unsaved_work += row["time_seconds"] or 1
        if self._unsaved_work >= 1 or time.monotonic() - self._saved_at >= 1 or len(self._rows) >= _ROWS_A_FILE:
            self.flush()

    def flush(self) -> None:
        if len(self._rows) > self._saved:
            write_table(self._folder / "results" / f"part-{self._number:06}.parquet", as_table(self._rows, self.schema))
        if len(self._rows) >= _ROWS_A_FILE:
            self._rows, self._number = [], self._number + 1
        self._saved, self._saved_at, self._unsaved_work = len(self._rows), time.monotonic(), 0.0
