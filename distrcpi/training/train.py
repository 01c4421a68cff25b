"""`train`, and its result."""

import logging
import math
import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from distrcpi.executors import open_executor
from distrcpi.executors.base import Executor
from distrcpi.policies.calling import CallablePolicy
from distrcpi.simulators.loading import as_model
from distrcpi.storage.files import holding
from distrcpi.training.arena import Count
from distrcpi.training.check import vetted, with_random
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.evaluation import Evaluation, Score
from distrcpi.training.journal import Journal, Record, RunFolder, history_table
from distrcpi.training.loop import Listener, Trainer
from distrcpi.training.manifest import MANIFEST
from distrcpi.training.plan import MAX_STALLS
from distrcpi.training.settings import Settings, resolve_settings
from distrcpi.training.warming import compile_ahead

_COARSE = 5e-3  # a relative error of the last gain that may hide a real one


@dataclass(frozen=True, repr=False)
class Result:
    policy: CallablePolicy
    """The best policy found: the starting one, unless another beat it."""
    evaluation: Evaluation
    """"policy" against "start", on fresh paired episodes."""
    records: list[Record]
    start_name: str

    @property
    def history(self) -> Any:
        """An Arrow table with a row for each iteration; 0 is the starting policy."""
        return history_table(self.records)

    @property
    def score(self) -> Score:
        return self.evaluation["policy"]

    @property
    def best_iteration(self) -> int:
        return self.records[-1].best

    def summary(self) -> dict[str, Any]:
        return {
            "score": self.score.mean,
            "interval": [self.score.low, self.score.high],
            "start": self.start_name,
            "start_score": self.evaluation["start"].mean,
            "best_iteration": self.best_iteration,
            "iterations": len(self.records) - 1,
            "rollouts": sum(record.rollouts for record in self.records),
            "steps": sum(record.steps for record in self.records),
        } | self.evaluation.to_dict()

    def __repr__(self) -> str:
        return f"Kept iteration {self.best_iteration} of {len(self.records) - 1}\n{self.evaluation}"


def train(
    simulator: Any,
    policy: Any = None,
    *,
    allocator: Any = None,
    labels: Any = None,
    learner: Any = None,
    states: Any = None,
    sampling: str | None = None,
    budget: float | None = None,
    horizon: int | None = None,
    discount: float | None = None,
    iterations: int | None = None,
    paired: bool | None = None,
    textbook: bool = False,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    timeout: float | None = None,
    out: str | os.PathLike | None = None,
    progress: Listener | None = None,
) -> Result:
    """Learn a policy, starting from `policy`, else the simulator's baseline, else random actions.

    `budget` is the mean number of rollouts for an allowed state-action pair. Sizes that are left out
    follow from the problem. With `out`, every iteration is stored there and the same call resumes.
    docs/training.md describes each setting.
    """
    settings = resolve_settings(
        as_model(simulator, discount),
        policy=policy,
        allocator=allocator,
        labels=labels,
        learner=learner,
        states=states,
        sampling=sampling,
        budget=budget,
        horizon=horizon,
        iterations=iterations,
        paired=paired,
        textbook=textbook,
        seed=seed,
    )
    with ExitStack() as stack:
        journal = Journal(settings.start)
        if out is not None:
            stack.enter_context(holding(Path(out), MANIFEST))
            journal = RunFolder(Path(out), settings)
        executor = stack.enter_context(open_executor(workers, ray, timeout))
        executor.errand(compile_ahead, (settings.model,), long_job=settings.iterations is None)
        model = vetted(settings.model, executor, with_random(settings.start))
        result = run(replace(settings, model=model), executor, journal, progress)
    if advice := _advice(result.records):
        logging.getLogger("distrcpi").warning(advice)
    return result


def run(
    settings: Settings,
    executor: Executor,
    journal: Journal,
    listener: Listener | None = None,
    episodes: Count | None = None,
) -> Result:
    trainer = Trainer(settings, Dispatcher(settings.model, executor), journal, listener or Listener())
    records = trainer.run()
    policy = CallablePolicy(settings.model, journal.rule(records[-1].best))
    result = Result(policy, trainer.judge.final(records, episodes), records, settings.start_name)
    journal.finish(result.summary())
    return result


def _advice(records: list[Record]) -> str:
    """Why a run that ended in noise, or kept its starting policy, may have done so."""
    last = records[-1]
    if last.best or not last.iteration:
        noisy = last.stalls >= MAX_STALLS and (last.setback or last.gain_stderr > _COARSE * abs(last.score))
        return "The last iterations were limited by noise, so a larger budget may find a better policy." * noisy
    if last.gain == -math.inf:
        return (
            "No iteration beat the starting policy, so it is kept. The last had no score: it is unstable, or some of "
            "its episodes never end. More iterations may help, as may max_steps if episodes should be cut short."
        )
    if last.tied > 0.98:
        return (
            f"All actions tied in {last.tied:.0%} of the states, so there was little to learn from. Rewards may be too "
            f"sparse, or the horizon of {last.horizon} too short: raise the horizon or the budget, define sample_state "
            "to start nearer the rewards, or start from a better policy."
        )
    return (
        f"No iteration beat the starting policy, so it is kept. {last.label_noise:.0%} of the last labels were within "
        f"noise (a larger budget helps), and the classifier lost {last.fit_regret:.3g} a state against them (more "
        "states, better features or a larger learner help)."
    )
