"""Seconds from Ctrl-C, and from SIGTERM, to the end of each command, with its exit status and what it left behind.

Every command starts with an empty compile cache and is stopped at several moments. The slowest stop is shown."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from benchmarks.timing import compile_cache, timed

MODELS = """
import numpy as np, distrcpi
from scipy import sparse

class Endless(distrcpi.Simulator):
    n_actions = 2
    def reset(self, rng): return np.array([0])
    def step(self, state, action, rng):
        while True:
            self.work(state)
        return 0.0, False
    def work(self, state): pass

class Rare(Endless):
    '''It passes the trial in Python, and then never returns from compiled code.'''
    def step(self, state, action, rng):
        state[0] += 1
        while state[0] > 90:
            pass
        return rng.random(), False

class SciPy(Endless):
    def work(self, state):
        sparse.csgraph.floyd_warshall(sparse.random_array((5000, 5000), density=0.01, format="csr", rng=0))
"""
GRID = f'simulator = "mountain-car"\niterations = 2\nseed = {list(range(1000))}'
LARGE = "lost-sales --set demand=geometric --set penalty=39"
PLACES = ("--workers 1", "--workers 2", "--ray local")
SPREAD = (
    "train lost-sales --iterations 999 --out {out}",
    "train models.py:Rare --out {out}",
    "sweep grid.toml --out {out}",
    "evaluate run --episodes 10000000",
)
COMMANDS = (
    *(f"{command} {place}" for command in SPREAD for place in PLACES),
    f"solve {LARGE}",
    "evaluate run --exact",
    "export run {out}.csv",
    "report run",
    "check models.py:SciPy",
)
MOMENTS = (0.5, 2.0, 8.0)


def stop(command: str, number: signal.Signals, after: float, folder: Path) -> tuple[float, int, int] | None:
    """The seconds, the exit status, and the count of processes and temporary files left. None if it was over."""
    words = command.format(out=f"out{len(os.listdir(folder))}").split()
    with compile_cache(), tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        process = psutil.Popen(
            [sys.executable, "-m", "distrcpi", *words],
            cwd=folder,
            env=os.environ | {"TMPDIR": temporary},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with suppress(psutil.TimeoutExpired):
            process.wait(after)
            return None
        family = process.children(recursive=True)
        send = os.killpg if number == signal.SIGINT else os.kill  # a terminal signals the whole group
        send(process.pid, number)
        status, seconds = timed(process.wait)
        return seconds, status, sum(member.is_running() for member in family) + len(os.listdir(temporary))


def summary(command: str, number: signal.Signals, folder: Path) -> str:
    stops = [found for after in MOMENTS if (found := stop(command, number, after, folder))]
    if not stops:
        return "over before the signal"
    seconds, statuses, left = zip(*stops, strict=True)
    return f"{max(seconds):4.2f} s, status {'/'.join(map(str, sorted(set(statuses))))}, {sum(left)} left"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "models.py").write_text(MODELS)
        (folder / "grid.toml").write_text(GRID)
        run = f"train {LARGE} --states 20 --budget 2 --iterations 1 --workers 1 --out run"
        subprocess.run([sys.executable, "-m", "distrcpi", *run.split()], cwd=folder, check=True, capture_output=True)
        for command in COMMANDS:
            cells = [summary(command, number, folder) for number in (signal.SIGINT, signal.SIGTERM)]
            print(f"{command.replace(' --out {out}', ''):58}", *cells, sep="   ", flush=True)
