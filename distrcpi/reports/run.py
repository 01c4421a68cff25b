"""The report of a training run."""

import math
from operator import attrgetter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from distrcpi.core.errors import InputError
from distrcpi.core.simulator import defines
from distrcpi.estimation.estimates import smallest_positive
from distrcpi.estimation.queries import sample_states
from distrcpi.evaluation.scores import Score
from distrcpi.policies.calling import CallablePolicy
from distrcpi.reports.page import Page
from distrcpi.reports.scatter import axis_labels, scatter_categories, scatter_numbers
from distrcpi.runs.folder import RESULT
from distrcpi.runs.iterations import IterationFiles
from distrcpi.runs.rows import HistoryRow
from distrcpi.runs.stored import StoredRun
from distrcpi.simulators.loading import ModelLike
from distrcpi.storage.files import reading
from distrcpi.storage.json_files import read_json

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


def describe_run(page: Page, run: StoredRun, simulator: ModelLike | None) -> None:
    page.title = f"Training on {run.simulator.name}"
    unit = _add_result(page, run)
    _add_learning_curve(page, run.rows, unit)
    _add_policy(page, run, simulator)
    if len(run.rows) > 1:
        _add_budget(
            page, IterationFiles(run.path, run.best_iteration or len(run.rows) - 1), run.simulator.names.features
        )
    _add_history(page, run.rows)
    _add_settings(page, run)


def _add_result(page: Page, run: StoredRun) -> str:
    """State the final scores, and return their unit."""
    path = run.path / RESULT
    if not path.exists():
        page.text(f"This run has not finished. Its best iteration so far is {run.best_iteration}.")
        return run.simulator.facts["unit"]
    with reading(path):
        result = read_json(path)
        unit = str(result["unit"])
        reasons = dict(result.get("unscored", {}))
        policy = str(Score(**result["scores"]["policy"]))
        start = str(Score(**result["scores"]["start"]))
        measures = [_measure_row(measure) for measure in result.get("measures", {}).values()]
    page.text(f"On fresh episodes, in {unit}: iteration {run.best_iteration}, {policy}; the starting policy, {start}.")
    for name, reason in reasons.items():
        page.text(f"The {name} has no score: {reason}.")
    if measures:
        page.table(("measure", "policy", "start", "difference"), measures)
    return unit


def _measure_row(measure: dict) -> list[str]:
    scores = [*measure["scores"].values(), *measure["differences"].values()]
    return [str(measure["unit"]), *(str(Score(**score)) for score in scores)]


def _add_learning_curve(page: Page, rows: list[HistoryRow], unit: str) -> None:
    """A long run has a second panel, without the first iterations, whose large gains would hide the later ones."""
    panels = [rows, rows[2:]] if len(rows) > 4 else [rows]
    caption = "Each iteration's score with its 95% interval; the star is the one kept."
    page.heading("Learning curve")
    with page.figure("learning-curve", caption, len(panels)) as plots:
        for plot, shown in zip(plots, panels, strict=True):
            _draw_scores(plot, shown, unit)


def _draw_scores(plot: Axes, rows: list[HistoryRow], unit: str) -> None:
    scored = [row for row in rows if math.isfinite(row.score)]
    iteration = np.array([row.iteration for row in scored], float)
    score = np.array([row.score for row in scored], float)
    high = np.array([row.score_high for row in scored], float)
    is_kept = iteration == rows[-1].best
    plot.errorbar(iteration, score, high - score, marker="o", capsize=3)
    plot.plot(iteration[is_kept], score[is_kept], "*", markersize=15, zorder=3)
    plot.set(xlabel="iteration", ylabel=unit)
    plot.xaxis.set_major_locator(MaxNLocator(integer=True))


def _add_policy(page: Page, run: StoredRun, simulator: ModelLike | None) -> None:
    page.heading("Policy")
    try:
        _add_policy_map(page, run, simulator)
    except InputError as error:
        if simulator is not None:
            raise
        page.text(f"No map. {error}")


def _add_policy_map(page: Page, run: StoredRun, simulator: ModelLike | None) -> None:
    if simulator is None and not run.simulator.built_in:
        policy = run.policy()
        states = _stored_states(run, policy)
    else:
        simulator = run.simulator.rebuild(simulator)
        policy = run.policy(simulator)
        states = _sampled_states(simulator, policy)
    actions = policy.decide(states)
    model = policy.model
    chosen = "first part of the action" if model.spaces.parts else "action"
    caption = f"The {chosen} taken in sampled states, over the first two numbers of the state."
    with page.figure("policy-map", caption) as (plot,):
        points = model.codec.own_states(states)
        action_names = () if model.spaces.parts else model.names.actions
        scatter_categories(plot, points, axis_labels("state", model.names.state), actions, chosen, action_names)


def _stored_states(run: StoredRun, policy: CallablePolicy) -> np.ndarray:
    """A policy that needs no simulator sees bare states, so the stored features are states."""
    if len(run.rows) < 2:
        raise InputError("The run has no iteration yet.")
    evidence = IterationFiles(run.path, len(run.rows) - 1).evidence()
    rows = evidence.features.astype(policy.model.spaces.dtype)
    return policy.model.codec.states(policy.model.codec.own_states(rows))


def _sampled_states(simulator: ModelLike, policy: CallablePolicy) -> np.ndarray:
    model = policy.model
    count = min(_MOST_POINTS, round(_SECONDS_FOR_POINTS / model.dynamics.speed.step_seconds))
    visitor = None if defines(model.simulator, "sample_state") else policy
    return model.dynamics.to_rows(model.codec.states(sample_states(simulator, count, visitor)))


def _add_budget(page: Page, files: IterationFiles, feature_names: tuple[str, ...]) -> None:
    evidence = files.evidence()
    totals = files.rollouts_by_action()
    spent = evidence.count.sum(axis=1)
    caption = f"Iteration {files.number}'s rollouts: by state, by how close the call was, and by action."
    page.heading("Where the budget went")
    with page.figure("budget", caption, 3) as (by_state, by_lead, by_action):
        _draw_by_state(by_state, evidence.features, axis_labels("feature", feature_names), spent)
        _draw_by_lead(by_lead, smallest_positive(evidence.shortfall), spent)
        _draw_by_action(by_action, totals)


def _draw_by_state(plot: Axes, features: np.ndarray, labels: list[str], spent: np.ndarray) -> None:
    scale = LogNorm(max(spent.min(), 1), max(spent.max(), 2))
    reached = spent > 0
    scatter_numbers(plot, features[reached], labels, spent[reached], "rollouts", scale)


def _draw_by_lead(plot: Axes, lead: np.ndarray, spent: np.ndarray) -> None:
    has_lead = lead < np.inf
    plot.scatter(lead[has_lead], spent[has_lead], s=5, alpha=0.5, linewidths=0)
    plot.set(xlabel="lead of the best action", ylabel="rollouts in the state", ylim=0)


def _draw_by_action(plot: Axes, totals: np.ndarray) -> None:
    plot.stairs(totals, np.arange(len(totals) + 1) - 0.5, fill=True)
    plot.set(xlabel="action", ylabel="rollouts")
    plot.xaxis.set_major_locator(MaxNLocator(integer=True))


def _add_history(page: Page, rows: list[HistoryRow]) -> None:
    page.heading("History")
    page.table(_HISTORY, map(attrgetter(*_HISTORY), rows))


def _add_settings(page: Page, run: StoredRun) -> None:
    page.heading("Settings")
    page.table(("setting", "value"), [(name, value) for name, value in run.settings.items() if name != "code"])
