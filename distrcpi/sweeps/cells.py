"""Run one cell, whole and in-process, on whichever worker gets it."""

import functools
import os
import socket
from typing import Any, NamedTuple

from distrcpi.checks.trial import after_trial, with_random
from distrcpi.executors.base import InProcess
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.loading import as_policy
from distrcpi.simulators.loading import as_model
from distrcpi.sweeps.grid import Grid
from distrcpi.sweeps.measures import Measure, Measurement, TrainedScore, WrongLabels
from distrcpi.sweeps.policies import RunFiles
from distrcpi.training.presets import complete
from distrcpi.training.settings import SETTINGS


class CellResult(NamedTuple):
    measurement: Measurement
    run_files: RunFiles
    """Empty unless the policy is kept."""
    worker_host: str
    worker_pid: int


class _Problem(NamedTuple):
    model: Model
    start: Policy


def run_cell(grid: Grid, number: int) -> CellResult:
    problem, measure = _set_up(grid, number)
    dispatcher = _dispatcher_after_trial(problem)
    if grid.keep_policies and isinstance(measure, TrainedScore):
        measurement, run_files = measure.run_and_keep(dispatcher)
    else:
        measurement, run_files = measure.run(dispatcher), {}
    return CellResult(measurement, run_files, socket.gethostname(), os.getpid())


def planned_rollouts(grid: Grid, number: int) -> float | None:
    problem, measure = _set_up(grid, number)
    return measure.most_rollouts(problem.model)


def _set_up(grid: Grid, number: int) -> tuple[_Problem, Measure]:
    values = {name: choice.value for name, choice in grid.choices(number).items()}
    problem = _problem(_ByIdentity(values["simulator"]), _ByIdentity(values["policy"]), values["discount"], grid)
    given = {name: values[name] for name in SETTINGS}
    settings = complete(problem.model, given | {"policy": problem.start})
    if values["measure"] == "labels":
        return problem, WrongLabels(settings, values["truth"])
    return problem, TrainedScore(settings, values["episodes"])


class _ByIdentity:
    """Lets any object be the argument of a cached function."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and self.value is other.value


@functools.lru_cache(maxsize=4)
def _problem(simulator: _ByIdentity, policy: _ByIdentity, discount: float | None, grid: Grid) -> _Problem:
    """Shared by the cells of one grid. In another, the same object may hold other data."""
    model = as_model(simulator.value, discount)
    return _Problem(model, as_policy(policy.value, model))


@functools.lru_cache(maxsize=4)
def _dispatcher_after_trial(problem: _Problem) -> Dispatcher:
    model = after_trial(problem.model, InProcess(), with_random(problem.start))
    return Dispatcher(model, InProcess())
