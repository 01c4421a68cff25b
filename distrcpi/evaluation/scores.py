"""A mean with its interval."""

import math
from typing import NamedTuple

import numpy as np

from distrcpi.core.student import t_quantile


class Score(NamedTuple):
    """A mean with its standard error and 95% interval. The mean is infinite or NaN where there is no score.

    Example:
        >>> print(distrcpi.Score.of(np.array([9.0, 10.0, 11.0])))
        10.0 ± 2.5
    """

    mean: float
    stderr: float
    low: float
    """The lower end of the interval."""
    high: float
    """The upper end."""

    @staticmethod
    def of(sample: np.ndarray) -> Score:
        """The mean of a sample, with Student's interval. One number has no interval, so its error and ends are NaN.

        Args:
            sample: Independent observations.
        """
        mean = float(sample.mean())
        if not math.isfinite(mean):
            return Score(mean, math.nan, mean, mean)
        if len(sample) < 2:
            return Score(mean, math.nan, math.nan, math.nan)
        stderr = float(sample.std(ddof=1)) / math.sqrt(len(sample))
        margin = float(t_quantile(len(sample) - 1, 0.975)) * stderr
        return Score(mean, stderr, mean - margin, mean + margin)

    def __str__(self) -> str:
        margin = self.high - self.mean
        if not math.isfinite(self.mean):
            return "no score"
        if math.isnan(margin):
            return f"{self.mean:.6g}"
        if margin <= 1e-12 * abs(self.mean):
            return f"{self.mean:.6g} ± 0"
        if not 1e-8 <= margin <= 1e9:
            significant = 2 + math.ceil(math.log10(max(abs(self.mean) / margin, 10)))
            return f"{self.mean:.{significant}g} ± {margin:.2g}"
        digits = max(1 - math.floor(math.log10(margin)), 0)
        return f"{self.mean:.{digits}f} ± {margin:.{digits}f}"


def ratio_of_sums(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """A value for each episode, such that their mean is that ratio, with its standard error (the delta method).

    The mean of the episodes' own ratios would be biased. The values are NaN if there is no ratio.
    """
    if not below.sum():
        return np.full(len(above), np.nan)
    ratio = above.sum() / below.sum()
    return ratio + (above - ratio * below) / below.mean()
