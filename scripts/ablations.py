"""What each part of the default method is worth: the percent behind the best known, with that part taken out.

Each run has five iterations, an eighth of the default work, on one core. They run side by side.
"""

import argparse
import logging
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import suite_table
from hard.slow_mixing import BusyQueue
from hard.sparse_rewards import KeyAndDoor
from suite.airline import Airline
from suite.battery import Battery
from suite.bin_packing import BinPacking
from suite.criss_cross import CrissCross
from suite.perishables import Perishables
from suite.published import AIRLINE, CRISS_CROSS

import distrcpi
from distrcpi.executors.base import InProcess
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.simulators.loading import as_model
from distrcpi.training.context import Context
from distrcpi.training.history import History
from distrcpi.training.loop import Listener, Method, run_loop
from distrcpi.training.methods import assemble
from distrcpi.training.presets import complete

ITERATIONS = 5
AIRLINE_FILE = "rm_200_4_1.6_8.0.txt"


class Ablation(NamedTuple):
    settings: dict | None = None
    edit: Callable[[Method], Method] = lambda method: method


def changing(part: str, **values: object) -> Ablation:
    return Ablation(edit=lambda method: replace(method, **{part: replace(getattr(method, part), **values)}))


ABLATIONS = {
    "Nothing": Ablation(),
    "Small rounds and the linear loss": Ablation({"learner": "network"}),
    "The critic": Ablation({"critic": False}),
    "Its loss on differences": Ablation({"critic": "online:differences=0"}),
    "Its highest value": Ablation({"critic": "online:capped=false"}),
    "The policy's running mean": Ablation({"learner": "online:forgetting=1000"}),
    "Embeddings": Ablation({"learner": "online:embeddings=false", "critic": "online:embeddings=false"}),
    "Replicates where states repeat": changing("sizes", most_replicates=1),
    "Stratified first steps": changing("allocation", stratified=False),
    "The horizon's rule: always 16": Ablation({"horizon": 16}),
    "Exploration": changing("states", usual_chance=0.0),
    "Searching": changing("states", searching_chance=0.0),
    "Imitation": changing("fitting", opening_rounds=0),
    "Going back": changing("acceptance", tolerated_loss=1e9),
    "Width 64: 128 in its place": Ablation({"learner": "online:width=128", "critic": "online:width=128"}),
}


class Problem(NamedTuple):
    simulator: distrcpi.Simulator
    best_known: float | None = None
    episodes: int | None = None


def problems(airline: Path | None) -> list[Problem]:
    listed = [
        Problem(CrissCross(), CRISS_CROSS[0.9, 1.0], 1000),
        Problem(BinPacking(), 50, 2000),
        Problem(Battery(), 20_490, 5000),
        Problem(Perishables()),
        Problem(BusyQueue()),
        Problem(KeyAndDoor()),
    ]
    return [*listed, Problem(Airline(str(airline / AIRLINE_FILE)), AIRLINE[AIRLINE_FILE], 5000)] if airline else listed


def new_run(problem: Problem, given: dict) -> tuple[Method, Context]:
    logging.disable()
    model = as_model(problem.simulator)
    settings = complete(model, given)
    context = Context(Dispatcher(model, InProcess()), History(settings["policy"]), settings["seed"])
    return assemble(model, settings, time.monotonic(), stored=0), context


def percent_behind(problem: Problem, context: Context, iteration: int) -> float:
    policy = distrcpi.CallablePolicy(context.model, context.history.policy(iteration))
    return suite_table.scored(problem, problem.simulator, policy, workers=1).behind if policy.deterministic else 100.0


def behind(name: str, problem: Problem, seed: int) -> str:
    ablation = ABLATIONS[name]
    method, context = new_run(problem, {"iterations": ITERATIONS, "seed": seed, **(ablation.settings or {})})
    past = run_loop(ablation.edit(method), context, Listener())
    return f"{percent_behind(problem, context, past.standing.best):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--airline", type=Path, help="The folder of Topaloglu's files. Without it they are left out.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    columns = problems(arguments.airline)
    print("| Taken out |", " | ".join(type(problem.simulator).__name__ for problem in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    with ProcessPoolExecutor() as pool:
        rows = {name: [pool.submit(behind, name, problem, arguments.seed) for problem in columns] for name in ABLATIONS}
        for name, cells in rows.items():
            print(f"| {name} |", " | ".join(cell.result() for cell in cells), "|", flush=True)


if __name__ == "__main__":
    main()
