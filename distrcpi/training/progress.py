"""Progress on standard error: a bar in a terminal or a notebook, and if wanted a line for each iteration."""

import math
import sys
import threading
import time

from tqdm import tqdm

from distrcpi.evaluation.scores import Score
from distrcpi.training.history import Iteration, Past
from distrcpi.training.loop import Listener


class _Bar(tqdm):
    _lock = threading.RLock()  # tqdm's own is shared between processes, and starts one more to look after it


def new_bar(description: str, total: float, text: str) -> tqdm:
    """It is hidden where nobody watches, and leaves nothing behind."""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    layout = "{desc} {bar} {percentage:3.0f}% " + text
    return _Bar(desc=description, total=total, bar_format=layout, leave=False, disable=not is_watched)


class ProgressBar(Listener):
    """The time left is that of the most work that the run may do, at the pace so far."""

    def __init__(self, time_limit: float | None = None, *, lines: bool = False) -> None:
        self._bar = new_bar("starting (compiles once)", 1, "{elapsed}{postfix}")
        self._started = time.monotonic()
        self._time_limit = time_limit or math.inf
        self._lines = lines
        self._seconds_for_work = math.inf
        self._iterations: list[Iteration] = []

    def work(self, done: float, most: float) -> None:
        elapsed = time.monotonic() - self._started
        left = min((most - done) * self._seconds_for_work if done < most else 0, self._time_limit - elapsed)
        share = max(done / most, elapsed / self._time_limit)
        if math.isfinite(left):
            self._bar.set_postfix_str(f"about {tqdm.format_interval(max(left, 0))} left, or less", refresh=False)
        self._bar.update(min(share, 1) - self._bar.n)

    def iteration(self, iteration: Iteration, *, resumed: bool) -> None:
        performance = iteration.verdict.performance
        score = Score(performance.score, math.nan, performance.low, performance.high)
        self._bar.set_description_str(f"iteration {iteration.number}: {score}")
        self._iterations.append(iteration)
        if iteration.number:
            self._seconds_for_work = sum(iteration.seconds) / Past(tuple(self._iterations)).size_of(iteration.number)
        if self._lines:
            details = _details(iteration, resumed) if iteration.number else "start"
            _Bar.write(f"iteration {iteration.number:>2}  {score!s:>18}  {details}", sys.stderr)

    def close(self) -> None:
        self._bar.close()


def _details(iteration: Iteration, resumed: bool) -> str:
    spent = iteration.spending
    rounds = f" in {spent.rounds:,} rounds" if spent.rounds > 1 else ""
    seconds = "stored" if resumed else f"{sum(iteration.seconds):.1f} s"
    sizes = f"{spent.states:,} states{rounds}, budget {spent.budget:g}, horizon {spent.horizon}"
    return f"{_fate(iteration):<8}  {sizes}, {seconds}"


def _fate(iteration: Iteration) -> str:
    """Of its policy."""
    _, gain, standing = iteration.verdict
    if standing.best == iteration.number:
        return "kept"
    return "rejected" if gain.mean and standing.current != iteration.number else ""
