"""`distrcpi solve`."""

from typing import Annotated, Any

import typer

import distrcpi
from distrcpi.cli import options

_MODEL_HELP = "race-car, corridor, a .csv, .xlsx or .parquet table, gym:ID, or a simulator with integer states."


def solve(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP)],
    parameters: options.Set = None,
    discount: options.Discount = None,
    method: Annotated[str, typer.Option(help="auto, value-iteration or policy-iteration.")] = "auto",
    tolerance: Annotated[float, typer.Option(help="The error allowed in a value.")] = 1e-6,
    horizon: Annotated[int | None, typer.Option(help="Solve with this many steps left.")] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Print each iteration.")] = False,
    rows: Annotated[int, typer.Option(min=0, help="The most states to print. --json has them all.")] = 40,
    max_states: Annotated[int, typer.Option(help="Where enumeration gives up.")] = 5_000_000,
    as_json: options.Json = False,
) -> None:
    """Find the exact optimal values and policy."""
    source = options.simulator(model, parameters)
    found = distrcpi.solve(
        source, discount, method, tolerance=tolerance, horizon=horizon, trace=trace, max_states=max_states
    )
    stages = found.stages if trace else ()
    if as_json:
        options.show(True, _data(found) | ({"trace": [_columns(stage) for stage in stages]} if trace else {}), "")
        return
    for stage in stages:
        cells = [f"{state} {value} {action}".strip() for state, value, action in _cells(stage, min(rows, 8))]
        typer.echo(f"{stage.iterations:>4}  {' | '.join(cells)}")
    typer.echo(_text(found, rows))


def _columns(solution: Any) -> dict[str, Any]:
    return {
        "values": solution.values.tolist(),
        "policy": [solution.action_name(s) for s in range(len(solution.values))],
    }


def _data(solution: Any) -> dict[str, Any]:
    mdp = solution.mdp
    data = {name: getattr(solution, name) for name in ("start_value", "error_bound", "iterations")}
    data |= {"discount": mdp.discount, "average_reward": mdp.average_reward}
    return data | {"states": [mdp.name(s) for s in range(mdp.n_states)]} | _columns(solution)


def _cells(solution: Any, most: int) -> list[tuple[str, str, str]]:
    return [
        (
            _printable(solution.mdp.name(s)),
            f"{solution.values[s]:.6f}",
            "(terminal)" if a < 0 else _printable(solution.action_name(s)),
        )
        for s, a in enumerate(solution.policy[:most])
    ]


def _printable(name: Any) -> str:
    return str(name) if str(name).isprintable() else repr(name)


def _text(solution: Any, most: int) -> str:
    mdp = solution.mdp
    cells = [("state", "relative value" if mdp.average_reward else "value", "action"), *_cells(solution, most)]
    left, middle = (max(len(row[column]) for row in cells) for column in (0, 1))
    lines = [f"{state:<{left}}  {value:>{middle}}  {action}" for state, value, action in cells]
    lines += [f"... and {mdp.n_states - most:,} more states"] * (mdp.n_states > most)
    what = "Average reward per step" if mdp.average_reward else f"Start value at discount {mdp.discount:g}"
    return "\n".join([*lines, f"\n{what}: {solution.start_value:.6f} (error at most {solution.error_bound:.1e})"])
