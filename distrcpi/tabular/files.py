"""Read a table of transitions from CSV, Excel or Parquet."""

import csv
import itertools
import os
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from distrcpi.core.arguments import unknown
from distrcpi.core.errors import InputError
from distrcpi.tabular.mdp import Columns

COLUMNS = ("state", "action", "next_state", "probability", "reward")
_HEADER_WITHIN = 50  # lines
_SHEET_ROWS = 2**20  # as many as Excel has
_FAILED_FORMULA = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)")
_NUMERAL = re.compile(r"\s*[-+−]?[\d.,/]+([eE][-+]?\d+)?\s*%?\s*")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or about one?


def read_table(source: str | os.PathLike) -> tuple[Columns, list[Any], list[Any]]:
    """The transitions by number, and the names of the states and actions in order of appearance."""
    path = Path(source)
    if not path.is_file():
        raise unknown("file", str(path), (str(other) for other in path.parent.glob(f"*{path.suffix}")))
    try:
        table = _READERS.get(path.suffix.lower(), _csv)(path)
        if not len(table):
            raise InputError("it has no transitions")
        both, states = _numbered(pa.chunked_array([*table["state"].chunks, *table["next_state"].chunks]), "state")
        action, actions = _numbered(table["action"], "action")
        return Columns(both[: len(table)], action, both[len(table) :], *_numbers(table)), states, actions
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (InputError, pa.ArrowException, csv.Error, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def _canonical(names: Sequence[str]) -> list[str]:
    known = {column.replace("_", ""): column for column in COLUMNS}
    return [known.get(re.sub(r"[\W_]", "", name).lower(), f"other {i}") for i, name in enumerate(names)]


def _known_columns(names: list[str]) -> int:
    return len(set(names) & set(COLUMNS))


def _require_columns(names: list[str]) -> None:
    for column in COLUMNS:
        if names.count(column) != 1:
            raise InputError(
                f"it needs one column named {column}, among {', '.join(COLUMNS)}, and has {names.count(column)}."
            )


def _parquet(path: Path) -> pa.Table:
    table = pyarrow.parquet.read_table(path)
    table.validate(full=True)
    _require_columns(names := _canonical(table.column_names))
    table = table.rename_columns(names).select(COLUMNS)
    for name, column in zip(COLUMNS, table.columns, strict=True):
        if column.null_count:
            raise InputError(f"the column {name} has empty cells.")
    whole = all(pa.types.is_integer(table[name].type) for name in ("state", "next_state"))
    kinds = [
        pa.int64() if whole else pa.string(),
        pa.string(),
        pa.int64() if whole else pa.string(),
        pa.float64(),
        pa.float64(),
    ]
    kinds[1] = pa.int64() if pa.types.is_integer(table["action"].type) else kinds[1]
    return table.cast(pa.schema(zip(COLUMNS, kinds, strict=True)))


def _csv(path: Path) -> pa.Table:
    """The header is the line, and the separator the character, that give most of the column names."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(itertools.islice(file, _HEADER_WITHIN)) or [""]
    readers = {separator: csv.reader(lines, delimiter=separator) for separator in ",;\t|"}
    readings = [
        (reader.line_num, separator, _canonical(row)) for separator, reader in readers.items() for row in reader
    ]
    header_lines, separator, names = max(readings, key=lambda reading: (_known_columns(reading[2]), -reading[0]))
    _require_columns(names)
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=header_lines, column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;|") else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.binary()) | dict.fromkeys(COLUMNS, pa.string())
        ),
    )
    _require_closed_quotes(table, separator)
    return _without_blank_rows(table)


def _require_closed_quotes(table: pa.Table, separator: str) -> None:
    """A quotation mark that is left open takes the rows below it into its cell, and they would be lost."""
    for column in table.columns:
        for cell in column.filter(pc.match_substring_regex(column, r"[\r\n]")).unique().cast(pa.binary()).to_pylist():
            for line in cell.decode(errors="replace").splitlines()[1:]:
                if _looks_like_a_row(line.split(separator)):
                    raise InputError(
                        f"the row {line!r} lies inside a quoted cell. Close the quotation mark that is open above it."
                    )


def _looks_like_a_row(cells: list[str]) -> bool:
    return len(cells) >= len(COLUMNS) and sum(bool(_NUMERAL.fullmatch(cell)) for cell in cells) >= 2


def _excel(path: Path) -> pa.Table:
    """The table is on the one sheet that has the column names. A formula gives its saved value."""
    with _workbook(path) as book:
        headers = {sheet: _header_of(sheet) for sheet in book.worksheets}
        complete = [sheet.title for sheet in headers if _known_columns(headers[sheet][1]) == len(COLUMNS)]
        if len(complete) > 1:
            raise InputError(f"the sheets {complete[0]!r} and {complete[1]!r} both hold a table. Save one on its own.")
        sheet = max(headers, key=lambda sheet: _known_columns(headers[sheet][1]))
        header_row, names = headers[sheet]
        _require_columns(names)
        places = [names.index(name) for name in COLUMNS]
        below = sheet.iter_rows(min_row=header_row + 1, max_col=max(places) + 1, values_only=True)
        rows = list(itertools.islice(below, _SHEET_ROWS))
    if len(rows) == _SHEET_ROWS:
        raise InputError(f"a sheet may have {_SHEET_ROWS:,} rows. Save a longer table as CSV or Parquet.")
    columns = [pa.array([_text(row[place]) for row in rows], pa.string()) for place in places]
    return _without_blank_rows(pa.table(columns, COLUMNS))


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles that it cannot read
            yield openpyxl.load_workbook(file, read_only=True, data_only=True)
    except InputError:
        raise
    except Exception as error:  # a damaged workbook raises many kinds, and only as its rows are read
        raise InputError(f"it cannot be read as an Excel workbook ({error}). Save it again as .xlsx.") from None


def _header_of(sheet: Any) -> tuple[int, list[str]]:
    """The number and the names of the row that gives most of the column names."""
    sheet.reset_dimensions()  # some programs record too few rows
    rows = sheet.iter_rows(max_row=_HEADER_WITHIN, values_only=True)
    readings = enumerate((_canonical([_text(cell) for cell in row]) for row in rows), start=1)
    return max(readings, key=lambda reading: _known_columns(reading[1]), default=(0, []))


def _text(cell: object) -> str:
    return "" if cell is None else str(cell)


def _other_workbook(path: Path) -> pa.Table:
    raise InputError(f"{path.suffix} workbooks cannot be read. Save it as .xlsx, or as CSV UTF-8.")


_READERS = {".parquet": _parquet, ".xlsx": _excel, ".xlsm": _excel, ".xls": _other_workbook, ".ods": _other_workbook}


def _without_blank_rows(table: pa.Table) -> pa.Table:
    """Of a table of text. A row that is only partly blank is refused."""
    table = pa.table({name: pc.utf8_trim_whitespace(table[name]) for name in COLUMNS})
    empty = np.array([pc.equal(column, "").to_numpy() for column in table.columns], bool)
    if (partial := empty.any(axis=0) & ~empty.all(axis=0)).any():
        row = table.slice(partial.argmax(), 1).to_pylist()[0]
        raise InputError(f"the row {', '.join(row.values())!r} has no {COLUMNS[empty[:, partial][:, 0].argmax()]}.")
    return table.filter(~empty.all(axis=0))


def _numbered(column: pa.ChunkedArray, kind: str) -> tuple[np.ndarray, list[Any]]:
    encoded = column.combine_chunks().dictionary_encode()
    names, spellings = encoded.dictionary.to_pylist(), dict[str, Any]()
    for name in names:  # a second spelling of a state would silently become a terminal state
        if _FAILED_FORMULA.fullmatch(str(name)):
            raise InputError(f"one {kind} is {name}, the error of a formula. Mend that cell.")
        gist = re.sub(r"^0+(?=\d+$)|(?<=\d)\.0+$", "", " ".join(_letters(name).split()).rstrip("."))
        if (other := spellings.setdefault(gist, name)) != name and max(len(gist), gist.isdigit() * 2) > 1:
            raise InputError(
                f"the {kind}s {other!r} and {name!r} differ only in spelling. Write them alike, or rename one."
            )
    return encoded.indices.to_numpy(), names


def _letters(name: Any) -> str:
    uncoloured = re.sub(r"\x1b\[[\d;]*m", "", str(name))
    return "".join(c for c in unicodedata.normalize("NFKC", uncoloured).casefold() if c.isprintable())


def _numbers(table: pa.Table) -> list[np.ndarray]:
    try:
        return [table[name].cast(pa.float64()).to_numpy() for name in COLUMNS[3:]]
    except pa.ArrowInvalid:  # as a spreadsheet shows them
        encoded = [table[name].combine_chunks().dictionary_encode() for name in COLUMNS[3:]]
    texts = [column.dictionary.to_pylist() for column in encoded]
    commas = any("," in text and not _GROUPED.fullmatch(text) for text in itertools.chain(*texts))
    return [
        np.array([_number(name, text, commas) for text in distinct])[column.indices.to_numpy()]
        for name, column, distinct in zip(COLUMNS[3:], encoded, texts, strict=True)
    ]


def _number(column: str, text: str, commas: bool) -> float:
    """A decimal, a fraction or a percentage. `commas` says that the file has decimal commas."""
    if _GROUPED.fullmatch(text) and ("." in text) == commas:
        raise InputError(f"the {column} {text!r} is ambiguous. Write numbers without thousands separators.")
    plain = text.replace("−", "-").replace(",", ".").removesuffix("%").strip()
    try:
        value = float(Fraction(plain)) if "/" in plain else float(plain)
    except (ValueError, ArithmeticError):
        raise InputError(f"the {column} {text!r} is not a number.") from None
    return value / 100 if text.endswith("%") else value
