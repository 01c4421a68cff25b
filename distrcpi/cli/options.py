"""Options and output that several commands share."""

import json
import math
from typing import Annotated, Any

import typer

SIMULATOR_HELP = "mountain-car, inverted-pendulum, lost-sales, gym:ID, file.py:Class or module:Class."

Simulator = Annotated[str, typer.Argument(metavar="SIMULATOR", help=SIMULATOR_HELP)]
OwnSimulator = Annotated[str | None, typer.Option("--simulator", help="The run's simulator, if it is your own.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A simulator parameter; repeatable.")]
Discount = Annotated[float | None, typer.Option(help="In place of the simulator's own.")]
Seed = Annotated[int, typer.Option(help="One seed gives one answer, on any workers.")]
Workers = Annotated[int | None, typer.Option(help="Default: every usable CPU. 1 runs in this process.")]
Ray = Annotated[str | None, typer.Option(metavar="local|ADDRESS", help="Start a private Ray, or join a cluster.")]
Timeout = Annotated[float | None, typer.Option(help="Seconds without progress after which a worker counts as hung.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def simulator(name: str, parameters: list[str] | None) -> Any:
    from distrcpi.naming import assignments
    from distrcpi.simulators.loading import load_simulator

    return load_simulator(name, assignments(parameters or []))


def show(as_json: bool, data: Any, text: Any) -> None:
    typer.echo(json.dumps(_finite(data)) if as_json else text)


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
