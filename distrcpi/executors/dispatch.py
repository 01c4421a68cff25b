"""Cut rollouts and episodes into tasks for an executor. How they are cut never changes a result."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from distrcpi.executors.base import Executor
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.rollouts.blocks import Blocks
from distrcpi.rollouts.episodes import Episodes
from distrcpi.rollouts.tasks import BlockTask, RolloutSettings

_LARGEST_TASK = 2**22  # rollouts
_USUAL_STEPS = 100  # of a rollout, until one has been timed

EpisodeFunction = Callable[[Model, Policy, Episodes], np.ndarray]


class Dispatcher:
    """Runs one model's rollouts and episodes on an executor."""

    def __init__(self, model: Model, executor: Executor) -> None:
        self.model = model
        self.executor = executor
        self._pace: dict[object, float] = {}
        """Seconds a rollout, as last seen for each function."""

    def episodes(self, function: EpisodeFunction, policy: Policy, episodes: Episodes) -> np.ndarray:
        """What `function` would give for all the episodes at once."""

        def make_task(start: int, stop: int) -> Episodes:
            return episodes._replace(first=episodes.first + start, size=stop - start)

        answers = self._run(function, (policy,), make_task, np.arange(episodes.size + 1), episodes.span.steps)
        return np.concatenate(list(answers))

    def single[Task, Answer](
        self, function: Callable[[Model, Policy, Task], Answer], policy: Policy, task: Task
    ) -> Answer:
        """Run a task that cannot be cut."""
        (result,) = self.executor.map(function, (self.model, policy), [task])
        return result.value

    def blocks[Answer](
        self,
        function: Callable[[Model, Policy, Critic | None, BlockTask], Answer],
        policy: Policy,
        critic: Critic | None,
        settings: RolloutSettings,
        states: np.ndarray,
        blocks: Blocks,
    ) -> Iterator[Answer]:
        """The answers for the blocks in order, a task at a time. The blocks' state numbers count into `states`."""
        cuts = blocks.cuts()

        def make_task(start: int, stop: int) -> BlockTask:
            part = blocks.part(cuts.place[start], cuts.place[stop])
            numbers = part.state[np.flatnonzero(np.diff(part.state, prepend=-1))]
            return BlockTask(settings, part, numbers, states[numbers])

        return self._run(function, (policy, critic), make_task, cuts.rollouts_before, settings.horizon)

    def _run[Task, Answer](
        self,
        function: Callable[..., Answer],
        shared: tuple,
        make_task: Callable[[int, int], Task],
        rollouts_before: np.ndarray,
        horizon: int,
    ) -> Iterator[Answer]:
        """The work may be cut at some places. `make_task` gives the task between two of them."""
        kind: object = function.func if isinstance(function, partial) else function
        steps = min(horizon, _USUAL_STEPS)
        if self.model.objective.average_reward and horizon > _USUAL_STEPS:  # every rollout then runs to its horizon
            kind, steps = (kind, horizon), horizon
        speed = self.model.dynamics.speed
        self._pace.setdefault(kind, steps * speed.step_seconds)
        smallest = min(speed.smallest_task, math.ceil(rollouts_before[-1] / self.executor.workers))
        sizes: list[int] = []

        def tasks() -> Iterator[Task]:
            start = 0
            last = len(rollouts_before) - 1
            while start < last:
                remaining = int(rollouts_before[last] - rollouts_before[start])
                size = max(self._task_size(remaining, self._pace[kind]), smallest)
                stop = min(int(np.searchsorted(rollouts_before, rollouts_before[start] + size)), last)
                sizes.append(int(rollouts_before[stop] - rollouts_before[start]))
                yield make_task(start, stop)
                start = stop

        for position, result in enumerate(self.executor.map(function, (self.model, *shared), tasks())):
            # Fixed costs inflate the pace of a small task, so it may only rise gently.
            self._pace[kind] = min(result.seconds / sizes[position] + 1e-10, 1.5 * self._pace[kind])
            yield result.value

    def _task_size(self, remaining: int, pace: float) -> int:
        """Large tasks first and small ones last, so that the workers finish together."""
        workers = self.executor.workers
        latency = self.executor.latency
        least_seconds = max(5 * latency, 0.004)
        most_seconds = max(0.25, 100 * latency, 2 * workers * latency)
        fair_share = remaining / (1.5 * workers - 0.5)
        return int(min(max(fair_share, least_seconds / pace), most_seconds / pace, _LARGEST_TASK))
