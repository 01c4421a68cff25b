"""`distrcpi evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import distrcpi
from distrcpi.cli import options

if TYPE_CHECKING:
    from distrcpi.policies.calling import CallablePolicy

_SET_HELP = "A simulator parameter to use in place of the run's; repeatable."
OtherParameters = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help=_SET_HELP)]


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    simulator: options.OwnSimulator = None,
    policy: options.OwnPolicy = None,
    parameters: OtherParameters = None,
    episodes: Annotated[int | None, typer.Option(help="Default: by the length of an episode.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="The exact value and gap, for a finite model.")] = False,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
) -> None:
    """Score a run's policy against the one it started from, on fresh paired episodes."""
    from distrcpi.plugins.names import assignments
    from distrcpi.runs.stored import StoredRun

    run = StoredRun(folder)
    chosen = run.simulator.rebuild(simulator, assignments(parameters or []))
    discount = run.settings["discount"]
    best = run.policy(chosen, policy)
    if exact:
        _show_gap(chosen, best, discount, as_json)
        return
    policies: dict[str, Any] = {"policy": best}
    if start := run.start(policy):
        policies["start"] = start
    scores = distrcpi.evaluate(
        chosen, policies, episodes=episodes, discount=discount, seed=seed, workers=workers, ray=ray
    )
    score = scores["policy"]
    options.show(as_json, {"score": score.mean, "interval": [score.low, score.high]} | scores.to_dict(), scores)


def _show_gap(simulator: Any, policy: CallablePolicy, discount: float, as_json: bool) -> None:
    from distrcpi.exact import optimality_gap

    optimum = distrcpi.solve(simulator, discount)
    found = optimality_gap(simulator, policy, optimum=optimum)
    objective = policy.model.objective
    name, sign = ("cost", -1) if objective.unit.is_cost else ("value", 1)
    average = "per step" if optimum.mdp.times is None else "per unit of time"
    measure = average if optimum.mdp.average_reward else f"at discount {discount:g}"
    lines = [
        f"exact {name:<5}  {sign * found.value:.6f} {measure}",
        f"optimum      {sign * found.optimum:.6f}",
        f"gap          {found.gap:.6f} ({found.percent:.4f}%), error at most {found.error_bound:.1e}",
    ]
    more = {"gap": found.gap, "gap_percent": found.percent, "unit": f"reward {measure}"}
    options.show(as_json, found._asdict() | more, "\n".join(lines))
