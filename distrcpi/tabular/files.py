"""Read a table of transitions from CSV or Parquet."""

import csv
import itertools
import os
import re
import unicodedata
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from distrcpi.errors import InputError, unknown
from distrcpi.tabular.mdp import Columns

COLUMNS = ("state", "action", "next_state", "probability", "reward")
_HEADER_WITHIN = 50  # lines
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or about one?


def read_table(source: str | os.PathLike) -> tuple[Columns, list[Any], list[Any]]:
    """The transitions by number, and the names of the states and actions in order of appearance."""
    path = Path(source)
    if not path.is_file():
        raise unknown("file", str(path), (str(other) for other in path.parent.glob(f"*{path.suffix}")))
    try:
        table = _parquet(path) if path.suffix.lower() == ".parquet" else _csv(path)
        if not len(table):
            raise InputError("it has no transitions")
        both, states = _numbered(pa.chunked_array([*table["state"].chunks, *table["next_state"].chunks]), "state")
        action, actions = _numbered(table["action"], "action")
        return Columns(both[: len(table)], action, both[len(table) :], *_numbers(table)), states, actions
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (InputError, pa.ArrowException, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _canonical(names: list[str]) -> list[str]:
    known = {column.replace("_", ""): column for column in COLUMNS}
    return [known.get(re.sub(r"[\W_]", "", name).lower(), f"other {i}") for i, name in enumerate(names)]


def _require_columns(names: list[str]) -> None:
    for column in COLUMNS:
        if names.count(column) != 1:
            raise InputError(
                f"it needs one column named {column}, among {', '.join(COLUMNS)}, and has {names.count(column)}."
            )


def _parquet(path: Path) -> pa.Table:
    table = pyarrow.parquet.read_table(path)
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
    readings = [
        (i, d, _canonical(next(csv.reader([line], delimiter=d), []))) for i, line in enumerate(lines) for d in ",;\t|"
    ]
    header, separator, names = max(readings, key=lambda reading: len(set(reading[2]) & set(COLUMNS)))
    _require_columns(names)
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=header + 1, column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator, invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;|") else "skip"
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.string()), include_columns=COLUMNS),
    )
    table = pa.table({name: pc.utf8_trim_whitespace(table[name]) for name in COLUMNS})
    empty = np.array([pc.equal(column, "").to_numpy() for column in table.columns], bool)
    if (partial := empty.any(axis=0) & ~empty.all(axis=0)).any():
        row = table.slice(partial.argmax(), 1).to_pylist()[0]
        raise InputError(
            f"the row {separator.join(row.values())!r} has no {COLUMNS[empty[:, partial][:, 0].argmax()]}."
        )
    return table.filter(~empty.all(axis=0))


def _numbered(column: pa.ChunkedArray, kind: str) -> tuple[np.ndarray, list[Any]]:
    encoded = column.combine_chunks().dictionary_encode()
    names, spellings = encoded.dictionary.to_pylist(), dict[str, Any]()
    for name in names:  # a second spelling of a state would silently become a terminal state
        gist = re.sub(r"^0+(?=\d+$)|(?<=\d)\.0+$", "", " ".join(_letters(name).split()).rstrip("."))
        if (other := spellings.setdefault(gist, name)) != name and max(len(gist), gist.isdigit() * 2) > 1:
            raise InputError(
                f"the {kind}s {other!r} and {name!r} differ only in spelling. Write them alike, or rename one."
            )
    return encoded.indices.to_numpy(), names


def _letters(name: Any) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", str(name)).casefold() if c.isprintable())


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
    except (ValueError, ZeroDivisionError):
        raise InputError(f"the {column} {text!r} is not a number.") from None
    return value / 100 if text.endswith("%") else value
