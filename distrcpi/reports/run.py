"""The report of a training run."""

from typing import Any

import numpy as np
import pyarrow.parquet as pq
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from distrcpi.core.errors import InputError
from distrcpi.learning.evidence import Evidence
from distrcpi.reports.page import Page
from distrcpi.storage import records
from distrcpi.storage.files import read_json, reading
from distrcpi.storage.records import Kind
from distrcpi.training.evaluation import Score
from distrcpi.training.journal import Record, folder_of
from distrcpi.training.queries import sample_states
from distrcpi.training.stored import StoredRun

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
    page.title, unit, best = f"Training on {run.about['name']}", run.about["unit"], run.records[-1].best
    if (run.path / "result.json").exists():
        with reading(run.path / "result.json"):
            result = read_json(run.path / "result.json")
            unit, reasons = str(result["unit"]), dict(result.get("unscored", {}))
            policy, start = (str(Score(**result["scores"][name])) for name in ("policy", "start"))
        page.text(f"On fresh episodes, in {unit}: iteration {best}, {policy}; the starting policy, {start}.")
        for name, reason in reasons.items():
            page.text(f"The {name} has no score: {reason}.")
    else:
        page.text(f"This run has not finished. Its best iteration so far is {best}.")
    page.heading("Learning curve")
    _curve(page, run.records, unit)
    page.heading("Policy")
    try:
        _policy_map(page, run, simulator)
    except InputError as error:
        if simulator is not None:
            raise
        page.text(f"No map. {error}")
    if len(run.records) > 1:
        page.heading("Where the budget went")
        _budget(page, run, best or len(run.records) - 1)
    page.heading("History")
    page.table(_HISTORY, ([getattr(record, name) for name in _HISTORY] for record in run.records))
    page.heading("Settings")
    page.table(("setting", "value"), ((name, value) for name, value in run.settings.items() if name != "code"))


def _curve(page: Page, history: list[Record], unit: str) -> None:
    views = [history, history[2:]] if len(history) > 4 else [history]
    with page.figure(
        "learning-curve", "Each iteration's score with its 95% interval; the star is the one kept.", len(views)
    ) as axes:
        for plot, shown in zip(axes, views, strict=True):
            points = np.array([(r.iteration, r.score, r.score_high) for r in shown])
            x, y, high = points[np.isfinite(points[:, 1])].T
            plot.errorbar(x, y, high - y, marker="o", capsize=3)
            plot.plot(x[x == history[-1].best], y[x == history[-1].best], "*", markersize=15, zorder=3)
            plot.set(xlabel="iteration", ylabel=unit)
            plot.xaxis.set_major_locator(MaxNLocator(integer=True))


def _policy_map(page: Page, run: StoredRun, simulator: Any) -> None:
    source = run.simulator(simulator) if simulator is not None or run.about["built_in"] else None
    policy = run.policy(source)
    model = policy.model
    if source is None:  # the policy sees bare states, and some are stored
        if len(run.records) < 2:
            raise InputError("The run has no iteration yet.")
        rows = _evidence(run, len(run.records) - 1).features.astype(model.spaces.dtype)
    else:
        visited = None if hasattr(model.simulator, "sample_state") else policy
        rows = model.dynamics.to_rows(sample_states(source, 6000 if model.dynamics.compiles else 600, visited))
    actions = policy.decide(rows)
    colours: dict[str, Any] = {"cmap": "tab10", "vmin": -0.5, "vmax": 9.5} if actions.max() < 10 else {}
    with page.figure("policy-map", "The action taken in sampled states, over the first two numbers of the state.") as (
        plot,
    ):
        _scatter(plot, rows, actions, "action", **colours)


def _evidence(run: StoredRun, iteration: int) -> Evidence:
    return records.read(folder_of(run.path, iteration) / "evidence.npz", [Kind("Evidence", Evidence)])


def _scatter(plot: Any, points: np.ndarray, values: np.ndarray, name: str, axis: str = "state", **colours: Any) -> None:
    if points.shape[1] == 1:
        plot.scatter(points[:, 0], values, s=12)
        plot.set(xlabel=f"{axis}[0]", ylabel=name)
        return
    x, y = points[:, :2].T.astype(float)
    if (x == x.round()).all() and (y == y.round()).all():  # spread the states that share a point
        x, y = np.array([x, y]) + np.random.default_rng(0).uniform(-0.35, 0.35, (2, len(x)))
    dots = plot.scatter(x, y, c=values, s=7, linewidths=0, **colours)
    plot.set(xlabel=f"{axis}[0]", ylabel=f"{axis}[1]")
    if colours.get("cmap") == "tab10":
        plot.legend(
            dots.legend_elements(num=None)[0], np.unique(values), title=name, loc="upper left", bbox_to_anchor=(1, 1)
        )
    else:
        plot.figure.colorbar(dots, label=name, format="%g")


def _budget(page: Page, run: StoredRun, iteration: int) -> None:
    path, evidence = folder_of(run.path, iteration) / "q.parquet", _evidence(run, iteration)
    with reading(path):
        q = pq.read_table(path, columns=["action", "count"])
    spent = evidence.count.sum(axis=1)
    gap = np.where(evidence.regret > 0, evidence.regret, np.inf).min(axis=1)
    caption = f"Iteration {iteration}'s rollouts: by state, by how close the call was, and by action."
    with page.figure("budget", caption, 3) as (by_state, by_gap, by_action):
        colours = {"norm": LogNorm(max(spent.min(), 1), max(spent.max(), 2))}
        _scatter(by_state, evidence.features[spent > 0], spent[spent > 0], "rollouts", "feature", **colours)
        by_gap.scatter(gap[gap < np.inf], spent[gap < np.inf], s=5, alpha=0.5, linewidths=0)
        by_gap.set(xlabel="lead of the best action", ylabel="rollouts in the state", ylim=0)
        totals = np.bincount(q["action"].to_numpy(), q["count"].to_numpy())
        by_action.stairs(totals, np.arange(len(totals) + 1) - 0.5, fill=True)
        by_action.set(xlabel="action", ylabel="rollouts")
        by_action.xaxis.set_major_locator(MaxNLocator(integer=True))
