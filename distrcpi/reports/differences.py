"""Heat maps of the differences between a sweep's series, taken seed by seed."""

import itertools
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from distrcpi.reports.groups import (
    MOST_PANELS,
    Arrangement,
    first_of,
    grouped,
    mean_of,
    scores_by_seed,
    title_of_group,
    values_of,
)
from distrcpi.reports.page import Page, brief, label_ticks
from distrcpi.sweeps.schema import Row

_CAPTION = "Mean differences over the seeds that both have. Blue favours the first; * is a 95% interval clear of 0."
_MOST_LABELLED = 100  # squares of a map


class _Comparison(NamedTuple):
    """Two values of the series."""

    first: object
    reference: object


class _MapSettings(NamedTuple):
    series: str
    x: str
    y: list[str]
    """One setting, or none if the map has a single row."""


def add_differences(page: Page, arrangement: Arrangement) -> None:
    y = [first_of(["actions"], arrangement.panels)] if arrangement.panels else []
    settings = _MapSettings(arrangement.series, arrangement.x, y)
    others = [name for name in arrangement.panels if name not in y]
    every_panel = itertools.product(grouped(arrangement.rows, others).items(), _comparisons(arrangement))
    panels = list(itertools.islice(every_panel, MOST_PANELS))
    page.heading("Paired differences")
    with page.figure("differences", _CAPTION, len(panels)) as plots:
        for plot, ((values, rows), comparison) in zip(plots, panels, strict=True):
            _draw_map(plot, rows, settings, comparison)
            title = f"{brief(comparison.first)} − {brief(comparison.reference)}\n{title_of_group(others, values)}"
            plot.set_title(title.strip(), fontsize=10)


def _comparisons(arrangement: Arrangement) -> list[_Comparison]:
    """Each series against the plainest, and then against successive rejects, which is the next plainest."""
    names = sorted({row[arrangement.series] for row in arrangement.rows}, key=_plainest_first)
    references = (names[0], "successive-rejects")
    return [_Comparison(later, earlier) for earlier, later in itertools.combinations(names, 2) if earlier in references]


def _plainest_first(name: object) -> tuple[bool, bool, str]:
    return name != "uniform", name != "successive-rejects", brief(name)


def _draw_map(plot: Axes, rows: list[Row], settings: _MapSettings, comparison: _Comparison) -> None:
    x_values = values_of(rows, settings.x)
    y_groups = list(grouped(rows, settings.y))
    groups = grouped(rows, [settings.series, settings.x, *settings.y])
    means = np.full((len(y_groups), len(x_values)), np.nan)
    for i, j in np.ndindex(means.shape):
        square = (x_values[j], *y_groups[i])
        first = groups.get((comparison.first, *square), [])
        reference = groups.get((comparison.reference, *square), [])
        differences = _paired_differences(first, reference)
        if not differences:
            continue
        means[i, j] = mean_of(differences).mean
        if means.size <= _MOST_LABELLED:
            plot.text(j, i, _label(differences), ha="center", va="center", fontsize=9)
    _colour(plot, means, "RdBu" if rows[0]["higher_is_better"] else "RdBu_r")
    label_ticks(plot.xaxis, x_values)
    label_ticks(plot.yaxis, [values[0] if values else "" for values in y_groups])
    plot.set(xlabel=settings.x, ylabel=settings.y[0] if settings.y else "")


def _paired_differences(first: list[Row], reference: list[Row]) -> list[float]:
    """One for each seed that they have in common."""
    scores = scores_by_seed(first)
    reference_scores = scores_by_seed(reference)
    seeds = sorted(scores.keys() & reference_scores.keys())
    return [scores[seed] - reference_scores[seed] for seed in seeds]


def _label(differences: list[float]) -> str:
    difference = mean_of(differences)
    two_digits = float(f"{difference.mean:.2g}")
    is_clear_of_zero = len(differences) > 1 and difference.low * difference.high > 0
    return f"{two_digits:g}*" if is_clear_of_zero else f"{two_digits:g}"


def _colour(plot: Axes, means: np.ndarray, colour_map: str) -> None:
    """White is 0. The darkest colours are left unused, so that labels can be read."""
    largest = np.abs(np.nan_to_num(means, posinf=0, neginf=0)).max()
    limit = 1.6 * largest or 1
    plot.imshow(means, colour_map, vmin=-limit, vmax=limit, origin="lower", aspect="auto")
