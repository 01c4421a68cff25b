"""The versions that stored folders record."""

import importlib.metadata

FORMAT = 2
"""The layout of run and sweep folders. Each format has only added to the one before."""
NUMERICS = 4
"""Raised whenever the same settings would give other numbers."""


def versions() -> dict[str, str]:
    """Of the packages that results depend on."""
    return {name: importlib.metadata.version(name) for name in ("distrcpi", "numpy", "numba", "scipy", "scikit-learn")}
