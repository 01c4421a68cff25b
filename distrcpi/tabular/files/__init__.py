"""Read a list of transitions from CSV, Excel or Parquet.

Each format's reader gives an Arrow table with the five `COLUMNS`, and `cells` makes numbers of those.
The messages of their errors are meant to follow the file's name.
"""

import csv
import os
from pathlib import Path

import pyarrow as pa

from distrcpi.core.arguments import unknown
from distrcpi.core.errors import InputError
from distrcpi.tabular.files.cells import numbered, probabilities_and_rewards
from distrcpi.tabular.files.delimited import read_csv
from distrcpi.tabular.files.excel import read_excel, refuse_workbook
from distrcpi.tabular.files.parquet import read_parquet
from distrcpi.tabular.transitions import Transitions

_READERS = {
    ".parquet": read_parquet,
    ".xlsx": read_excel,
    ".xlsm": read_excel,
    ".xls": refuse_workbook,
    ".ods": refuse_workbook,
}


def read_transitions(source: str | os.PathLike) -> Transitions:
    """States and actions are numbered in order of appearance."""
    path = Path(source)
    if not path.is_file():
        raise unknown("file", str(path), map(str, path.parent.glob(f"*{path.suffix}")))
    read = _READERS.get(path.suffix.lower(), read_csv)
    try:
        return _transitions_in(read(path))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (InputError, pa.ArrowException, csv.Error, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def _transitions_in(table: pa.Table) -> Transitions:
    n_rows = len(table)
    if not n_rows:
        raise InputError("it has no transitions")
    both_columns = pa.chunked_array([*table["state"].chunks, *table["next_state"].chunks])
    states, state_names = numbered(both_columns, "state")
    actions, action_names = numbered(table["action"], "action")
    probability, reward = probabilities_and_rewards(table)
    return Transitions(states[:n_rows], actions, states[n_rows:], probability, reward, state_names, action_names)
