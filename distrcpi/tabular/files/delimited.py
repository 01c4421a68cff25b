"""CSV files, with any of the usual separators."""

import csv
import itertools
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from distrcpi.core.errors import InputError
from distrcpi.tabular.files.cells import without_blank_rows
from distrcpi.tabular.files.header import COLUMNS, HEADER_WITHIN, Header, require_columns, standard_names

_SEPARATORS = ",;\t|"
_NUMERAL = re.compile(r"\s*[-+−]?[\d.,/]+([eE][-+]?\d+)?\s*%?\s*")


def read_csv(path: Path) -> pa.Table:
    """The header is the line, and the separator the character, that give most of the column names."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(itertools.islice(file, HEADER_WITHIN)) or [""]
    headers = {separator: _header_among(lines, separator) for separator in _SEPARATORS}
    separator = max(headers, key=lambda separator: _rank(headers[separator]))
    require_columns(headers[separator].names)
    table = _read_below(headers[separator], path, separator)
    _require_closed_quotes(table, separator)
    return without_blank_rows(table)


def _header_among(lines: list[str], separator: str) -> Header:
    reader = csv.reader(lines, delimiter=separator)
    candidates = [Header(reader.line_num, standard_names(row)) for row in reader]
    return max(candidates, key=_rank)


def _rank(header: Header) -> tuple[int, int]:
    """Of two that name equally many columns, the earlier ranks higher."""
    return header.n_known, -header.line


def _read_below(header: Header, path: Path, separator: str) -> pa.Table:
    """The five columns as text, and any others as bytes."""
    types = dict.fromkeys(header.names, pa.binary()) | dict.fromkeys(COLUMNS, pa.string())
    return pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=header.line, column_names=header.names, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=_skip_if_blank),
        pyarrow.csv.ConvertOptions(column_types=types),
    )


def _skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
    return "error" if row.text.strip(" " + _SEPARATORS) else "skip"


def _require_closed_quotes(table: pa.Table, separator: str) -> None:
    """A quotation mark that is left open takes the rows below it into its cell, and they would be lost."""
    for column in table.columns:
        for cell in _cells_of_several_lines(column):
            for line in cell.splitlines()[1:]:
                if _looks_like_a_row(line.split(separator)):
                    raise InputError(
                        f"the row {line!r} lies inside a quoted cell. Close the quotation mark that is open above it."
                    )


def _cells_of_several_lines(column: pa.ChunkedArray) -> list[str]:
    cells = column.filter(pc.match_substring_regex(column, r"[\r\n]")).unique()
    return [cell.decode(errors="replace") for cell in cells.cast(pa.binary()).to_pylist()]


def _looks_like_a_row(cells: list[str]) -> bool:
    if len(cells) < len(COLUMNS):
        return False
    numerals = [cell for cell in cells if _NUMERAL.fullmatch(cell)]
    return len(numerals) >= 2
