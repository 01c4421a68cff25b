"""Excel workbooks."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from distrcpi.core.errors import InputError
from distrcpi.tabular.files.cells import without_blank_rows
from distrcpi.tabular.files.header import COLUMNS, HEADER_WITHIN, Header, require_columns, standard_names

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet

_SHEET_ROWS = 2**20  # as many as Excel has


def read_excel(path: Path) -> pa.Table:
    """The table is on the one sheet that has the column names. A formula gives its saved value."""
    with _workbook(path) as book:
        sheet, header = _find_table(book)
        require_columns(header.names)
        positions = [header.names.index(name) for name in COLUMNS]
        below = sheet.iter_rows(min_row=header.line + 1, max_col=max(positions) + 1, values_only=True)
        rows = list(itertools.islice(below, _SHEET_ROWS))
    if len(rows) == _SHEET_ROWS:
        raise InputError(f"a sheet may have {_SHEET_ROWS:,} rows. Save a longer table as CSV or Parquet.")
    columns = [_column(rows, position) for position in positions]
    return without_blank_rows(pa.table(columns, COLUMNS))


def refuse_workbook(path: Path) -> pa.Table:
    raise InputError(f"{path.suffix} workbooks cannot be read. Save it as .xlsx, or as CSV UTF-8.")


@contextmanager
def _workbook(path: Path) -> Iterator[Workbook]:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles that it cannot read
            yield openpyxl.load_workbook(file, read_only=True, data_only=True)
    except InputError:
        raise
    except Exception as error:  # a damaged workbook raises many kinds, and only as its rows are read
        raise InputError(f"it cannot be read as an Excel workbook ({error}). Save it again as .xlsx.") from None


def _find_table(book: Workbook) -> tuple[Worksheet, Header]:
    headers = {sheet: _header_of(sheet) for sheet in book.worksheets}
    complete = [sheet.title for sheet, header in headers.items() if header.n_known == len(COLUMNS)]
    if len(complete) > 1:
        raise InputError(f"the sheets {complete[0]!r} and {complete[1]!r} both hold a table. Save one on its own.")
    best = max(headers, key=lambda sheet: headers[sheet].n_known)
    return best, headers[best]


def _header_of(sheet: Worksheet) -> Header:
    """The row that gives most of the column names."""
    sheet.reset_dimensions()  # some programs record too few rows
    rows = sheet.iter_rows(max_row=HEADER_WITHIN, values_only=True)
    candidates = [Header(line, standard_names(map(_text, row))) for line, row in enumerate(rows, start=1)]
    return max(candidates, key=lambda header: header.n_known, default=Header(0, []))


def _column(rows: list[tuple[object, ...]], position: int) -> pa.Array:
    return pa.array([_text(row[position]) for row in rows], pa.string())


def _text(cell: object) -> str:
    return "" if cell is None else str(cell)
