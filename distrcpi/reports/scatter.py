"""Plots of a value at each of some points: as colour over their first two numbers, or as height if they have one."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize

_DISTINCT_COLOURS = 10


def scatter_numbers(
    plot: Axes, points: np.ndarray, point_name: str, values: np.ndarray, value_name: str, scale: Normalize | None = None
) -> None:
    if points.shape[1] == 1:
        plot.scatter(points[:, 0], values, s=12)
        plot.set(xlabel=f"{point_name}[0]", ylabel=value_name)
        return
    dots = _coloured_dots(plot, points, point_name, values, norm=scale)
    plot.figure.colorbar(dots, label=value_name, format="%g")


def scatter_categories(plot: Axes, points: np.ndarray, point_name: str, values: np.ndarray, value_name: str) -> None:
    """The values are 0, 1, 2, ... If they are few, each has its own colour and an entry in the legend."""
    if points.shape[1] == 1 or values.max() >= _DISTINCT_COLOURS:
        scatter_numbers(plot, points, point_name, values, value_name)
        return
    dots = _coloured_dots(plot, points, point_name, values, cmap="tab10", vmin=-0.5, vmax=_DISTINCT_COLOURS - 0.5)
    handles, _ = dots.legend_elements(num=None)  # type: ignore[arg-type]
    plot.legend(handles, np.unique(values), title=value_name, loc="upper left", bbox_to_anchor=(1, 1))


def _coloured_dots(
    plot: Axes, points: np.ndarray, point_name: str, values: np.ndarray, **colours: Any
) -> PathCollection:
    places = points[:, :2].T.astype(float)
    if (places == places.round()).all():  # move apart the points that coincide
        places += np.random.default_rng(0).uniform(-0.35, 0.35, places.shape)
    x, y = places
    dots = plot.scatter(x, y, c=values, s=7, linewidths=0, **colours)
    plot.set(xlabel=f"{point_name}[0]", ylabel=f"{point_name}[1]")
    return dots
