"""Whole-process seconds of every command: tiny with an empty compile cache, tiny and warm, and large and warm."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import timed

GRID = 'simulator = "mountain-car"\nstates = 20\nbudget = 2\niterations = 1\nepisodes = 20\nseed = {}'
CALLS = """import distrcpi as d
states = d.sample_states("lost-sales", {n}); policy = d.load_policy("{run}"); policy.predict(states)
d.estimate_q("lost-sales", policy, states, budget=4, horizon=20)"""
CASES = {
    "train": (
        "lost-sales --set lead_time=2 --states 20 --budget 2 --iterations 1 --out tiny{i}",
        "lost-sales --states 50000 --budget 20 --iterations 1 --out large",
    ),
    "evaluate": ("tiny0 --episodes 2", "large --episodes 50000"),
    "solve": ("race-car", "lost-sales --set demand=geometric --set penalty=19"),
    "export": ("tiny0 tiny{i}.csv", "large large.csv"),
    "check": ("mountain-car", "lost-sales --set lead_time=50"),
    "sweep": ("tiny.toml --out sweep{i}", "large.toml --out sweeps"),
    "report": ("tiny0", "large"),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tiny.toml").write_text(GRID.format(0))
        Path(folder, "large.toml").write_text(GRID.format(list(range(100))))

        def seconds(*args: str, cache: str = "") -> str:
            env = os.environ | ({"NUMBA_CACHE_DIR": f"{folder}/cache-{cache}"} if cache else {})
            run = partial(subprocess.run, [sys.executable, *args], cwd=folder, env=env, check=True, capture_output=True)
            return f"{timed(run)[1]:5.1f}"

        print("--help  ", seconds("-m", "distrcpi", "--help"))
        for name, (tiny, large) in CASES.items():
            small = [seconds("-m", "distrcpi", name, *tiny.format(i=i).split(), cache=name) for i in range(2)]
            print(f"{name:8}", *small, seconds("-m", "distrcpi", name, *large.split()), flush=True)
        tiny, large = (CALLS.format(n=n, run="large") for n in (1, 100_000))
        print("library ", *(seconds("-c", tiny, cache="library") for _ in range(2)), seconds("-c", large))
