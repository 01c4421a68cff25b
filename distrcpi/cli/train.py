"""`distrcpi train`."""

import inspect
import re
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

import distrcpi
from distrcpi.cli import options
from distrcpi.training.settings import LIMITS, SETTINGS

Out = Annotated[Path | None, typer.Option(help="The run folder. Default: one under runs/, named by the settings.")]


def _with_an_option_for_each_setting(command: Any) -> Any:
    """typer reads a command's options from its signature. Those for the settings take the place of `**settings`."""
    signature = inspect.signature(command)
    simulator, parameters, vary, *others, _ = signature.parameters.values()
    settings = []
    for name, setting in SETTINGS.items():
        option = typer.Option(setting.flags or f"--{name.replace('_', '-')}", help=setting.help)
        annotation = Annotated[setting.typed_as | None, option]  # type: ignore[name-defined]
        settings.append(inspect.Parameter(name, parameters.kind, default=setting.default, annotation=annotation))
    command.__signature__ = signature.replace(parameters=[simulator, parameters, vary, *settings, *others])
    command.__annotations__ = {name: each.annotation for name, each in command.__signature__.parameters.items()}
    return command


@_with_an_option_for_each_setting
def train(
    simulator: options.Simulator,
    parameters: options.Set = None,
    vary: options.Vary = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    timeout: options.Timeout = None,
    out: Out = None,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Learn a policy. Running the same command again resumes."""
    from distrcpi.training.progress import ProgressBar

    chosen = options.simulator(simulator, parameters, vary)
    out = out or _default_folder(chosen, settings)
    with options.resumable(out), closing(ProgressBar(settings["time_limit"], lines=True)) as listener:
        result = distrcpi.train(
            chosen, **settings, workers=workers, ray=ray, timeout=timeout, out=out, progress=listener
        )
    options.show(as_json, result.summary() | {"out": str(out)}, f"\n{result}\nSaved in {out}")


def _default_folder(source: Any, settings: dict[str, Any]) -> Path:
    """More effort, time or iterations continue the same folder."""
    from distrcpi.simulators.describing import describe
    from distrcpi.simulators.loading import as_model
    from distrcpi.storage.versions import NUMERICS
    from distrcpi.usercode.identity import fingerprint

    simulator = as_model(source).simulator
    deciding = {name: value for name, value in sorted(settings.items()) if name not in LIMITS}
    name = re.sub(r"[^\w.-]+", "-", describe(simulator).name)
    return Path("runs") / f"{name}-{fingerprint([fingerprint(simulator), deciding, NUMERICS])[:6]}"
