"""Cut rollouts and episodes into tasks for an executor. How they are cut never changes a result."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from distrcpi.executors.base import Executor
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.rollouts.blocks import Blocks, Recipe, Task, run_blocks
from distrcpi.rollouts.episodes import Episodes

_MOST = 2**22  # rollouts in a task


class Dispatcher:
    def __init__(self, model: Model, executor: Executor) -> None:
        self.model, self.executor = model, executor
        self._pace: dict[Any, float] = {}
        """Seconds a rollout, as last seen for each kind of task."""

    def blocks(
        self, rule: Policy, recipe: Recipe, states: np.ndarray, blocks: Blocks, each: bool
    ) -> Iterator[np.ndarray]:
        cuts, before = blocks.cuts()

        def task(start: int, stop: int) -> Task:
            part = blocks.part(cuts[start], cuts[stop])
            ids = part.state[np.flatnonzero(np.diff(part.state, prepend=-1))]
            return Task(recipe, part, ids, states[ids], each)

        return self._run(run_blocks, rule, before, task, recipe.horizon)

    def episodes(
        self, function: Callable[[Model, Policy, Episodes], np.ndarray], rule: Policy, batch: Episodes
    ) -> np.ndarray:
        def task(start: int, stop: int) -> Episodes:
            return batch._replace(first=batch.first + start, length=stop - start)

        return np.concatenate(list(self._run(function, rule, np.arange(batch.length + 1), task, batch.span.steps)))

    def _run(self, function: Any, rule: Policy, before: np.ndarray, task: Callable, steps: int) -> Iterator[np.ndarray]:
        """`before[i]` rollouts lie before the i-th place where the work may be cut."""
        sizes: list[int] = []
        self._pace.setdefault(function, min(steps, 100) * (3e-8 if self.model.dynamics.compiles else 1e-5))

        def tasks() -> Iterator[Any]:
            start = 0
            while start < len(before) - 1:
                size = self._size(int(before[-1] - before[start]), self._pace[function])
                stop = min(int(np.searchsorted(before, before[start] + size)), len(before) - 1)
                sizes.append(int(before[stop] - before[start]))
                yield task(start, stop)
                start = stop

        for position, outcome in enumerate(self.executor.map(function, (self.model, rule), tasks())):
            # Fixed costs inflate the pace of a small task, so it may only rise gently.
            self._pace[function] = min(outcome.seconds / sizes[position] + 1e-10, 1.5 * self._pace[function])
            yield outcome.value

    def _size(self, remaining: int, pace: float) -> int:
        """Large tasks first and small ones last, so that the workers finish together."""
        workers, latency = self.executor.workers, self.executor.latency
        least, most = max(5 * latency, 0.004) / pace, max(0.25, 100 * latency, 2 * workers * latency) / pace
        size = min(max(remaining / (1.5 * workers - 0.5), least), most, _MOST)
        # Fewer rollouts than this leave a compiled loop's lanes mostly empty.
        return max(int(size), 64 if self.model.dynamics.compiles else 2)
