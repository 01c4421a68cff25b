"""A policy as an Arrow table with a row for every reachable state, for use with no distrcpi at all."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.exact.policies import TablePolicyLike, rows_of
from distrcpi.exact.queries import as_mdp
from distrcpi.simulators.loading import ModelLike
from distrcpi.storage.files import replacing, write_table
from distrcpi.tabular.mdp import TabularMDP

if TYPE_CHECKING:
    import pyarrow as pa

Column = tuple[str, np.ndarray | list]
_FORMULA_START = r"^([=+@\t\r]|-.*\D)"


def export_policy(model: ModelLike, policy: TablePolicyLike, path: str | os.PathLike | None = None) -> pa.Table:
    """List a policy's action in every state of a finite model that is not terminal, as an Arrow table.

    Args:
        model: As for `solve`.
        policy: As for `exact.evaluate_policy`.
        path: A `.csv` or `.parquet` file to which the list is also written.

    Example:
        >>> best = distrcpi.solve("race-car")
        >>> distrcpi.export_policy("race-car", best.policy).to_pydict()
        {'state': ['cool', 'warm'], 'action': ['fast', 'slow']}
    """
    if path is None:
        return _listing(model, policy)
    write = _writer_for(path)
    listing = _listing(model, policy)
    write(Path(path), listing)
    return listing


def _listing(model: ModelLike, policy: TablePolicyLike) -> pa.Table:
    import pyarrow as pa

    mdp = as_mdp(model)
    live = np.flatnonzero(~mdp.terminal)
    rows = rows_of(mdp, model, policy)
    actions = [mdp.actions[number] for number in mdp.action[rows[live]]]
    columns = [*_state_columns(mdp, live), *_action_columns(mdp, actions)]
    return pa.table([values for _, values in columns], [name for name, _ in columns])


def _state_columns(mdp: TabularMDP, states: np.ndarray) -> list[Column]:
    """One for each number in a simulator's state, or one of names."""
    if mdp.is_enumerated:
        return _numbered("state", mdp.entry_names, np.asarray(mdp.states)[states])
    return [("state", _of_one_type([mdp.name(state) for state in states]))]


def _action_columns(mdp: TabularMDP, actions: list) -> list[Column]:
    """One for each part of a simulator's action, or one of names."""
    if mdp.is_enumerated and isinstance(mdp.actions[0], tuple):
        return _numbered("action", mdp.part_names, np.array(actions))
    return [("action", _of_one_type(actions))]


def _numbered(word: str, names: tuple[str, ...], rows: np.ndarray) -> list[Column]:
    return [(names[k] if names else f"{word}_{k}", column) for k, column in enumerate(rows.T)]


def _of_one_type(names: list) -> list[int] | list[str]:
    if all(isinstance(name, int) for name in names):
        return names
    return [str(name) for name in names]


def _writer_for(path: str | os.PathLike) -> Callable[[Path, pa.Table], None]:
    writers = {".csv": _write_csv, ".parquet": write_table}
    suffix = Path(path).suffix.lower()
    if suffix not in writers:
        raise InputError(f"{path} must end in .csv or .parquet.")
    return writers[suffix]


def _write_csv(path: Path, table: pa.Table) -> None:
    import pyarrow as pa
    import pyarrow.csv

    columns = [_without_formulas(column) for column in table.columns]
    header = _without_formulas(pa.chunked_array([table.column_names])).to_pylist()
    with replacing(path) as file:
        pyarrow.csv.write_csv(pa.table(columns, header), file)


def _without_formulas(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if column.type != pa.string():
        return column
    return pc.replace_substring_regex(column, _FORMULA_START, r"'\1")
