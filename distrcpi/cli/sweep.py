"""`distrcpi sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from distrcpi.cli import options

if TYPE_CHECKING:
    from distrcpi.sweeps.grid import Grid
    from distrcpi.sweeps.plan import Plan
    from distrcpi.sweeps.run import Summary
    from distrcpi.sweeps.spec import Placement

_PROGRESS_LINES = 20  # in place of the bar, where there is no terminal


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="train's settings; a list is an axis of the grid.")],
    out: Annotated[Path | None, typer.Option(help="The results folder. Default: runs/ and the file's name.")] = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    timeout: options.Timeout = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the cells and their cost, and run none.")] = False,
    as_json: options.Json = False,
) -> None:
    """Run a grid of settings. Only missing or failed cells run. Exits 1 if any failed."""
    from distrcpi.sweeps.grid import Grid
    from distrcpi.sweeps.plan import plan_for
    from distrcpi.sweeps.spec import Placement

    grid = Grid(file)
    out = out or _default_folder(grid, file)
    if dry_run:
        _show_plan(plan_for(grid, out), as_json)
        return
    placement = Placement(workers, ray, timeout).with_defaults(grid.placement)
    summary = _run_with_progress(out, grid, placement)
    _show_summary(summary, out, as_json)
    if summary.error is not None:
        last_line = summary.error.strip().splitlines()[-1]
        typer.echo(f"The error column has each traceback. The first ends:\n{last_line}", err=True)
        raise typer.Exit(1)


def _default_folder(grid: Grid, file: Path) -> Path:
    return Path("runs", file.stem) if grid.out is None else Path(grid.out)


def _run_with_progress(out: Path, grid: Grid, placement: Placement) -> Summary:
    from distrcpi.sweeps.run import run_into
    from distrcpi.training.progress import new_bar

    with options.resumable(out), new_bar("cells", len(grid), "{elapsed}, {remaining} left") as bar:

        def advance(done: int, total: int) -> None:
            bar.update(done - bar.n)
            if bar.disable and _lines_due(done, total) > _lines_due(done - 1, total):
                typer.echo(f"{done:,} of {total:,} cells", err=True)

        return run_into(out, grid, placement, advance)


def _lines_due(done: int, total: int) -> int:
    return done * _PROGRESS_LINES // total


def _show_plan(plan: Plan, as_json: bool) -> None:
    lines = [
        f"{plan.cells:,} cells: {plan.stored:,} stored, {plan.to_run:,} to run.",
        f"At most {plan.rollouts:,} rollouts; {plan.largest_cell:,} in the largest cell.",
    ]
    if plan.self_sizing:
        lines.append(
            f"{plan.self_sizing:,} more cells choose their own budget or iterations, and are not in that cost."
        )
    options.show(as_json, plan._asdict(), "\n".join(lines))


def _show_summary(summary: Summary, out: Path, as_json: bool) -> None:
    data = summary._asdict() | {"out": str(out)}
    if summary.error is None:
        del data["error"]
    text = (
        f"{summary.cells:,} cells: {summary.stored:,} were stored, {summary.ran:,} ran, {summary.failed:,} failed. "
        f"Results are in {out / 'results'}"
    )
    options.show(as_json, data, text)
