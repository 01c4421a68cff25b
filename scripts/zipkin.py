"""Solve the 32 lost-sales instances of Zipkin (2008) from the built-in simulator, beside the published optima."""

import itertools
import resource
import time

import distrcpi

PUBLISHED = {
    ("poisson", 4): (4.04, 4.40, 4.60, 4.73),
    ("poisson", 9): (5.44, 6.09, 6.53, 6.84),
    ("poisson", 19): (6.68, 7.66, 8.36, 8.89),
    ("poisson", 39): (7.84, 9.11, 10.04, 10.79),
    ("geometric", 4): (9.82, 10.24, 10.47, 10.61),
    ("geometric", 9): (14.51, 15.50, 16.14, 16.58),
    ("geometric", 19): (19.22, 20.89, 22.06, 22.95),
    ("geometric", 39): (23.87, 26.21, 27.96, 29.36),
}

for (demand, penalty), lead_time in itertools.product(PUBLISHED, (1, 2, 3, 4)):
    start = time.perf_counter()
    optimum = distrcpi.solve(distrcpi.simulators.LostSales(penalty=penalty, lead_time=lead_time, demand=demand))
    cost, published = -optimum.start_value, PUBLISHED[demand, penalty][lead_time - 1]
    print(
        f"{demand:9} p={penalty:<2} L={lead_time}  {cost:9.6f}  published {published:5.2f}",
        "agrees" if abs(cost - published) <= 0.005 else "DIFFERS",
        f"{optimum.mdp.n_states:7,} states  {time.perf_counter() - start:.1f} s",
        flush=True,
    )
print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")
