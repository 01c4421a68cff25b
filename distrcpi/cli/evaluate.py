"""`distrcpi evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

import distrcpi
from distrcpi.cli import options


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    simulator: options.OwnSimulator = None,
    policy: Annotated[str | None, typer.Option(help="The run's starting policy, if it was your own.")] = None,
    episodes: Annotated[int | None, typer.Option(help="Default: by the length of an episode.")] = None,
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
    if start := (policy if run.settings["policy"] == "given" else run.settings["policy"]):
        policies["start"] = start  # type: ignore[assignment]
    scores = distrcpi.evaluate(
        chosen, policies, episodes=episodes, discount=discount, seed=seed, workers=workers, ray=ray
    )
    score = scores["policy"]
    options.show(as_json, {"score": score.mean, "interval": [score.low, score.high]} | scores.to_dict(), scores)
