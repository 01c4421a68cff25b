"""Plots of a value at each of some points: as colour over their first two numbers, or as height if they have one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize

_DISTINCT_COLOURS = 10


def axis_labels(word: str, names: Sequence[str]) -> list[str]:
    """For the first two numbers of a point, by their names if they have any."""
    return [names[k] if k < len(names) else f"{word}[{k}]" for k in range(2)]


def scatter_numbers(
    plot: Axes,
    points: np.ndarray,
    labels: Sequence[str],
    values: np.ndarray,
    value_name: str,
    scale: Normalize | None = None,
) -> None:
    if points.shape[1] == 1:
        plot.scatter(points[:, 0], values, s=12)
        plot.set(xlabel=labels[0], ylabel=value_name)
        return
    dots = _coloured_dots(plot, points, labels, values, norm=scale)
    plot.figure.colorbar(dots, label=value_name, format="%g")


def scatter_categories(
    plot: Axes,
    points: np.ndarray,
    labels: Sequence[str],
    values: np.ndarray,
    value_name: str,
    names: Sequence[str] = (),
) -> None:
    """The values are 0, 1, 2, ... If they are few, each has its own colour and an entry in the legend."""
    if points.shape[1] == 1 or values.max() >= _DISTINCT_COLOURS:
        scatter_numbers(plot, points, labels, values, value_name)
        return
    dots = _coloured_dots(plot, points, labels, values, cmap="tab10", vmin=-0.5, vmax=_DISTINCT_COLOURS - 0.5)
    handles, _ = dots.legend_elements(num=None)  # type: ignore[arg-type]
    entries = [names[value] if names else value for value in np.unique(values)]
    plot.legend(handles, entries, title=value_name, loc="upper left", bbox_to_anchor=(1, 1))


def _coloured_dots(
    plot: Axes, points: np.ndarray, labels: Sequence[str], values: np.ndarray, **colours: Any
) -> PathCollection:
    places = points[:, :2].T.astype(float)
    if (places == places.round()).all():  # move apart the points that coincide
        places += np.random.default_rng(0).uniform(-0.35, 0.35, places.shape)
    x, y = places
    dots = plot.scatter(x, y, c=values, s=7, linewidths=0, **colours)
    plot.set(xlabel=labels[0], ylabel=labels[1])
    return dots
