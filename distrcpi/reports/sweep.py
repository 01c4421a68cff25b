"""The report of a sweep. Seeds are averaged, and differences are taken seed by seed."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from distrcpi.evaluation.scores import Score
from distrcpi.reports.page import Page, brief
from distrcpi.sweeps.dataset import OUTCOMES

Rows = list[dict[str, Any]]
_MOST_PANELS, _MOST_ROWS = 24, 500


def describe_sweep(page: Page, table: pa.Table) -> None:
    everything = table.to_pylist()
    rows = [row for row in everything if row["status"] == "ok"]
    page.title = "Sweep"
    page.text(f"{len(rows):,} cells have finished, and {len(everything) - len(rows):,} failed.")
    settings = [name for name in table.column_names if name not in OUTCOMES and name != "seed"]
    varied = [name for name in settings if len({row[name] for row in rows}) > 1]
    if rows:
        page.title = f"Sweep on {', '.join(dict.fromkeys(row['simulator'] for row in rows))}"
        x = _first_of(["budget"], [name for name in varied if pa.types.is_primitive(table[name].type)] or ["budget"])
        series = _first_of(["allocator", "labels", "learner"], [name for name in varied if name != x] or ["allocator"])
        others = [name for name in varied if name not in (x, series)]
        lines, others = _folded(rows, series, others)
        _curves(page, lines, x, series, others)
        if series in varied:
            _differences(page, lines, x, series, others)
        page.heading("Scores")
        groups = list(_grouped(rows, varied).items())[:_MOST_ROWS]
        page.table(
            [*varied, "seeds", "score", "unit"],
            ([*key, len(g), _summary(_scores(g).values()), g[0]["unit"]] for key, g in groups),
        )
        page.heading("Fixed settings")
        page.table(("setting", "value"), ((name, rows[0][name]) for name in settings if name not in varied))
    if failed := [row for row in everything if row["status"] != "ok"][:_MOST_ROWS]:
        page.heading("Failed cells")
        page.table(
            [*varied, "seed", "error"],
            ([*(row[n] for n in (*varied, "seed")), row["error"].strip().splitlines()[-1]] for row in failed),
        )


def _first_of(preferred: list[str], among: list[str]) -> str:
    return next((name for name in preferred if name in among), among[0])


def _folded(rows: Rows, series: str, others: list[str]) -> tuple[Rows, list[str]]:
    """A setting that only some series vary, as when two grids share a folder, goes into their names."""
    names = len(_grouped(rows, [series]))
    partial = [name for name in others if len(_grouped(rows, [series, name])) < names * len(_grouped(rows, [name]))]
    if not partial:
        return rows, others

    def label(row: dict[str, Any]) -> str:
        return ", ".join(
            [brief(row[series]), *(f"{name} {brief(row[name])}" for name in partial if row[name] is not None)]
        )

    return [row | {series: label(row)} for row in rows], [name for name in others if name not in partial]


def _grouped(rows: Rows, names: list[str]) -> dict[tuple, Rows]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in names)].append(row)
    return dict(sorted(groups.items(), key=lambda item: [(value is None, value) for value in item[0]]))


def _scores(rows: Rows) -> dict[int, float]:
    return {row["seed"]: row["score"] for row in rows}


def _summary(values: Iterable[float]) -> Score:
    with np.errstate(invalid="ignore"):  # cells without a score are infinite
        return Score.of(np.array(list(values)))


def _label(names: list[str], values: tuple) -> str:
    return ", ".join(f"{name} {brief(value)}" for name, value in zip(names, values, strict=True))


def _curves(page: Page, rows: Rows, x: str, series: str, others: list[str]) -> None:
    panels = list(_grouped(rows, others).items())[:_MOST_PANELS]
    places, names = [key[0] for key in _grouped(rows, [x])], list(_grouped(rows, [series]))
    page.heading(f"Score against {x}")
    caption = f"Means over seeds, with 95% intervals. {'Higher' if rows[0]['higher_is_better'] else 'Lower'} is better."
    with page.figure("scores", caption, len(panels)) as axes:
        for plot, (key, panel) in zip(axes, panels, strict=True):
            for name, line in _grouped(panel, [series]).items():
                points = [
                    (places.index(at), *_summary(_scores(g).values())) for (at,), g in _grouped(line, [x]).items()
                ]
                at, mean, _, _, high = np.where(np.isfinite(points), points, np.nan).T
                shift = 0.04 * (names.index(name) - (len(names) - 1) / 2)
                plot.errorbar(
                    at + shift,
                    mean,
                    high - mean,
                    marker="o",
                    ms=4,
                    lw=1.2,
                    label=brief(name[0]),
                    color=f"C{names.index(name)}",
                )
            _ticks(plot.xaxis, places)
            plot.set(xlabel=x, ylabel=panel[0]["unit"], title=_label(others, key))
        axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)


def _ticks(axis: Any, values: list[Any]) -> None:
    every = -(-len(values) // 12)
    axis.set_ticks(range(0, len(values), every), [brief(value) for value in values[::every]])


def _differences(page: Page, rows: Rows, x: str, series: str, others: list[str]) -> None:
    """Each value of `series` against the plainest, and then against the next plainest."""
    y = [_first_of(["actions"], others)] if others else []
    others = [name for name in others if name not in y]
    names = sorted({row[series] for row in rows}, key=lambda n: (n != "uniform", n != "successive-rejects", brief(n)))
    pairs = [
        (name, base) for base, name in itertools.combinations(names, 2) if base in ("successive-rejects", names[0])
    ]
    panels = list(itertools.islice(itertools.product(_grouped(rows, others).items(), pairs), _MOST_PANELS))
    page.heading("Paired differences")
    caption = "Mean differences over the seeds that both have. Blue favours the first; * is a 95% interval clear of 0."
    with page.figure("differences", caption, len(panels)) as axes:
        for plot, ((key, panel), pair) in zip(axes, panels, strict=True):
            _heat_map(plot, panel, x, y, series, pair)
            plot.set_title(f"{brief(pair[0])} − {brief(pair[1])}\n{_label(others, key)}".strip(), fontsize=10)


def _heat_map(plot: Any, rows: Rows, x: str, y: list[str], series: str, pair: tuple[Any, Any]) -> None:
    across, down, cells = list(_grouped(rows, [x])), list(_grouped(rows, y)), _grouped(rows, [series, x, *y])
    means = np.full((len(down), len(across)), np.nan)
    for i, j in np.ndindex(means.shape):
        first, second = (_scores(cells.get((name, *across[j], *down[i]), [])) for name in pair)
        if seeds := sorted(first.keys() & second.keys()):
            gap = _summary(first[seed] - second[seed] for seed in seeds)
            means[i, j] = gap.mean
            if means.size <= 100:
                text = f"{float(f'{gap.mean:.2g}'):g}{'*' if len(seeds) > 1 and gap.low * gap.high > 0 else ''}"
                plot.text(j, i, text, ha="center", va="center", fontsize=9)
    reach = 1.6 * np.abs(np.nan_to_num(means, posinf=0, neginf=0)).max() or 1
    plot.imshow(
        means,
        "RdBu" if rows[0]["higher_is_better"] else "RdBu_r",
        vmin=-reach,
        vmax=reach,
        origin="lower",
        aspect="auto",
    )
    _ticks(plot.xaxis, [key[0] for key in across])
    _ticks(plot.yaxis, [key[0] if key else "" for key in down])
    plot.set(xlabel=x, ylabel=y[0] if y else "")
