"""Options and output that several commands share."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from distrcpi.training.settings import SETTINGS

SIMULATOR_HELP = "mountain-car, inverted-pendulum, lost-sales, tetris, gym:ID, file.py:Class or module:Class."
_json_stream: ContextVar[TextIO] = ContextVar("json_stream")


def _reserve_stdout(context: typer.Context, as_json: bool) -> bool:
    """With --json, whatever Ray or a simulator prints goes to standard error."""
    if as_json:
        _json_stream.set(sys.stdout)
        context.with_resource(redirect_stdout(sys.stderr))
    return as_json


Simulator = Annotated[str, typer.Argument(metavar="SIMULATOR", help=SIMULATOR_HELP)]
OwnSimulator = Annotated[str | None, typer.Option("--simulator", help="The run's simulator, if it is your own.")]
OwnPolicy = Annotated[str | None, typer.Option("--policy", help="The run's starting policy, if it was your own.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A simulator parameter; repeatable.")]
_VARY_HELP = "A parameter that one policy serves all values of, as LOW..HIGH or A,B,C; repeatable."
Vary = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUES", help=_VARY_HELP)]
Discount = Annotated[float | None, typer.Option(help=SETTINGS["discount"].help)]
Seed = Annotated[int, typer.Option(help=SETTINGS["seed"].help)]
Workers = Annotated[int | None, typer.Option(help="Default: every usable CPU. 1 runs in this process.")]
Ray = Annotated[str | None, typer.Option(metavar="local|ADDRESS", help="Start a private Ray, or join a cluster.")]
Timeout = Annotated[float | None, typer.Option(help="Seconds without progress after which a worker counts as hung.")]
Json = Annotated[bool, typer.Option("--json", callback=_reserve_stdout, help="Print the result as one JSON object.")]


def simulator(name: str, parameters: list[str] | None, vary: list[str] | None = None) -> Any:
    from distrcpi.plugins.names import assignments
    from distrcpi.simulators.family import Family
    from distrcpi.simulators.loading import load_simulator

    chosen = load_simulator(name, assignments(parameters or []))
    return Family(chosen, assignments(vary, read=str)) if vary else chosen


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo(f"Stopped. Finished work is in {folder}, and the same command resumes.", err=True)
        raise


def show(as_json: bool, data: Any, text: Any) -> None:
    if as_json:
        typer.echo(json.dumps(_finite(data)), _json_stream.get())
    else:
        typer.echo(text)


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
