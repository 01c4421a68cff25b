"""Names and numbers as people write them in cells. What could be read in two ways is refused."""

import itertools
import re
import unicodedata
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distrcpi.core.errors import InputError
from distrcpi.tabular.files.header import COLUMNS

_NUMBER_COLUMNS = ("probability", "reward")
_FAILED_FORMULA = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_NEEDLESS_ZEROS = re.compile(r"^0+(?=\d+$)|(?<=\d)\.0+$")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # is 1,250 over a thousand, or about one?


def without_blank_rows(table: pa.Table) -> pa.Table:
    """Of a table of text. A row that is only partly blank is refused."""
    table = pa.table({name: pc.utf8_trim_whitespace(table[name]) for name in COLUMNS})
    is_empty = np.array([pc.equal(column, "").to_numpy() for column in table.columns], bool)  # (columns, rows)
    is_blank = is_empty.all(axis=0)
    is_partial = is_empty.any(axis=0) & ~is_blank
    if is_partial.any():
        row = is_partial.argmax()
        (cells,) = table.slice(row, 1).to_pylist()
        missing = COLUMNS[is_empty[:, row].argmax()]
        raise InputError(f"the row {', '.join(cells.values())!r} has no {missing}.")
    return table.filter(~is_blank)


def numbered(column: pa.ChunkedArray, kind: str) -> tuple[np.ndarray, list[str | int]]:
    """A number for each cell, and the name that each number stands for."""
    encoded = column.combine_chunks().dictionary_encode()
    names = encoded.dictionary.to_pylist()
    _require_intended_names(names, kind)
    return encoded.indices.to_numpy(), names


def _require_intended_names(names: list[str | int], kind: str) -> None:
    """A second spelling of a state would silently become a terminal state. Single letters may differ in case."""
    first_spellings: dict[str, str | int] = {}
    for name in names:
        if _FAILED_FORMULA.fullmatch(str(name)):
            raise InputError(f"one {kind} is {name}, the error of a formula. Mend that cell.")
        normal = _normal_spelling(str(name))
        first = first_spellings.setdefault(normal, name)
        if first != name and (len(normal) > 1 or normal.isdigit()):
            raise InputError(
                f"the {kind}s {first!r} and {name!r} differ only in spelling. Write them alike, or rename one."
            )


def _normal_spelling(name: str) -> str:
    text = _COLOUR_CODE.sub("", name)
    text = unicodedata.normalize("NFKC", text).casefold()
    text = "".join(character for character in text if character.isprintable())
    text = " ".join(text.split()).rstrip(".")
    return _NEEDLESS_ZEROS.sub("", text)


def probabilities_and_rewards(table: pa.Table) -> list[np.ndarray]:
    try:
        return [table[name].cast(pa.float64()).to_numpy() for name in _NUMBER_COLUMNS]
    except pa.ArrowInvalid:
        return _formatted_numbers(table)


def _formatted_numbers(table: pa.Table) -> list[np.ndarray]:
    """The same columns, as a spreadsheet shows them. Each distinct text is read once."""
    encoded = {name: table[name].combine_chunks().dictionary_encode() for name in _NUMBER_COLUMNS}
    texts = {name: column.dictionary.to_pylist() for name, column in encoded.items()}
    decimal_commas = any(map(_has_decimal_comma, itertools.chain(*texts.values())))
    columns = []
    for name in _NUMBER_COLUMNS:
        distinct = np.array([_number(name, text, decimal_commas) for text in texts[name]])
        columns.append(distinct[encoded[name].indices.to_numpy()])
    return columns


def _has_decimal_comma(text: str) -> bool:
    return "," in text and not _MAYBE_THOUSANDS.fullmatch(text)


def _number(column: str, text: str, decimal_commas: bool) -> float:
    """A decimal, a fraction or a percentage."""
    thousands_separator = "." if decimal_commas else ","
    if _MAYBE_THOUSANDS.fullmatch(text) and thousands_separator in text:
        raise InputError(f"the {column} {text!r} is ambiguous. Write numbers without thousands separators.")
    plain = text.replace("−", "-").replace(",", ".").removesuffix("%").strip()
    try:
        value = float(Fraction(plain)) if "/" in plain else float(plain)
    except ValueError, ArithmeticError:
        raise InputError(f"the {column} {text!r} is not a number.") from None
    return value / 100 if text.endswith("%") else value
