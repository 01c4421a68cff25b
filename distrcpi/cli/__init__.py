"""The command line. Commands import the library only when they run, so that `--help` is quick."""

import os
import signal
import sys
from typing import Annotated

import typer

import distrcpi
from distrcpi.cli import check, evaluate, export, report, solve, sweep, train
from distrcpi.core.errors import InputError, WorkerError
from distrcpi.processes.supervisor import supervise

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _command in (train.train, evaluate.evaluate, solve.solve, sweep.sweep, report.report, check.check, export.export):
    app.command()(_command)


def _version(asked: bool) -> None:
    if asked:
        typer.echo(distrcpi.__version__)
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Learn a decision policy from a simulator, by rollouts and classification."""


def main() -> None:
    """The program: `run`, in a process that Ctrl-C and SIGTERM are sure to end."""
    sys.exit(supervise(run, if_parent_is_killed=signal.SIGKILL))


def run() -> None:
    """Carry out the command in `sys.argv`, in this process."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the cores are the workers'
    try:
        app(prog_name="distrcpi")
    except (InputError, WorkerError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except (OSError, MemoryError) as error:
        typer.echo(f"Error: {error}. Finished work is kept; the same command resumes.", err=True)
        sys.exit(1)
