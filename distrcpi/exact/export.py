"""A policy as a table with a row for every reachable state, for use with no distrcpi at all."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.exact.methods import as_mdp, rows_of
from distrcpi.storage.files import replacing, write_table


def export_policy(model: Any, policy: Any, path: str | os.PathLike | None = None) -> Any:
    """An Arrow table of states and their actions. With `path`, it is also written as `.csv` or `.parquet`."""
    import pyarrow as pa

    if path is not None and Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path} must end in .csv or .parquet.")
    mdp = as_mdp(model)
    live = np.flatnonzero(~mdp.terminal)
    if isinstance(mdp.states, np.ndarray):
        columns: dict[str, Any] = {f"state_{i}": column for i, column in enumerate(mdp.states[live].T)}
    else:
        columns = {"state": _uniform([mdp.name(state) for state in live])}
    table = pa.table(
        columns | {"action": _uniform([mdp.actions[a] for a in mdp.action[rows_of(mdp, model, policy)[live]]])}
    )
    if path is not None:
        (_write_csv if Path(path).suffix.lower() == ".csv" else write_table)(Path(path), table)
    return table


def _uniform(names: list[Any]) -> list[Any]:
    return names if all(isinstance(name, int) for name in names) else [str(name) for name in names]


def _write_csv(path: Path, table: Any) -> None:
    """A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    safe = [
        pc.replace_substring_regex(c, r"^([=+@\t\r]|-.*\D)", r"'\1") if c.type == pa.string() else c
        for c in table.columns
    ]
    with replacing(path) as file:
        pyarrow.csv.write_csv(pa.table(safe, table.column_names), file)
