"""A sweep's rows in groups: those of one point, of one line, or of one panel of a figure."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from distrcpi.evaluation.scores import Score
from distrcpi.reports.page import brief
from distrcpi.sweeps.schema import Row

MOST_PANELS = 24

Values = tuple[Any, ...]
"""Those that some settings have in a group."""


class Arrangement(NamedTuple):
    """The finished rows, and the place of each setting in a figure."""

    rows: list[Row]
    x: str
    """The setting along the horizontal axis."""
    series: str
    """The setting whose values are compared."""
    panels: list[str]
    """The other settings that vary. Each combination of their values has a panel."""


def arranged(rows: list[Row], varied: list[str], numeric: list[str]) -> Arrangement:
    """`numeric` are those of the `varied` settings that are numbers or flags."""
    x = first_of(["budget"], numeric or ["budget"])
    others = [name for name in varied if name != x]
    series = first_of(["allocator", "labels", "learner"], others or ["allocator"])
    others = [name for name in others if name != series]
    # A setting that only some series vary, as when two grids share a folder, goes into their names.
    uneven = [name for name in others if not _is_crossed(rows, series, name)]
    if uneven:
        rows = [row | {series: _series_name(row, series, uneven)} for row in rows]
    return Arrangement(rows, x, series, [name for name in others if name not in uneven])


def first_of(preferred: list[str], among: list[str]) -> str:
    return next((name for name in preferred if name in among), among[0])


def _is_crossed(rows: list[Row], first: str, second: str) -> bool:
    """Whether every value of one setting occurs with every value of the other."""
    combinations = len(values_of(rows, first)) * len(values_of(rows, second))
    return len(grouped(rows, [first, second])) == combinations


def _series_name(row: Row, series: str, settings: list[str]) -> str:
    given = [f"{name} {brief(row[name])}" for name in settings if row[name] is not None]
    return ", ".join([brief(row[series]), *given])


def grouped(rows: list[Row], settings: Sequence[str]) -> dict[Values, list[Row]]:
    """In the order of the values, with the default last."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in settings)].append(row)
    return {values: groups[values] for values in sorted(groups, key=_default_last)}


def _default_last(values: Values) -> list[tuple[bool, object]]:
    return [(value is None, value) for value in values]


def values_of(rows: list[Row], setting: str) -> list[Any]:
    """The distinct ones, in the order of `grouped`."""
    return [value for (value,) in grouped(rows, [setting])]


def title_of_group(settings: list[str], values: Values) -> str:
    return ", ".join(f"{name} {brief(value)}" for name, value in zip(settings, values, strict=True))


def scores_by_seed(rows: list[Row]) -> dict[int, float]:
    return {row["seed"]: row["score"] for row in rows}


def mean_score(rows: list[Row]) -> Score:
    """Over the seeds."""
    return mean_of(scores_by_seed(rows).values())


def mean_of(values: Iterable[float]) -> Score:
    with np.errstate(invalid="ignore"):  # cells without a score are infinite
        return Score.of(np.array(list(values)))
