"""Progress on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from distrcpi.training.evaluation import Score
from distrcpi.training.journal import Record
from distrcpi.training.loop import Listener


@contextmanager
def bar() -> Iterator[Progress]:
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as p:
        yield p


class TrainingProgress(Listener):
    def __init__(self, progress: Progress, budget: float | None) -> None:
        self._progress, self._task = progress, progress.add_task("starting (compiles once)", total=1)
        self._budget = budget or 0

    def rollouts(self, share: float) -> None:
        self._progress.advance(self._task, share)

    def iteration(self, record: Record, *, resumed: bool) -> None:
        k, score = record.iteration, Score(record.score, 0.0, record.score_low, record.score_high)
        line = f"iteration {k:>2}  {score!s:>18}  "
        if k:
            verdict = "kept" if record.best == k else "" if record.current == k or not record.gain else "rejected"
            ceiling = f" ({self._budget:g} once that stalls)" if record.budget < self._budget else ""
            line += f"{verdict:<8}  {record.states:,} states, budget {record.budget:g}{ceiling}, "
            seconds = record.time_rollouts + record.time_fit + record.time_evaluate
            line += f"horizon {record.horizon}, {'stored' if resumed else f'{seconds:.1f} s'}"
        self._progress.console.print(line if k else f"{line}start")
        self._progress.reset(self._task, description=f"iteration {k + 1:>2}")
