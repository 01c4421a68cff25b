"""The report of a sweep. Seeds are averaged, and differences are taken seed by seed."""

import pyarrow as pa

from distrcpi.reports.curves import add_curves
from distrcpi.reports.differences import add_differences
from distrcpi.reports.groups import arranged, grouped, mean_score
from distrcpi.reports.page import Page
from distrcpi.sweeps.schema import Row, setting_fields

_MOST_ROWS = 500


def describe_sweep(page: Page, table: pa.Table) -> None:
    rows = table.to_pylist()
    finished = [row for row in rows if row["status"] == "ok"]
    failed = [row for row in rows if row["status"] != "ok"]
    settings = [field.name for field in setting_fields(table.schema) if field.name != "seed"]
    varied = _varied(finished, settings)
    page.title = _title(finished)
    page.text(f"{len(finished):,} cells have finished, and {len(failed):,} failed.")
    if finished:
        for comparable in grouped(finished, ["unit"]).values():
            _add_figures(page, comparable, _varied(comparable, settings), table.schema)
        _add_scores(page, finished, varied)
        _add_fixed_settings(page, finished[0], [name for name in settings if name not in varied])
    if failed:
        _add_failures(page, failed, _varied(rows, settings))


def _varied(rows: list[Row], settings: list[str]) -> list[str]:
    return [name for name in settings if len({row[name] for row in rows}) > 1]


def _title(rows: list[Row]) -> str:
    simulators = dict.fromkeys(row["simulator"] for row in rows)
    return f"Sweep on {', '.join(simulators)}" if simulators else "Sweep"


def _add_figures(page: Page, rows: list[Row], varied: list[str], schema: pa.Schema) -> None:
    numeric = [name for name in varied if pa.types.is_primitive(schema.field(name).type)]
    arrangement = arranged(rows, varied, numeric)
    add_curves(page, arrangement)
    if arrangement.series in varied:
        add_differences(page, arrangement)


def _add_scores(page: Page, rows: list[Row], varied: list[str]) -> None:
    groups = list(grouped(rows, varied).items())[:_MOST_ROWS]
    lines = [[*values, len(group), mean_score(group), group[0]["unit"]] for values, group in groups]
    page.heading("Scores")
    page.table([*varied, "seeds", "score", "unit"], lines)


def _add_fixed_settings(page: Page, row: Row, fixed: list[str]) -> None:
    page.heading("Fixed settings")
    page.table(("setting", "value"), [(name, row[name]) for name in fixed])


def _add_failures(page: Page, rows: list[Row], varied: list[str]) -> None:
    settings = [*varied, "seed"]
    lines = []
    for row in rows[:_MOST_ROWS]:
        values = [row[name] for name in settings]
        last_line = row["error"].strip().splitlines()[-1]
        lines.append([*values, last_line])
    page.heading("Failed cells")
    page.table([*settings, "error"], lines)
