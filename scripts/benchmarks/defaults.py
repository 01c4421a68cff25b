"""`distrcpi train` with defaults on ten seeds: the score on fresh episodes, and the whole process's time."""

import tempfile

from benchmarks.timing import command


def main() -> None:
    for simulator, episodes in (("mountain-car", 40_000), ("inverted-pendulum", 1000)):
        rows = []
        for seed in range(100, 110):
            with tempfile.TemporaryDirectory() as out:
                seconds = command("train", simulator, "--seed", seed, "--out", out)[1]
                rows.append((command("evaluate", out, "--episodes", episodes, "--workers", 1)[0]["score"], seconds))
        scores, times = (sorted(column) for column in zip(*rows, strict=True))
        print(f"{simulator}: {scores[0]:.2f} to {scores[-1]:.2f} steps", end="; ")
        print(f"{times[0]:.1f} to {times[-1]:.1f} s, median {times[5]:.1f}")
