"""Train on the re-entrant line for a fixed time, and score each policy in the steady state, to within 1%."""

import argparse
import math
import time
from statistics import fmean

from suite import published
from suite.reentrant import ReentrantLine

import distrcpi

SCORING_SEED = 2**30  # which training is not expected to use
FIRST_EPISODES = 64


def scored(line: ReentrantLine, policy: distrcpi.CallablePolicy, margin: float) -> distrcpi.Score:
    """On enough episodes for the interval to be this share of the score."""
    episodes = FIRST_EPISODES
    while True:
        score = distrcpi.evaluate(line, policy, episodes=episodes, seed=SCORING_SEED)["policy"]
        excess = (score.high - score.mean) / score.mean / margin
        if not excess > 1:
            return score
        episodes = math.ceil(1.2 * episodes * excess**2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stations", nargs="*", type=int, default=list(published.REENTRANT))
    parser.add_argument("--time-limit", type=float, default=300)
    parser.add_argument("--margin", type=float, default=0.01)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Stations | Jobs | Best known | Behind | Time |\n|---|---|---|---|---|")
    gaps = []
    for stations in arguments.stations:
        line = ReentrantLine(stations)
        started = time.perf_counter()
        policy = distrcpi.train(line, time_limit=arguments.time_limit, seed=arguments.seed).policy
        seconds = time.perf_counter() - started
        score = scored(line, policy, arguments.margin)
        best = published.REENTRANT.get(stations, math.nan)
        gaps.append(100 * (score.mean / best - 1))
        print(f"| {stations} | {score} | {best} | {gaps[-1]:.1f}% | {seconds:.0f} s |", flush=True)
    print(f"Mean: {fmean(gaps):.1f}% behind")


if __name__ == "__main__":
    main()
