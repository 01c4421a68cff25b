"""Classification-based policy iteration."""

import time
from dataclasses import dataclass

from distrcpi.runs.iterations import Products
from distrcpi.training.context import Context
from distrcpi.training.diagnosis import diagnose
from distrcpi.training.history import Iteration, Past, Seconds
from distrcpi.training.parts.acceptance import Acceptance
from distrcpi.training.parts.allocation import Allocation
from distrcpi.training.parts.fitting import Fitting
from distrcpi.training.parts.labelling import Labelling
from distrcpi.training.parts.states import StateSource
from distrcpi.training.parts.stopping import Stopping


@dataclass(frozen=True)
class Method:
    """The parts of the loop, in the order in which an iteration uses them."""

    states: StateSource
    allocation: Allocation
    labelling: Labelling
    fitting: Fitting
    acceptance: Acceptance
    stopping: Stopping


class Listener:
    """Hears of a run's progress. Subclass it, and pass it as `train(progress=)`."""

    def rollouts(self, share: float) -> None:
        """This much more of the iteration's budget has been run."""

    def iteration(self, iteration: Iteration, *, resumed: bool) -> None:
        """An iteration has finished, or has been read from the run folder."""


def run_loop(method: Method, context: Context, listener: Listener) -> Past:
    """Go through the iterations that the history has already, and then add more, until it is time to stop."""
    history = context.history
    stored = len(history.past.iterations)
    if not stored:
        history.add(Iteration(0, method.acceptance.start(context)))
    number = 0
    while True:
        past = history.past.up_to(number)
        listener.iteration(past.last, resumed=number < stored)
        if method.stopping.has_finished(past):
            return past
        number += 1
        if number >= stored:
            history.add(*_iterate(method, context, past, listener))


def _iterate(method: Method, context: Context, past: Past, listener: Listener) -> tuple[Iteration, Products]:
    started = time.perf_counter()
    rollout_set = method.states.draw(context, past)
    estimates, spending = method.allocation.estimate(context, past, rollout_set, listener.rollouts)
    evidence = method.labelling.evidence(context, past, estimates)
    estimated = time.perf_counter()

    pooled = method.labelling.pooled(context, past, evidence, spending.budget)
    labels = method.labelling.choices(past, estimates)
    policies = method.fitting.fit(context, past, pooled, labels, method.labelling.tie_weight)
    policy = method.acceptance.screen(context, past, policies, estimates)
    fitted = time.perf_counter()

    verdict = method.acceptance.judge(context, past, policy, estimates)
    diagnosis = diagnose(context.model, policy or context.current_policy(past), estimates)
    seconds = Seconds(estimated - started, fitted - estimated, time.perf_counter() - fitted)
    return Iteration(past.next_number, verdict, spending, diagnosis, seconds), Products(estimates, evidence, policy)
