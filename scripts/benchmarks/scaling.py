"""Two workers against one, Ray against local processes (both after start-up), and the driver's own cost."""

import resource
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import timed

import distrcpi
from distrcpi.executors import open_executor
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.simulators.loading import as_model
from distrcpi.sweeps.cells import run_cell
from distrcpi.sweeps.grid import Grid
from distrcpi.training.history import History
from distrcpi.training.presets import complete
from distrcpi.training.train import run_training


def speed_up() -> None:
    model = as_model("mountain-car")
    grid = Grid({"simulator": "mountain-car", "states": 300, "budget": 20, "iterations": 2, "seed": list(range(12))})
    for workers, ray in ((1, None), (2, None), (2, "local")):
        with open_executor(workers, ray) as executor:
            list(executor.map(run_cell, (grid,), range(6)))  # start-up
            settings = complete(model, {"states": 1000, "budget": 250, "iterations": 2, "horizon": 300})
            training = timed(partial(run_training, Dispatcher(model, executor), settings, History(settings["policy"])))[
                1
            ]
            sweeping = timed(lambda executor=executor: list(executor.map(run_cell, (grid,), range(len(grid)))))[1]
            before = resource.getrusage(resource.RUSAGE_SELF)
            list(executor.map(abs, (), range(1000)))
            cpu = sum(resource.getrusage(resource.RUSAGE_SELF)[:2]) - sum(before[:2])
        print(
            f"{workers} {'on Ray' if ray else 'local'}: run {training:.2f} s, sweep {sweeping:.2f} s; "
            f"driver {cpu:.2f} ms a task",
            flush=True,
        )


def driver() -> None:
    spec = {
        "simulator": "mountain-car",
        "measure": "labels",
        "allocator": "uniform",
        "states": 1,
        "horizon": 1,
        "truth": 1,
        "budget": 1,
    }
    for cells in (2000, 20_000):
        with tempfile.TemporaryDirectory() as out:
            sweep = partial(distrcpi.sweep, spec | {"seed": list(range(cells))}, Path(out), workers=2)
            before = resource.getrusage(resource.RUSAGE_SELF)
            seconds, after = timed(sweep)[1], resource.getrusage(resource.RUSAGE_SELF)
            print(
                f"{cells:,} cells: {cells / seconds:.0f} a second, "
                f"driver {1e3 * (sum(after[:2]) - sum(before[:2])) / cells:.2f} ms a cell,",
                end=" ",
            )
            print(
                f"peak {after.ru_maxrss / 1024:.0f} MB; resume {timed(sweep)[1]:.1f} s, "
                f"load {timed(partial(distrcpi.load_results, out))[1]:.2f} s",
                flush=True,
            )


def large_run() -> None:
    with tempfile.TemporaryDirectory() as out:
        car, before = distrcpi.simulators.MountainCar(actions=100), resource.getrusage(resource.RUSAGE_SELF)
        result = distrcpi.train(car, states=100_000, budget=2, horizon=30, iterations=1, workers=2, out=out)
    after = resource.getrusage(resource.RUSAGE_SELF)
    print(
        f"100,000 states × 100 actions: {result.summary()['rollouts']:,} rollouts; "
        f"driver {sum(after[:2]) - sum(before[:2]):.0f} CPU s",
        end=" ",
    )
    print(f"(fit {result.iterations[1].seconds.fit:.0f} s), peak {after.ru_maxrss / 2**20:.2f} GB")


def main() -> None:
    driver()
    speed_up()
    large_run()
