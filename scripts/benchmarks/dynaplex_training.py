"""Time to a gap of 0.14% on lost sales (Poisson, penalty 9, lead time 4), against DynaPlex's Deep Controlled Learning.

Ours is the whole process with defaults, evaluated exactly. DynaPlex's excludes its imports and our evaluation of it."""

import tempfile

from benchmarks.timing import command, compile_cache, timed

OPTIMUM, GOAL = 6.835942, 0.14


def main() -> None:
    import dynaplex
    from dynaplex.models.lost_sales import BaseStockPolicy, LostSalesFeaturizer, LostSalesMDP

    with compile_cache():
        for seed in range(100, 106):
            with tempfile.TemporaryDirectory() as out:
                seconds = command("train", "lost-sales", "--seed", seed, "--out", out)[1]
                gap = command("evaluate", out, "--exact")[0]["gap_percent"]
            print(f"distrcpi, {'cold' if seed == 100 else 'warm'}: gap {gap:.3f}% in {seconds:.1f} s", flush=True)
    mdp, total = LostSalesMDP(p=9.0, h=1.0, leadtime=4, demand_dist=dynaplex.DiscreteDist.poisson(5.0)), 0.0
    best = {
        "machine": None,
        "gen0": dynaplex.Shape(workers=2),
        "trained": dynaplex.Shape(workers=1),
        "torch_threads": 1,
    }
    with tempfile.TemporaryDirectory() as root:
        dcl = dynaplex.DCL(
            mdp,
            BaseStockPolicy(mdp),
            features=LostSalesFeaturizer,
            n=4000,
            m=200,
            h=40,
            root=root,
            verbose=False,
            **best,
        )
        for generation in (1, 2, 3):
            agents, seconds = timed(lambda generation=generation: dcl.run(generations=generation))
            total += seconds
            print(f"DynaPlex, generation {generation}, after {total:.0f} s", end=": ", flush=True)
            score = dynaplex.PolicyComparer(mdp, workers=2).assess(agents[-1])
            gap = 100 * (score.mean / OPTIMUM - 1)
            print(f"cost {score.mean:.4f} ± {score.error:.4f}, gap {gap:.2f}%", flush=True)
            if gap <= GOAL + 100 * score.error / OPTIMUM:
                break
