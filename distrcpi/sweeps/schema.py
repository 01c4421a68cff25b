"""The columns of a sweep's results: one for each setting and parameter, and then `RESULT_COLUMNS`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

Row = dict[str, Any]
"""One cell, by column."""

RESULT_COLUMNS = {
    "status": pa.string(),
    "unit": pa.string(),
    "higher_is_better": pa.bool_(),
    "score": pa.float64(),
    "score_stderr": pa.float64(),
    "start_score": pa.float64(),
    "measures": pa.map_(pa.string(), pa.float64()),
    "wrong": pa.float64(),
    "regret": pa.float64(),
    "best_iteration": pa.int64(),
    "rollouts": pa.int64(),
    "steps": pa.int64(),
    "curve": pa.list_(pa.float64()),
    "error": pa.string(),
    "cell": pa.string(),
    "slot": pa.string(),
    "worker_host": pa.string(),
    "worker_pid": pa.int64(),
    "time_seconds": pa.float64(),
}
_REQUIRED = {"simulator", "cell", "slot", "status", "curve", "error"}
_SETTING_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string(), type(None): pa.null()}


def setting_fields(schema: pa.Schema) -> list[pa.Field]:
    return [field for field in schema if field.name not in RESULT_COLUMNS]


def schema_for(values: dict[str, list[object]], earlier: Iterable[pa.Schema] = ()) -> pa.Schema:
    """The narrowest schema that holds these values of the settings, and those of earlier files."""
    types: dict[str, set[pa.DataType]] = defaultdict(set)
    for schema in earlier:
        for field in setting_fields(schema):
            types[field.name].add(field.type)
    for name, column in values.items():
        types[name].update(_SETTING_TYPES[type(value)] for value in column)
    settings = {name: _common_type(found) for name, found in types.items()}
    return pa.schema(settings | RESULT_COLUMNS)


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    types = types - {pa.null()}
    if not types:
        return pa.null()
    if len(types) == 1:
        return types.pop()
    if types == {pa.int64(), pa.float64()}:
        return pa.float64()
    return pa.string()


def is_of_a_sweep(schema: pa.Schema) -> bool:
    names = set(schema.names)
    if len(names) < len(schema) or not names >= _REQUIRED:
        return False
    return all(_has_valid_type(field) for field in schema)


def _has_valid_type(field: pa.Field) -> bool:
    if field.name in RESULT_COLUMNS:
        return field.type == RESULT_COLUMNS[field.name]
    return field.type in _SETTING_TYPES.values()


def as_table(rows: list[Row], schema: pa.Schema) -> pa.Table:
    return pa.table([_column(rows, field) for field in schema], schema=schema)


def _column(rows: list[Row], field: pa.Field) -> pa.Array:
    values = [row.get(field.name) for row in rows]
    if field.type == pa.string():
        values = [_as_text(value) for value in values]
    return pa.array(values, field.type)


def _as_text(value: object) -> str | None:
    """As Arrow writes it, so that it matches the rows of earlier files that were cast to text."""
    if value is None or isinstance(value, str):
        return value
    return pa.scalar(value).cast(pa.string()).as_py()


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The same rows in a wider schema."""
    columns = []
    for field in schema:
        if field.name in table.column_names:
            columns.append(table[field.name].cast(field.type))
        else:
            columns.append(pa.nulls(len(table), field.type))
    return pa.table(columns, schema=schema)


def combined(tables: list[pa.Table]) -> pa.Table:
    """One table of all the rows, sorted by their settings."""
    schema = schema_for({}, [table.schema for table in tables])
    alike = [conformed(table, schema) for table in tables]
    table = pa.concat_tables(alike or [schema.empty_table()])
    names = [field.name for field in setting_fields(schema) if not pa.types.is_null(field.type)]
    return table.sort_by([(name, "ascending") for name in (*names, "cell")])
