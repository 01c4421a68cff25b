"""Progress on standard error."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from distrcpi.evaluation.scores import Score
from distrcpi.training.history import Iteration
from distrcpi.training.loop import Listener


@contextmanager
def bar() -> Iterator[Progress]:
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    is_hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=is_hidden) as progress:
        yield progress


class TrainingProgress(Listener):
    def __init__(self, progress: Progress, budget: float | None) -> None:
        self._progress = progress
        self._task = progress.add_task("starting (compiles once)", total=1)
        self._given_budget = budget or 0

    def rollouts(self, share: float) -> None:
        self._progress.advance(self._task, share)

    def iteration(self, iteration: Iteration, *, resumed: bool) -> None:
        performance = iteration.verdict.performance
        score = Score(performance.score, math.nan, performance.low, performance.high)
        details = self._details(iteration, resumed) if iteration.number else "start"
        self._progress.console.print(f"iteration {iteration.number:>2}  {score!s:>18}  {details}")
        self._progress.reset(self._task, description=f"iteration {iteration.number + 1:>2}")

    def _details(self, iteration: Iteration, resumed: bool) -> str:
        spending = iteration.spending
        budget = f"{spending.budget:g}"
        if spending.budget < self._given_budget:
            budget += f" ({self._given_budget:g} once that stalls)"
        time = "stored" if resumed else f"{sum(iteration.seconds):.1f} s"
        return f"{_fate(iteration):<8}  {spending.states:,} states, budget {budget}, horizon {spending.horizon}, {time}"


def _fate(iteration: Iteration) -> str:
    """Of its policy."""
    _, gain, standing = iteration.verdict
    if standing.best == iteration.number:
        return "kept"
    return "rejected" if gain.mean and standing.current != iteration.number else ""
