"""`distrcpi solve`."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

import distrcpi
from distrcpi.cli import options

if TYPE_CHECKING:
    from distrcpi.exact import Solution

_TRACED_STATES = 8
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
    solution = distrcpi.solve(
        source, discount, method, tolerance=tolerance, horizon=horizon, trace=trace, max_states=max_states
    )
    if as_json:
        options.show(True, _data(solution, trace), "")
        return
    if trace:
        for stage in solution.stages:
            typer.echo(_trace_line(stage, min(rows, _TRACED_STATES)))
    typer.echo(_text(solution, rows))


def _data(solution: Solution, with_trace: bool) -> dict[str, Any]:
    mdp = solution.mdp
    data = {
        "start_value": solution.start_value,
        "error_bound": solution.error_bound,
        "iterations": solution.iterations,
        "discount": mdp.effective_discount,
        "average_reward": mdp.average_reward,
        "states": [mdp.name(state) for state in range(mdp.n_states)],
        **_values_and_policy(solution),
    }
    if with_trace:
        data["trace"] = [_values_and_policy(stage) for stage in solution.stages]
    return data


def _values_and_policy(solution: Solution) -> dict[str, list]:
    return {
        "values": solution.values.tolist(),
        "policy": [solution.action_name(state) for state in range(solution.mdp.n_states)],
    }


class _Line(NamedTuple):
    """What is printed of one state."""

    state: str
    value: str
    action: str


def _lines(solution: Solution, most_states: int) -> list[_Line]:
    return [_line(solution, state) for state in range(min(solution.mdp.n_states, most_states))]


def _line(solution: Solution, state: int) -> _Line:
    is_terminal = solution.policy[state] < 0
    action = "(terminal)" if is_terminal else _printable(solution.action_name(state))
    return _Line(_printable(solution.mdp.name(state)), f"{solution.values[state]:.6f}", action)


def _printable(name: object) -> str:
    return str(name) if str(name).isprintable() else repr(name)


def _trace_line(stage: Solution, most_states: int) -> str:
    states = [" ".join(line).strip() for line in _lines(stage, most_states)]
    return f"{stage.iterations:>4}  {' | '.join(states)}"


def _text(solution: Solution, most_states: int) -> str:
    mdp = solution.mdp
    if mdp.average_reward:
        value_title = "relative value"
        result_title = f"Average reward per {'step' if mdp.times is None else 'unit of time'}"
    else:
        value_title = "value"
        result_title = f"Start value at discount {mdp.discount:g}"
    text = _aligned([_Line("state", value_title, "action"), *_lines(solution, most_states)])
    if mdp.n_states > most_states:
        text += f"\n... and {mdp.n_states - most_states:,} more states"
    return f"{text}\n\n{result_title}: {solution.start_value:.6f} (error at most {solution.error_bound:.1e})"


def _aligned(lines: list[_Line]) -> str:
    state_width = max(len(line.state) for line in lines)
    value_width = max(len(line.value) for line in lines)
    return "\n".join(f"{line.state:<{state_width}}  {line.value:>{value_width}}  {line.action}" for line in lines)
