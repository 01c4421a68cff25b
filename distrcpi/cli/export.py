"""`distrcpi export`."""

from pathlib import Path
from typing import Annotated

import typer

import distrcpi
from distrcpi.cli import options


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new .csv or .parquet file.")],
    simulator: options.OwnSimulator = None,
    policy: options.OwnPolicy = None,
    as_json: options.Json = False,
) -> None:
    """Write a finite model's policy as a table of states and actions."""
    from distrcpi.runs.stored import StoredRun

    if file.exists() or not file.parent.is_dir():
        raise distrcpi.InputError(f"{file} must be a new file in a folder that exists.")
    run = StoredRun(folder)
    chosen = run.simulator.rebuild(simulator)
    rows = len(distrcpi.export_policy(chosen, run.policy(chosen, policy), file))
    options.show(as_json, {"file": str(file), "states": rows}, f"Wrote {rows:,} states to {file}")
