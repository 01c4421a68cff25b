"""`distrcpi check`."""

from dataclasses import asdict

import distrcpi
from distrcpi.cli import options


def check(
    simulator: options.Simulator,
    parameters: options.Set = None,
    vary: options.Vary = None,
    as_json: options.Json = False,
) -> None:
    """Look for faults in a simulator, and measure its speed."""
    found = distrcpi.check(options.simulator(simulator, parameters, vary))
    options.show(as_json, asdict(found), found)
