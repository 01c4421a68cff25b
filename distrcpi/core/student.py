"""Student's t distribution."""

import numpy as np
from numpy.typing import ArrayLike


def t_quantile(dof: ArrayLike, probability: float) -> np.ndarray:
    """The value below which it has this probability."""
    from scipy.special import stdtrit  # slow to import, and many commands need no interval

    return stdtrit(dof, probability)
