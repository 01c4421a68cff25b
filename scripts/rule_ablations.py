"""What the rules are worth that end a run, choose its policy or start a search: default runs with each taken out.

A run repeats the default one until its rule first decides otherwise, so it shares those iterations where it can.
"""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import hard_models
from ablations import Problem, new_run, percent_behind, problems
from suite.delayed_reward import DelayedReward
from suite.max_call import SortedMaxCall
from suite.published import MAX_CALL

from distrcpi.simulators import LostSales, MountainCar
from distrcpi.training.loop import Listener, Method, run_loop
from distrcpi.training.parts.acceptance import Acceptance, AcceptIfNoWorse
from distrcpi.training.parts.states import WalkedStates


class BearsNoLoss(AcceptIfNoWorse):
    def has_lost_before(self, past):
        return True


def variants(method: Method) -> dict[str, Method]:
    (stopping,) = method.stopping.rules
    acceptance, states = method.acceptance, method.states
    confined = replace(states, most_repeated=math.inf) if isinstance(states, WalkedStates) else states
    parts = {
        "Nothing": {},
        "Ending early": {"stopping": replace(stopping, least_work=math.inf)},
        "Larger small gains after a large win": {"stopping": replace(stopping, most_leniency=1)},
        "Waiting for the critic": {"stopping": replace(stopping, waits_for_critic=False)},
        "Bearing one loss": {"acceptance": BearsNoLoss(**vars(acceptance))},
        "Searching when confined": {"states": confined},
    }
    return {name: replace(method, **changed) for name, changed in parts.items()}


@dataclass
class Watched(Acceptance):
    """The default's acceptance. It notes the variants that would have searched or judged otherwise."""

    default: Method
    others: dict[str, Method]
    departed: set[str] = field(default_factory=set)

    def judge(self, context, past, policy, spending):
        def decisions(method):
            states = method.states.for_iteration(context, past, None)
            return getattr(states, "searches", False), method.acceptance.judge(context, past, policy, spending)

        usual = decisions(self.default)
        for name, other in self.others.items():
            if other.stopping is self.default.stopping and name not in self.departed:
                searches, verdict = decisions(other)
                if (searches, verdict.standing) != (usual[0], usual[1].standing):
                    self.departed.add(name)
        return usual[1]

    judge_policy = judge


class Outcome(NamedTuple):
    behind: float
    work: float


def outcomes(problem: Problem, seed: int) -> dict[str, Outcome]:
    default, shared = new_run(problem, {"seed": seed})
    methods = variants(default)
    watched = Watched(default, methods)
    run_loop(replace(default, acceptance=watched), shared, Listener())
    shared_behind = cache(lambda best: percent_behind(problem, shared, best))
    found = {}
    for name, method in methods.items():
        context = new_run(problem, {"seed": seed})[1] if name in watched.departed else shared
        past = run_loop(method, context, Listener())
        best = past.standing.best
        behind = shared_behind(best) if context is shared else percent_behind(problem, context, best)
        found[name] = Outcome(behind, past.work_up_to(past.last.number))
    return found


def row(name: str, by_problem: dict[str, dict[str, Outcome]]) -> str:
    pairs = {problem: (found["Nothing"], found[name]) for problem, found in by_problem.items()}
    changes = [
        f"{problem} {usual.behind:.2f} to {now.behind:.2f}"
        for problem, (usual, now) in pairs.items()
        if abs(now.behind - usual.behind) >= 0.05
    ]
    behind, work = (fmean(column) for column in zip(*(now for _, now in pairs.values()), strict=True))
    changed = sum(usual != now for usual, now in pairs.values())
    return f"| {name} | {changed} | {behind:.3f} | {work:.1f} | {', '.join(changes)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--airline", type=Path, help="The folder of Topaloglu's files. Without it they are left out.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    listed = [
        *problems(arguments.airline),
        Problem(SortedMaxCall(assets=5), MAX_CALL[5], 1_000_000),
        Problem(DelayedReward()),
        Problem(LostSales()),
        Problem(MountainCar(), 49.62, 40_000),
        *(Problem(kind()) for kind in (*hard_models.SEEN, *hard_models.UNSEEN)),
    ]
    named = {type(problem.simulator).__name__: problem for problem in listed}
    with ProcessPoolExecutor() as pool:
        by_problem = dict(zip(named, pool.map(outcomes, named.values(), [arguments.seed] * len(named)), strict=True))
    print(
        "| Taken out | Runs changed | Mean percent behind | Mean work | Moved by 0.05 or more |",
        "|---" * 5 + "|",
        sep="\n",
    )
    for name in next(iter(by_problem.values())):
        print(row(name, by_problem))


if __name__ == "__main__":
    main()
