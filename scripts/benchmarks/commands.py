"""Whole-process seconds of every command and public function: tiny cold and warm, then large cold and warm.

Cold is with an empty compile cache. Later cases read the folders that earlier ones wrote."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.timing import compile_cache, timed

GRID = 'simulator = "mountain-car"\nstates = 20\nbudget = 2\niterations = 1\nepisodes = 20\nseed = {}'
COMMANDS = {
    "train": (
        "lost-sales --set lead_time=2 --states 20 --budget 2 --iterations 1 --out tiny{i}",
        "lost-sales --set penalty=39 --states 500000 --budget 20 --iterations 1 --out large{i}",
    ),
    "evaluate": ("tiny0 --episodes 2", "large0 --episodes 200000"),
    "solve": ("race-car", "lost-sales --set demand=geometric --set penalty=19"),
    "export": ("tiny0 tiny{i}.csv", "large0 large{i}.csv"),
    "check": ("mountain-car", "lost-sales --set lead_time=100"),
    "sweep": ("tiny.toml --out tiny-sweep{i}", "large.toml --out large-sweep{i}"),
    "report": ("tiny0", "large-sweep0"),
}
TABLE = "m = d.TabularMDP.from_arrays(sparse.load_npz('{size}.npz'), np.arange(4.0 * {n}).reshape(-1, 4) % 7); "
FUNCTIONS = {  # `train`, `check`, `sweep`, `report` and `export_policy` are the commands above
    "sample_states": "d.sample_states('lost-sales', 4 * {n})",
    "estimate_q": "d.estimate_q('mountain-car', 'random', d.sample_states('mountain-car', {n} // 5 + 1), budget=10)",
    "load_policy": "d.load_policy('{size}0').predict(np.ones((40 * {n}, 2 if {n} < 9 else 4), int))",
    "load_results": "d.load_results('{size}-sweep0')",
    "from_file": "d.TabularMDP.from_file('{size}.csv')",
    "from_transitions": "d.TabularMDP.from_transitions((s, a, a, 1.0, s) for s in range({n}) for a in range(4))",
    "from_arrays": TABLE,
    "solve": TABLE + "d.solve(m)",
    "evaluate_policy": TABLE + "d.exact.evaluate_policy(m, np.zeros({n}, int))",
    "optimality_gap": TABLE + "d.exact.optimality_gap(m, np.zeros({n}, int))",
    "q_values, greedy": TABLE + "d.exact.q_values(m, np.ones({n})); d.exact.greedy_policy(m, np.ones({n}))",
    "run_allocator": "d.testing.run_allocator('auto', lambda s, a, r: np.sin(s + a * r), np.ones(({n}, 4)), 20)",
    "check_allocator": "d.testing.check_allocator('uniform' if {n} < 9 else 'gap-e')",
}
SIZES = {"tiny": 4, "large": 250_000}


def write_inputs(folder: Path) -> None:
    from scipy import sparse

    for (size, n), seeds in zip(SIZES.items(), (1, 200), strict=True):
        (folder / f"{size}.toml").write_text(GRID.format(list(range(seeds))))
        row, after = np.arange(4 * n).repeat(2), np.random.default_rng(0).integers(n, size=8 * n)
        sparse.save_npz(
            folder / f"{size}.npz", sparse.csr_array((np.full(8 * n, 0.5), (row, after)), (4 * n, n)), False
        )
        lines = (f"s{r // 4},a{r % 4},s{t},0.5,{r % 7}" for r, t in zip(row.tolist(), after.tolist(), strict=True))
        (folder / f"{size}.csv").write_text("\n".join(["state,action,next_state,probability,reward", *lines]))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))

        def cold_and_warm(*args: str) -> str:
            run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
            lines = [[sys.executable, *(arg.replace("{i}", i) for arg in args)] for i in "01"]
            with compile_cache():
                return " ".join(f"{timed(partial(run, line))[1]:5.1f}" for line in lines)

        print(f"{'--help':17}", cold_and_warm("-m", "distrcpi", "--help"))
        for name, cases in COMMANDS.items():
            print(f"{name:17}", *(cold_and_warm("-m", "distrcpi", name, *case.split()) for case in cases), flush=True)
        for name, call in FUNCTIONS.items():
            program = "import distrcpi as d, numpy as np; " + "from scipy import sparse; " * ("sparse" in call) + call
            times = [cold_and_warm("-c", program.format(size=size, n=n)) for size, n in SIZES.items()]
            print(f"{name:17}", *times, flush=True)
