"""`distrcpi train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import distrcpi
from distrcpi.cli import options


def train(
    simulator: options.Simulator,
    parameters: options.Set = None,
    allocator: Annotated[str | None, typer.Option(help="A name such as ucb-e:hardness=400. Default: auto.")] = None,
    labels: Annotated[str | None, typer.Option(help="soft, argmax, significant, cost-sensitive or regression.")] = None,
    learner: Annotated[
        str | None, typer.Option(help="network, mlp, logistic, tree, forest, boosting, svm, ...")
    ] = None,
    policy: Annotated[str | None, typer.Option(help="To start from: baseline, random or file.py:function.")] = None,
    states: Annotated[int | None, typer.Option(help="Rollout states in an iteration.")] = None,
    sampling: Annotated[str | None, typer.Option(help="Rollout states are: fixed, redrawn or visited.")] = None,
    budget: Annotated[float | None, typer.Option(help="Mean rollouts for a state-action pair.")] = None,
    horizon: Annotated[int | None, typer.Option(help="The most steps in a rollout.")] = None,
    discount: options.Discount = None,
    iterations: Annotated[int | None, typer.Option(help="Default: until it stops improving.")] = None,
    paired: Annotated[bool | None, typer.Option("--paired/--independent", help="Whether actions share noise.")] = None,
    textbook: Annotated[bool, typer.Option("--textbook", help="The plain loop of 2010, with no stabilisers.")] = False,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    ray: options.Ray = None,
    timeout: options.Timeout = None,
    out: Annotated[
        Path | None, typer.Option(help="The run folder. Default: one under runs/, named by the settings.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Learn a policy. Running the same command again resumes."""
    from distrcpi.cli.progress import TrainingProgress, bar
    from distrcpi.simulators.loading import as_model

    chosen = options.simulator(simulator, parameters)
    settings: dict[str, Any] = {
        "allocator": allocator,
        "labels": labels,
        "learner": learner,
        "policy": policy,
        "states": states,
    }
    settings |= {"sampling": sampling, "budget": budget, "horizon": horizon, "discount": discount}
    settings |= {"paired": paired, "textbook": textbook, "seed": seed}
    sizing = {"budget_is_ceiling": budget is not None and iterations is None}
    out = out or _default_folder(as_model(chosen).simulator, settings | sizing)
    settings |= {"iterations": iterations, "workers": workers, "ray": ray, "timeout": timeout, "out": out}
    with options.resumable(out), bar() as progress:
        result = distrcpi.train(chosen, **settings, progress=TrainingProgress(progress, budget))
    options.show(as_json, result.summary() | {"out": str(out)}, f"\n{result}\nSaved in {out}")


def _default_folder(simulator: object, settings: dict) -> Path:
    import re

    from distrcpi.simulators.describing import describe
    from distrcpi.storage.files import NUMERICS
    from distrcpi.usercode.identity import fingerprint

    name = re.sub(r"[^\w.-]+", "-", describe(simulator)["name"])
    return Path("runs") / f"{name}-{fingerprint([fingerprint(simulator), settings, NUMERICS])[:6]}"
