"""Train with defaults on models with exact optima, of three kinds that the published suite lacks."""

import argparse

from benchmarks.timing import timed
from hard.rare_costs import Dam, Fishery, Insurer, Spares, Turbine
from hard.slow_mixing import BusyQueue, CallCentre, Factory, Junction, Tandem
from hard.sparse_rewards import Courier, Crate, Hanoi, KeyAndDoor, Workshop

import distrcpi
from distrcpi.exact import optimality_gap

UNSEEN = (Junction, Fishery, Courier)
"""Written after the defaults were chosen."""
SEEN = (BusyQueue, Tandem, Factory, CallCentre, Turbine, Dam, Insurer, Spares, KeyAndDoor, Workshop, Hanoi, Crate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    for kind in (*UNSEEN, *SEEN):
        model = kind()
        result, seconds = timed(lambda model=model: distrcpi.train(model, seed=seed))
        gap = f"gap {optimality_gap(model, result.policy).percent:.3f}%" if result.policy.deterministic else "no policy"
        print(f"{kind.__name__}: {gap} in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
