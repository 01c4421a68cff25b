"""Solve lost sales (Poisson, penalty 9, lead time 4) against DynaPlex's ExactSolver, compilation aside."""

from benchmarks.timing import timed

import distrcpi


def main() -> None:
    import dynaplex
    from dynaplex.models.lost_sales import LostSalesMDP

    ours, seconds = timed(lambda: distrcpi.solve("lost-sales"), 3)
    print(f"distrcpi: cost {-ours.start_value:.6f} in {seconds:.2f} s")
    mdp = LostSalesMDP(p=9.0, h=1.0, leadtime=4, demand_dist=dynaplex.DiscreteDist.poisson(5.0))
    solver, building = timed(lambda: dynaplex.ExactSolver(mdp))
    result, solving = timed(solver.solve)
    print(f"DynaPlex: cost {result.cost:.6f} in {solving:.2f} s, after {building:.2f} s to construct")
    print(f"ratio {solving / seconds:.1f}. Its own report: {solver.report()}")
