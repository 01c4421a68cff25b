"""The report of a training run."""

import math
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from distrcpi.core.errors import InputError
from distrcpi.core.simulator import defines
from distrcpi.estimation.estimates import smallest_positive
from distrcpi.estimation.queries import sample_states
from distrcpi.evaluation.scores import Score
from distrcpi.reports.page import Page
from distrcpi.runs.folder import RESULT
from distrcpi.runs.iterations import IterationFiles
from distrcpi.runs.rows import HistoryRow
from distrcpi.runs.stored import StoredRun
from distrcpi.storage.files import read_json, reading

_MOST_POINTS = 6000
_SECONDS_FOR_POINTS = 0.006  # for one step each, by `Dynamics.speed`
_HISTORY = (
    "iteration",
    "score",
    "best",
    "states",
    "budget",
    "horizon",
    "rollouts",
    "tied",
    "label_noise",
    "fit_regret",
)


def describe_run(page: Page, run: StoredRun, simulator: Any) -> None:
    page.title = f"Training on {run.simulator.name}"
    unit = _result(page, run)
    page.heading("Learning curve")
    _curve(page, run.rows, unit)
    page.heading("Policy")
    try:
        _policy_map(page, run, simulator)
    except InputError as error:
        if simulator is not None:
            raise
        page.text(f"No map. {error}")
    if len(run.rows) > 1:
        page.heading("Where the budget went")
        _budget(page, IterationFiles(run.path, run.best_iteration or len(run.rows) - 1))
    page.heading("History")
    page.table(_HISTORY, ([getattr(row, name) for name in _HISTORY] for row in run.rows))
    page.heading("Settings")
    page.table(("setting", "value"), ((name, value) for name, value in run.settings.items() if name != "code"))


def _result(page: Page, run: StoredRun) -> str:
    """State the final scores, and return their unit."""
    path = run.path / RESULT
    if not path.exists():
        page.text(f"This run has not finished. Its best iteration so far is {run.best_iteration}.")
        return run.simulator.facts["unit"]
    with reading(path):
        result = read_json(path)
        unit = str(result["unit"])
        reasons = dict(result.get("unscored", {}))
        policy, start = (str(Score(**result["scores"][name])) for name in ("policy", "start"))
    page.text(f"On fresh episodes, in {unit}: iteration {run.best_iteration}, {policy}; the starting policy, {start}.")
    for name, reason in reasons.items():
        page.text(f"The {name} has no score: {reason}.")
    return unit


def _curve(page: Page, rows: list[HistoryRow], unit: str) -> None:
    views = [rows, rows[2:]] if len(rows) > 4 else [rows]
    caption = "Each iteration's score with its 95% interval; the star is the one kept."
    with page.figure("learning-curve", caption, len(views)) as axes:
        for plot, shown in zip(axes, views, strict=True):
            scored = [(row.iteration, row.score, row.score_high) for row in shown if math.isfinite(row.score)]
            iteration, score, high = np.reshape(scored, (-1, 3)).T
            is_kept = iteration == rows[-1].best
            plot.errorbar(iteration, score, high - score, marker="o", capsize=3)
            plot.plot(iteration[is_kept], score[is_kept], "*", markersize=15, zorder=3)
            plot.set(xlabel="iteration", ylabel=unit)
            plot.xaxis.set_major_locator(MaxNLocator(integer=True))


def _policy_map(page: Page, run: StoredRun, simulator: Any) -> None:
    source = run.simulator.rebuild(simulator) if simulator is not None or run.simulator.built_in else None
    policy = run.policy(source)
    model = policy.model
    if source is None:  # the policy sees bare states, and some are stored
        if len(run.rows) < 2:
            raise InputError("The run has no iteration yet.")
        rows = IterationFiles(run.path, len(run.rows) - 1).evidence().features.astype(model.spaces.dtype)
    else:
        count = min(_MOST_POINTS, round(_SECONDS_FOR_POINTS / model.dynamics.speed.step_seconds))
        visitor = None if defines(model.simulator, "sample_state") else policy
        rows = model.dynamics.to_rows(sample_states(source, count, visitor))
    actions = policy.decide(rows)
    colours: dict[str, Any] = {"cmap": "tab10", "vmin": -0.5, "vmax": 9.5} if actions.max() < 10 else {}
    caption = "The action taken in sampled states, over the first two numbers of the state."
    with page.figure("policy-map", caption) as (plot,):
        _scatter(plot, rows, actions, "action", **colours)


def _scatter(plot: Any, points: np.ndarray, values: np.ndarray, name: str, axis: str = "state", **colours: Any) -> None:
    if points.shape[1] == 1:
        plot.scatter(points[:, 0], values, s=12)
        plot.set(xlabel=f"{axis}[0]", ylabel=name)
        return
    x, y = points[:, :2].T.astype(float)
    if (x == x.round()).all() and (y == y.round()).all():  # move apart the states that share a point
        x, y = np.array([x, y]) + np.random.default_rng(0).uniform(-0.35, 0.35, (2, len(x)))
    dots = plot.scatter(x, y, c=values, s=7, linewidths=0, **colours)
    plot.set(xlabel=f"{axis}[0]", ylabel=f"{axis}[1]")
    if colours.get("cmap") == "tab10":
        plot.legend(
            dots.legend_elements(num=None)[0], np.unique(values), title=name, loc="upper left", bbox_to_anchor=(1, 1)
        )
    else:
        plot.figure.colorbar(dots, label=name, format="%g")


def _budget(page: Page, files: IterationFiles) -> None:
    evidence = files.evidence()
    totals = files.rollouts_by_action()
    spent = evidence.count.sum(axis=1)
    gap = smallest_positive(evidence.regret)
    caption = f"Iteration {files.number}'s rollouts: by state, by how close the call was, and by action."
    with page.figure("budget", caption, 3) as (by_state, by_gap, by_action):
        colours = {"norm": LogNorm(max(spent.min(), 1), max(spent.max(), 2))}
        _scatter(by_state, evidence.features[spent > 0], spent[spent > 0], "rollouts", "feature", **colours)
        by_gap.scatter(gap[gap < np.inf], spent[gap < np.inf], s=5, alpha=0.5, linewidths=0)
        by_gap.set(xlabel="lead of the best action", ylabel="rollouts in the state", ylim=0)
        by_action.stairs(totals, np.arange(len(totals) + 1) - 0.5, fill=True)
        by_action.set(xlabel="action", ylabel="rollouts")
        by_action.xaxis.set_major_locator(MaxNLocator(integer=True))
