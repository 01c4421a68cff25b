"""Classification-based policy iteration."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from distrcpi.core.keys import generator
from distrcpi.learning.critics import CriticLearner, NoCritic
from distrcpi.runs.iterations import Products
from distrcpi.training.broadcast import Agent
from distrcpi.training.context import Context
from distrcpi.training.diagnosis import diagnose
from distrcpi.training.fitter import Fitter
from distrcpi.training.history import Iteration, Past, Seconds, Spending
from distrcpi.training.parts.acceptance import Acceptance
from distrcpi.training.parts.allocation import Allocation
from distrcpi.training.parts.fitting import Fitting
from distrcpi.training.parts.scanning import Scanning
from distrcpi.training.parts.sizes import Sizes
from distrcpi.training.parts.states import StateSource
from distrcpi.training.parts.stopping import Stopping
from distrcpi.training.sampling import Sampler


@dataclass(frozen=True)
class Method:
    """The parts of the loop, in the order in which an iteration uses them."""

    sizes: Sizes
    scanning: Scanning
    states: StateSource
    allocation: Allocation
    fitting: Fitting
    critic: CriticLearner
    acceptance: Acceptance
    stopping: Stopping


class Listener:
    """Hears of a run's progress. Subclass it, and pass it as `train(progress=)`."""

    def work(self, done: float, most: float) -> None:
        """So much of the work is done. The run may end before the `most`, which is infinite if the clock decides."""

    def iteration(self, iteration: Iteration, *, resumed: bool) -> None:
        """An iteration has finished, or has been read from the run folder."""


class _OutOfTime(Exception):
    pass


def run_loop(method: Method, context: Context, listener: Listener) -> Past:
    """Go through the iterations that the history has already, and then add more, until it is time to stop."""
    history = context.history
    stored = len(history.past.iterations)
    if not stored:
        history.add(_priced(method, context, Past(()), Iteration(0, method.acceptance.start(context))))
    number = 0
    while True:
        past = history.past.up_to(number)
        listener.iteration(past.last, resumed=number < stored)
        if method.stopping.has_finished(past):
            return past
        number += 1
        if number >= stored:
            try:
                history.add(*_iterate(method, context, past, _reporter(method.stopping, past, listener)))
            except _OutOfTime:
                return past


def _iterate(
    method: Method, context: Context, past: Past, on_progress: Callable[[float], None]
) -> tuple[Iteration, Products]:
    started = time.perf_counter()
    rounds = method.sizes.plan(context, past)
    narrowed = method.scanning.narrowing(context, past)
    sampler = Sampler(context, past, method.states, method.allocation, rounds[0], method.critic != NoCritic())
    policy_fit = method.fitting.begin(context, past)
    critic_fit = method.critic.begin(context.current_critic(past), generator(context.seed, "critic", past.next_number))
    fitter = Fitter(policy_fit, critic_fit, side_by_side=context.dispatcher.executor.workers > 1)

    spent = []
    for round_ in rounds:
        agent = Agent(narrowed(policy_fit.policy), critic_fit.critic)
        sample = sampler.sample(agent, round_, lambda share: on_progress(share / len(rounds)))
        fitter.learn(sample, round_.stage)
        spent.append(sample.spending)
    policy, critic = fitter.finish()
    fitted = time.perf_counter()

    assert sample.estimates is not None
    spending = Spending.total(spent)._replace(rounds=len(rounds), rolled_out=past.standing.current)
    verdict = method.acceptance.judge(context, past, policy, spending)
    diagnosis = diagnose(context.model, narrowed(policy) if policy else agent.policy, sample.estimates)
    seconds = Seconds(fitted - started - fitter.seconds, fitter.seconds, time.perf_counter() - fitted)
    products = Products(sample.estimates, sample.evidence, policy, critic, policy_fit.latest())
    return _priced(method, context, past, Iteration(past.next_number, verdict, spending, diagnosis, seconds)), products


def _priced(method: Method, context: Context, past: Past, iteration: Iteration) -> Iteration:
    return iteration._replace(least_work=method.sizes.least_work(context, Past((*past.iterations, iteration))))


def _reporter(stopping: Stopping, past: Past, listener: Listener) -> Callable[[float], None]:
    """It is told of each further share of the next iteration. The first iteration is never given up."""
    done = past.work_up_to(past.last.number)
    size = past.size_of(past.next_number)
    most = max(stopping.most_work(past), done + size)

    def report(share: float) -> None:
        nonlocal done
        done += share * size
        listener.work(min(done, most), most)
        if past.last.number and time.monotonic() > stopping.deadline:
            raise _OutOfTime

    return report
