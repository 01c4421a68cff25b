"""`distrcpi sweep`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from distrcpi.cli import options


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
    from distrcpi.cli.progress import bar
    from distrcpi.sweeps import run
    from distrcpi.sweeps.grid import Grid

    grid = Grid(file)
    out = out or Path(grid.where.get("out", Path("runs", file.stem)))
    if dry_run:
        plan = run.dry_run(grid, out)
        options.show(as_json, plan, _plan_text(plan))
        return
    with options.resumable(out), bar() as progress:
        task, where = (
            progress.add_task("cells", total=len(grid)),
            run.placement(grid, workers=workers, ray=ray, timeout=timeout),
        )

        def advance(done: int, total: int) -> None:
            progress.update(task, completed=done)
            if progress.disable and done * 20 // total > (done - 1) * 20 // total:
                progress.console.print(f"{done:,} of {total:,} cells")

        summary = run.run_into(out, grid, where, advance)
    text = "{cells:,} cells: {stored:,} were stored, {ran:,} ran, {failed:,} failed.".format(**summary)
    options.show(as_json, summary | {"out": str(out)}, f"{text} Results are in {out / 'results'}")
    if summary["failed"]:
        typer.echo(
            f"The error column has each traceback. The first ends:\n{summary['error'].strip().splitlines()[-1]}",
            err=True,
        )
        raise typer.Exit(1)


def _plan_text(plan: dict[str, Any]) -> str:
    text = "{cells:,} cells: {stored:,} stored, {to_run:,} to run.\n"
    text += "At most {rollouts:,} rollouts; {largest_cell:,} in the largest cell."
    more = "\n{self_sizing:,} more cells choose their own budget or iterations, and are not in that cost."
    return (text + more * bool(plan["self_sizing"])).format(**plan)
