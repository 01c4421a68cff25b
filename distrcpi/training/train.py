"""`train`."""

import inspect
import logging
import os
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Unpack

from distrcpi.checks.trial import after_trial, with_random
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.executors import open_executor
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.loading import PolicyLike, kind_of
from distrcpi.runs.manifest import MANIFEST
from distrcpi.simulators.loading import ModelLike, as_model
from distrcpi.storage.leases import holding
from distrcpi.training.checkpoints import StoredHistory
from distrcpi.training.context import Context
from distrcpi.training.history import History
from distrcpi.training.loop import Listener, run_loop
from distrcpi.training.methods import assemble
from distrcpi.training.presets import complete
from distrcpi.training.progress import ProgressBar
from distrcpi.training.result import Result
from distrcpi.training.settings import SETTINGS, Keywords, Settings
from distrcpi.training.warming import compile_ahead

_FINAL_SHARE = 1 / 3  # of the evaluation allowance


def train(
    simulator: ModelLike,
    policy: PolicyLike | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    timeout: float | None = None,
    out: str | os.PathLike | None = None,
    progress: Listener | bool = True,
    **keywords: Unpack[Keywords],
) -> Result:
    """Learn a policy. Sizes that are left out follow from the problem.

    Args:
        simulator: A `Simulator` or its class, a `TabularMDP` or a Gymnasium environment; or a built-in model's name,
            `file.py:Class`, `module:Class`, `gym:ID` or the path of a table.
        {settings}
        workers: How many processes run rollouts. Default: every usable CPU. 1 runs them in this process.
        ray: "local" to start a private Ray, or "auto" or HOST:PORT to join a cluster.
        timeout: The seconds without progress after which a worker counts as hung. Default: 300.
        out: A folder in which every iteration is stored. The same call then resumes.
        progress: Whether to show a bar in a terminal or a notebook; or a `distrcpi.training.loop.Listener`.

    Example:
        >>> result = distrcpi.train("mountain-car", states=300, budget=10, iterations=2)
        >>> result.score.mean < result.evaluation["start"].mean
        True
        >>> result.policy([-0.5, 0.01]) in (0, 1, 2)
        True
    """
    started = time.monotonic()
    model = as_model(simulator, keywords.get("discount"))
    settings = complete(model, {**keywords, "policy": policy})
    with ExitStack() as stack:
        if out is None:
            history = History(settings["policy"])
        else:
            stack.enter_context(holding(Path(out), MANIFEST))
            history = StoredHistory(Path(out), model, settings)
        if progress is True:
            progress = stack.enter_context(closing(ProgressBar(settings["time_limit"])))
        executor = stack.enter_context(open_executor(workers, ray, timeout))
        executor.prepare(compile_ahead, (model,), long_job=settings["iterations"] is None)
        model = after_trial(model, executor, with_random(settings["policy"]))
        result = run_training(Dispatcher(model, executor), settings, history, progress or None, started=started)
    if result.advice and not result.best_iteration:
        logging.getLogger("distrcpi").warning(result.advice)
    return result


def run_training(
    dispatcher: Dispatcher,
    settings: Settings,
    history: History,
    listener: Listener | None = None,
    final_episodes: EpisodeCount | None = None,
    started: float | None = None,
) -> Result:
    """Run the loop, and then score its choice on episodes that played no part in making it."""
    model = dispatcher.model
    context = Context(dispatcher, history, settings["seed"])
    method = assemble(model, settings, started or time.monotonic(), stored=history.past.next_number)
    past = run_loop(method, context, listener or Listener())
    policies = {"policy": history.policy(past.standing.best), "start": history.policy(0)}
    evaluator = context.new_evaluator("final")
    evaluation = evaluator.evaluate(policies, final_episodes or evaluator.allowance.episodes(_FINAL_SHARE))
    critic = history.critic(past.critic_of(past.standing.current) or past.last.number)
    policy = CallablePolicy(model, policies["policy"])
    result = Result(policy, evaluation, kind_of(policies["start"]), past.iterations, critic)
    history.finish(result.summary())
    return result


def _show_settings_in_help(function: Any) -> None:
    """Let `help` and a notebook's hints list each setting, as if it were written out above."""
    signature = inspect.signature(function)
    simulator, policy, *others, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=SETTINGS[name].default)
        for name in Keywords.__annotations__
    ]
    function.__signature__ = signature.replace(parameters=[simulator, policy, *keywords, *others])
    lines = [f"{name}: {setting.help}" for name, setting in SETTINGS.items()]
    function.__doc__ = (inspect.getdoc(function) or "").replace("{settings}", "\n    ".join(lines))


_show_settings_in_help(train)
