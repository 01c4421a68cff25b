"""The figure of a sweep's scores against one setting, with a line for each series."""

import numpy as np
from matplotlib.axes import Axes

from distrcpi.reports.groups import MOST_PANELS, Arrangement, grouped, mean_score, title_of_group, values_of
from distrcpi.reports.page import Page, brief, label_ticks
from distrcpi.sweeps.schema import Row

_LINE_SPACING = 0.04  # along the horizontal axis, so that intervals do not hide each other


def add_curves(page: Page, arrangement: Arrangement) -> None:
    panels = list(grouped(arrangement.rows, arrangement.panels).items())[:MOST_PANELS]
    better = "Higher" if arrangement.rows[0]["higher_is_better"] else "Lower"
    curves = _Curves(arrangement)
    page.heading(f"Score against {arrangement.x}")
    with page.figure("scores", f"Means over seeds, with 95% intervals. {better} is better.", len(panels)) as plots:
        for plot, (values, rows) in zip(plots, panels, strict=True):
            curves.draw_panel(plot, rows, title_of_group(arrangement.panels, values))
        handles, labels = plots[0].get_legend_handles_labels()
        plots[0].figure.legend(handles, labels, loc="outside upper center", ncols=3)


class _Curves:
    """In every panel, a value of x has the same place and a series the same colour."""

    def __init__(self, arrangement: Arrangement) -> None:
        self._x = arrangement.x
        self._series = arrangement.series
        self._x_values = values_of(arrangement.rows, arrangement.x)
        self._names = values_of(arrangement.rows, arrangement.series)

    def draw_panel(self, plot: Axes, rows: list[Row], title: str) -> None:
        for (name,), line in grouped(rows, [self._series]).items():
            self._draw_line(plot, name, line)
        label_ticks(plot.xaxis, self._x_values)
        plot.set(xlabel=self._x, ylabel=rows[0]["unit"], title=title)

    def _draw_line(self, plot: Axes, name: object, rows: list[Row]) -> None:
        points = grouped(rows, [self._x])
        places = np.array([self._x_values.index(value) for (value,) in points])
        scores = [mean_score(point) for point in points.values()]
        mean = _finite_or_nan([score.mean for score in scores])
        high = _finite_or_nan([score.high for score in scores])
        number = self._names.index(name)
        shift = _LINE_SPACING * (number - (len(self._names) - 1) / 2)
        plot.errorbar(
            places + shift, mean, high - mean, marker="o", ms=4, lw=1.2, label=brief(name), color=f"C{number}"
        )


def _finite_or_nan(values: list[float]) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)
