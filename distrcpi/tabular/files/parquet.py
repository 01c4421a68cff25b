"""Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from distrcpi.core.errors import InputError
from distrcpi.tabular.files.header import COLUMNS, require_columns, standard_names


def read_parquet(path: Path) -> pa.Table:
    table = pyarrow.parquet.read_table(path)
    table.validate(full=True)
    names = standard_names(table.column_names)
    require_columns(names)
    table = table.rename_columns(names).select(COLUMNS)
    for name in COLUMNS:
        if table[name].null_count:
            raise InputError(f"the column {name} has empty cells.")
    state_type = _type_of_names(table["state"], table["next_state"])
    types = {
        "state": state_type,
        "action": _type_of_names(table["action"]),
        "next_state": state_type,
        "probability": pa.float64(),
        "reward": pa.float64(),
    }
    return table.cast(pa.schema(types))


def _type_of_names(*columns: pa.ChunkedArray) -> pa.DataType:
    are_integers = all(pa.types.is_integer(column.type) for column in columns)
    return pa.int64() if are_integers else pa.string()
