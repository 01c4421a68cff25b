"""Run one cell, whole and in-process, on whichever worker gets it."""

import functools
import os
import socket
from typing import Any

import numpy as np

from distrcpi.allocators.uniform import Uniform
from distrcpi.executors.base import InProcess
from distrcpi.policies.base import Policy
from distrcpi.policies.loading import as_policy
from distrcpi.rollouts.blocks import Recipe
from distrcpi.simulators.loading import as_model
from distrcpi.sweeps.grid import Grid
from distrcpi.training import pilot
from distrcpi.training.arena import Count
from distrcpi.training.candidates import columns_of
from distrcpi.training.check import vetted, with_random
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.estimates import RolloutSet
from distrcpi.training.evaluation import Score
from distrcpi.training.journal import Journal
from distrcpi.training.queries import draw_states
from distrcpi.training.settings import CHECKS, Settings, resolve_settings
from distrcpi.training.train import run

LABEL_STATES, LABEL_BUDGET, TRUTH = 400, 10, 4000
"""Defaults when measuring labels."""


class _Same:
    """Makes any object a cache key, by identity."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: Any) -> bool:
        return self.value is other.value


@functools.lru_cache(maxsize=4)
def _prepared(
    grid: Grid, simulator: _Same, policy: _Same, discount: float | None, running: bool
) -> tuple[Dispatcher, Policy]:
    model = as_model(simulator.value, discount)
    rule = as_policy(policy.value, model)
    model = vetted(model, InProcess(), with_random(rule)) if running else model
    return Dispatcher(model, InProcess()), rule


def settings_of(grid: Grid, number: int, running: bool) -> tuple[Dispatcher, Settings, dict[str, Any]]:
    values = {name: choice.value for name, choice in grid.choices(number).items()}
    work, rule = _prepared(grid, _Same(values["simulator"]), _Same(values["policy"]), values["discount"], running)
    return work, resolve_settings(work.model, **{name: values[name] for name in CHECKS} | {"policy": rule}), values


def run_cell(grid: Grid, number: int) -> dict[str, Any]:
    work, settings, values = settings_of(grid, number, running=True)
    if values["measure"] == "labels":
        row = _labels(work, settings, values["truth"] or TRUTH)
    else:
        count = Count.exactly(values["episodes"]) if values["episodes"] else pilot.default_episodes(work.model)
        row = _training(settings, count)
    return row | {"worker_host": socket.gethostname(), "worker_pid": os.getpid()}


def _training(settings: Settings, episodes: Count) -> dict[str, Any]:
    result = run(settings, InProcess(), Journal(settings.start), episodes=episodes)
    summary = result.summary()
    row = {
        name: summary[name]
        for name in ("score", "start_score", "unit", "higher_is_better", "best_iteration", "rollouts", "steps")
    }
    return row | {"score_stderr": result.score.stderr, "curve": [record.score for record in result.records]}


def _labels(work: Dispatcher, settings: Settings, truth: int) -> dict[str, Any]:
    """How often the allocator's choice has a true Q below the best."""
    horizon = settings.horizon or pilot.longest_horizon(work.model)
    recipe = Recipe(settings.seed, 0, horizon, work.model.objective.discount, settings.paired)
    judge, count = recipe._replace(iteration=1, paired=True), settings.states or LABEL_STATES
    states, regret = _ground_truth(work, settings.start, judge, count, truth, settings.sampling != "visited")
    q = RolloutSet(work, settings.start, recipe, states).estimate(settings.allocator, settings.budget or LABEL_BUDGET)
    guess = regret.mean(axis=1, where=np.isfinite(regret))  # in a state that the budget never reached
    loss = np.where(q.best >= 0, regret[np.arange(count), q.best], guess)
    row = {"wrong": float((loss > 0).mean()), "regret": float(loss.mean()), "rollouts": q.rollouts, "steps": q.steps}
    stderr = Score.of(100.0 * (loss > 0)).stderr if count > 1 else None
    return row | {
        "score": 100 * row["wrong"],
        "score_stderr": stderr,
        "unit": "% wrong labels",
        "higher_is_better": False,
    }


@functools.lru_cache(maxsize=4)
def _ground_truth(
    work: Dispatcher, rule: Policy, recipe: Recipe, count: int, budget: int, spread: bool
) -> tuple[np.ndarray, np.ndarray]:
    states = draw_states(work, rule, count, recipe.seed, spread=spread)
    return states, RolloutSet(work, rule, recipe, states).estimate(Uniform(), budget).regret


def planned_rollouts(grid: Grid, number: int) -> float | None:
    """The most that a cell's budget allows, or None where the run chooses its own sizes."""
    work, settings, values = settings_of(grid, number, running=False)
    if values["measure"] == "labels":
        each = (settings.budget or LABEL_BUDGET) + (values["truth"] or TRUTH)
        return (settings.states or LABEL_STATES) * work.model.spaces.n_actions * each
    if settings.budget is None or settings.iterations is None:
        return None
    return (
        (settings.states or pilot.scale_of(work.model).states)
        * columns_of(work.model)
        * settings.budget
        * settings.iterations
    )
