"""Measure distrcpi beside its peers: `python scripts/benchmark.py NAME...`. The peers are the `peers` extra."""

import argparse
import importlib
import pkgutil
from pathlib import Path

NAMES = [m.name for m in pkgutil.iter_modules([str(Path(__file__).with_name("benchmarks"))]) if m.name != "timing"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="+", choices=NAMES)
for name in parser.parse_args().names:
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n{name}: {module.__doc__}", flush=True)
    module.main()
