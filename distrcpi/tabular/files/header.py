"""Find the five columns among a file's own, whatever their order, case and punctuation."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from distrcpi.core.errors import InputError

COLUMNS = ("state", "action", "next_state", "probability", "reward")
HEADER_WITHIN = 50  # lines
_COLUMN_BY_LETTERS = {column.replace("_", ""): column for column in COLUMNS}


class Header(NamedTuple):
    """A line that may be the header."""

    line: int
    """Counted from 1."""
    names: list[str]
    """As `standard_names` gives them."""

    @property
    def n_known(self) -> int:
        """How many of the five columns it names."""
        return len(set(self.names) & set(COLUMNS))


def standard_names(titles: Iterable[str]) -> list[str]:
    """Each title as one of `COLUMNS`, or else as a name of its own."""
    names = []
    for position, title in enumerate(titles):
        letters = re.sub(r"[\W_]", "", title).lower()
        names.append(_COLUMN_BY_LETTERS.get(letters, f"other {position}"))
    return names


def require_columns(names: list[str]) -> None:
    for column in COLUMNS:
        count = names.count(column)
        if count != 1:
            raise InputError(f"it needs one column named {column}, among {', '.join(COLUMNS)}, and has {count}.")
