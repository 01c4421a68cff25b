"""Train on published problems with default settings, and print each score beside the best known.

The time is that of the whole `distrcpi train` process. The stored policy is then scored apart from training: exactly if
the model is small, and otherwise on fresh episodes.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.timing import command
from suite import published

import distrcpi
from distrcpi.exact import optimality_gap
from distrcpi.simulators.loading import load_simulator

SCORING_SEED = 2**30  # which training is not expected to use


class Case(NamedTuple):
    model: str
    """As file.py:Class, in the folder `suite`."""
    parameters: dict
    best_known: float | None
    """None for the optimum that `solve` finds."""
    episodes: int | None
    """None for an exact score."""

    @property
    def title(self) -> str:
        values = [Path(value).stem if isinstance(value, str) else str(value) for value in self.parameters.values()]
        return f"{self.model.partition(':')[2]}({', '.join(values)})"


def criss_cross() -> Iterator[Case]:
    for (arrival, second_server), optimum in published.CRISS_CROSS.items():
        episodes = 8000 if arrival > 0.8 else 20_000  # in heavy traffic they are far longer
        yield Case("criss_cross.py:CrissCross", {"arrival": arrival, "second_server": second_server}, optimum, episodes)


def airline(folder: Path) -> Iterator[Case]:
    for name, revenue in published.AIRLINE.items():
        yield Case("airline.py:Airline", {"path": str(folder.resolve() / name)}, revenue, 200_000)


def max_call() -> Iterator[Case]:
    for assets, value in published.MAX_CALL.items():
        yield Case("max_call.py:SortedMaxCall", {"assets": assets}, value, 1_000_000)
    yield Case("max_call.py:MaxCall", {"assets": 50}, published.MAX_CALL[50], 1_000_000)


def perishables() -> Iterator[Case]:
    for (life, lead_time, variation), costs in published.PERISHABLES.items():
        for share, (learned, optimum) in zip(published.SHARES_OLDEST_FIRST, costs, strict=True):
            parameters = {"life": life, "lead_time": lead_time, "variation": variation, "oldest_first": share}
            best_known, episodes = (learned, 100_000) if optimum is None else (None, None)
            yield Case("perishables.py:Perishables", parameters, best_known, episodes)


def all_cases(airline_folder: Path | None) -> Iterator[Case]:
    yield from criss_cross()
    yield Case("bin_packing.py:BinPacking", {}, 50, 5000)  # the fluid bound
    if airline_folder:
        yield from airline(airline_folder)
    yield from max_call()
    yield Case("battery.py:Battery", {}, 20_490, 20_000)  # by dynamic programming on a grid
    yield Case("delayed_reward.py:DelayedReward", {}, None, None)
    yield from perishables()


class Scored(NamedTuple):
    score: float
    text: str
    best_known: float
    behind: float
    """In percent."""


def scored(case: Case, simulator: distrcpi.Simulator, policy: object, workers: int | None = None) -> Scored:
    if case.episodes is None:
        exact = optimality_gap(simulator, policy)
        sign = -1 if simulator.unit == "cost" else 1
        return Scored(sign * exact.value, f"{sign * exact.value + 0:.5g}", sign * exact.optimum, exact.percent)
    scores = distrcpi.evaluate(simulator, policy, episodes=case.episodes, seed=SCORING_SEED, workers=workers)
    score = scores["policy"]
    ahead = 100 * (score.mean / case.best_known - 1)
    return Scored(score.mean, str(score), case.best_known, -ahead if scores.higher_is_better else ahead)


def run(case: Case, options: list[str]) -> Scored:
    """Train, score, and print the case's row."""
    model = str(Path(__file__).parent / "suite" / case.model)
    simulator = load_simulator(model, case.parameters)
    settings = [f"--set={name}={json.dumps(value)}" for name, value in case.parameters.items()]
    with tempfile.TemporaryDirectory() as out:
        _, seconds = command("train", model, *settings, *options, "--out", out)
        found = scored(case, simulator, distrcpi.load_policy(out, simulator))
    behind = f"{found.behind:.{2 if case.episodes else 3}f}%"
    print(f"| {case.title} | {found.text} | {found.best_known:.5g} | {behind} | {seconds:.0f} s |", flush=True)
    return found


def print_means_of_perishables(results: list[tuple[Case, Scored]]) -> None:
    perishable = [(case, found) for case, found in results if case.title.startswith("Perishables")]
    if gaps := [found.behind for case, found in perishable if case.episodes is None]:
        print(f"Mean gap of {len(gaps)} solved cases of perishables: {fmean(gaps):.4f}%")
    if perishable:
        print(f"Mean cost of {len(perishable)} cases: {fmean(found.score for _, found in perishable):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help='Run only the cases that start so, such as "Perishables(3, 0".')
    parser.add_argument("--airline", type=Path, help="The folder of Topaloglu's files. Without it they are left out.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float)
    parser.add_argument("--time-limit", type=float)
    arguments = parser.parse_args()
    given = {"seed": arguments.seed, "effort": arguments.effort, "time-limit": arguments.time_limit}
    options = [f"--{name}={value}" for name, value in given.items() if value is not None]
    wanted = tuple(name.lower() for name in arguments.names or [""])
    cases = [case for case in all_cases(arguments.airline) if case.title.lower().startswith(wanted)]
    if not cases:
        parser.error("No case starts with those names. The airline's cases need --airline.")
    print("| Problem | Score | Best known | Behind | Time |\n|---|---|---|---|---|")
    print_means_of_perishables([(case, run(case, options)) for case in cases])


if __name__ == "__main__":
    main()
