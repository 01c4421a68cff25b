"""`distrcpi report`."""

from pathlib import Path
from typing import Annotated

import typer

import distrcpi
from distrcpi.cli import options


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run or sweep folder.")],
    simulator: options.OwnSimulator = None,
    as_json: options.Json = False,
) -> None:
    """Write one HTML page, and its figures as PNG files, to DIR/report."""
    page = distrcpi.report(folder, simulator)
    options.show(as_json, {"page": str(page), "figures": sorted(map(str, page.parent.glob("*.png")))}, page)
