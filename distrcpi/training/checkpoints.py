"""A history that is kept in a run folder, and the conversion between the loop's state and the folder's format."""

from pathlib import Path
from typing import Any

from distrcpi.evaluation.comparison import Gain
from distrcpi.learning.evidence import Evidence
from distrcpi.models.model import Model
from distrcpi.plugins.names import title_of
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.policies.functions import FunctionPolicy
from distrcpi.policies.loading import kind_of
from distrcpi.runs.folder import RunFolder
from distrcpi.runs.iterations import IterationFiles, Products
from distrcpi.runs.manifest import manifest_of
from distrcpi.runs.rows import HistoryRow
from distrcpi.storage.estimators import Trust, trust_in, trust_nothing
from distrcpi.training.history import (
    Diagnosis,
    History,
    Iteration,
    Past,
    Performance,
    Seconds,
    Spending,
    Standing,
    Verdict,
)
from distrcpi.training.presets import given_states, state_count
from distrcpi.training.settings import LIMITS, PLUGINS, Settings


class StoredHistory(History):
    """It begins with what the folder holds. The caller holds the folder's lock."""

    def __init__(self, path: Path, model: Model, settings: Settings) -> None:
        super().__init__(settings["policy"])
        self._trusts = {name: _trust_in(settings[name]) for name in ("learner", "critic")}
        self._folder = RunFolder(path, manifest_of(model, _shown(model, settings), _code(settings)))
        self.past = Past(tuple(map(from_row, self._folder.rows)))

    def policy(self, number: int) -> Policy:
        if number not in self._policies:
            self._policies[number] = IterationFiles(self._folder.path, number).policy(self._trusts["learner"])
        return super().policy(number)

    def critic(self, number: int) -> Critic | None:
        if number not in self._critics:
            self._critics[number] = IterationFiles(self._folder.path, number).critic(self._trusts["critic"])
        return super().critic(number)

    def latest(self, number: int) -> Policy | None:
        if number not in self._latest:
            return IterationFiles(self._folder.path, number).latest()
        return super().latest(number)

    def evidence(self, number: int) -> Evidence:
        if number not in self._evidence:
            return IterationFiles(self._folder.path, number).evidence()
        return super().evidence(number)

    def add(self, iteration: Iteration, products: Products | None = None) -> None:
        super().add(iteration, products)
        self._folder.add(as_row(iteration), products)

    def finish(self, summary: dict[str, Any]) -> None:
        self._folder.finish(summary)


def _trust_in(learner: object) -> Trust:
    estimator = getattr(learner, "estimator", None)
    return trust_nothing if estimator is None else trust_in(estimator)


def _shown(model: Model, settings: Settings) -> dict[str, Any]:
    """With `_code`, all that decides a run's numbers. The other settings only say where it stops."""
    shown = {name: value for name, value in settings.items() if name not in LIMITS}
    shown |= {name: title_of(settings[name]) for name in PLUGINS}
    return shown | {
        "policy": kind_of(settings["policy"]),
        "states": state_count(settings),
        "discount": model.objective.discount,
    }


def _code(settings: Settings) -> dict[str, object]:
    code = {name: settings[name] for name in PLUGINS}
    if isinstance(settings["policy"], FunctionPolicy):
        code["policy"] = settings["policy"].function
    return code | {"states": given_states(settings)}


def as_row(iteration: Iteration) -> HistoryRow:
    number, (performance, gain, standing), spending, diagnosis, seconds, least_work = iteration
    return HistoryRow(
        iteration=number,
        score=performance.score,
        score_low=performance.low,
        score_high=performance.high,
        episode_steps=performance.episode_steps,
        episodes=performance.episodes,
        gain=gain.mean,
        gain_stderr=gain.stderr,
        least_work=least_work,
        time_rollouts=seconds.rollouts,
        time_fit=seconds.fit,
        time_evaluate=seconds.evaluate,
        **standing._asdict(),
        **spending._asdict(),
        **diagnosis._asdict(),
    )


def from_row(row: HistoryRow) -> Iteration:
    def columns(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: getattr(row, name) for name in names}

    performance = Performance(low=row.score_low, high=row.score_high, **columns(("score", "episode_steps", "episodes")))
    return Iteration(
        row.iteration,
        Verdict(performance, Gain(mean=row.gain, stderr=row.gain_stderr), Standing(**columns(Standing._fields))),
        Spending(**columns(Spending._fields)),
        Diagnosis(**columns(Diagnosis._fields)),
        Seconds(rollouts=row.time_rollouts, fit=row.time_fit, evaluate=row.time_evaluate),
        row.least_work,
    )
