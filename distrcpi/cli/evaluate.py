"""`distrcpi evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import distrcpi
from distrcpi.cli import options


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    simulator: options.OwnSimulator = None,
    policy: options.OwnPolicy = None,
    episodes: Annotated[int | None, typer.Option(help="Default: by the length of an episode.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="The exact value and gap, for a finite model.")] = False,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
) -> None:
    """Score a run's policy against the one it started from, on fresh paired episodes."""
    from distrcpi.training.stored import StoredRun

    run = StoredRun(folder)
    chosen, discount = run.simulator(simulator), run.settings["discount"]
    policies = {"policy": run.policy(chosen, policy)}
    if exact:
        _show_gap(chosen, policies["policy"], discount, as_json)
        return
    if start := (policy if run.settings["policy"] == "given" else run.settings["policy"]):
        policies["start"] = start  # type: ignore[assignment]
    scores = distrcpi.evaluate(
        chosen, policies, episodes=episodes, discount=discount, seed=seed, workers=workers, ray=ray
    )
    score = scores["policy"]
    options.show(as_json, {"score": score.mean, "interval": [score.low, score.high]} | scores.to_dict(), scores)


def _show_gap(simulator: Any, policy: Any, discount: float, as_json: bool) -> None:
    from distrcpi.exact import optimality_gap

    found = optimality_gap(simulator, policy, discount)
    name, sign = ("cost", -1) if policy.model.objective.unit.name == "cost" else ("value", 1)
    objective = "per step" if policy.model.objective.average_reward and discount == 1 else f"at discount {discount:g}"
    lines = [f"exact {name:<5}  {sign * found.value:.6f} {objective}", f"optimum      {sign * found.optimum:.6f}"]
    lines.append(f"gap          {found.gap:.6f} ({found.percent:.4f}%), error at most {found.error_bound:.1e}")
    more = {"gap": found.gap, "gap_percent": found.percent, "unit": f"reward {objective}"}
    options.show(as_json, found._asdict() | more, "\n".join(lines))
