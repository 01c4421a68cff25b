"""Bring a folder into line with a grid, so that old and new results never mix."""

from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from distrcpi.storage.json_files import write_json
from distrcpi.storage.manifests import require_same_numerics, require_traceable, warn_if_untraceable
from distrcpi.storage.versions import FORMAT, NUMERICS, versions
from distrcpi.sweeps.dataset import MANIFEST, read_sweep_manifest, result_files
from distrcpi.sweeps.fingerprints import Fingerprints, qualified_name
from distrcpi.sweeps.grid import Grid
from distrcpi.sweeps.schema import Row
from distrcpi.sweeps.writer import ResultWriter, Treatment
from distrcpi.training.settings import PLUGINS


class Resumed(NamedTuple):
    writer: ResultWriter
    missing: Sequence[int]
    """The numbers of the cells that have no row."""


def resume(folder: Path, grid: Grid) -> Resumed:
    """Supersede the rows of edited code, and drop the failures that are to be tried again.

    The manifest gets the grid's fingerprints only afterwards, so that an edit is still noticed after an interruption.
    """
    stored = require_resumable(folder, grid)
    _write_manifest(folder, stored)
    review = _Review(grid, grid.fingerprints.edited_since(stored))
    writer = ResultWriter(folder, grid.column_values())
    writer.revise(review.treatment_of)
    _write_manifest(folder, grid.fingerprints.added_to(stored))
    return Resumed(writer, review.missing())


def require_resumable(folder: Path, grid: Grid) -> Fingerprints:
    """Refuse a folder whose rows cannot be checked against the grid. Returns the fingerprints behind those rows."""
    stored = _stored_fingerprints(folder)
    for name, obstacle in grid.obstacles.items():
        if name in stored.of_code:
            require_traceable(folder, name, obstacle)
        warn_if_untraceable("sweep", name, obstacle)
    return stored


def _stored_fingerprints(folder: Path) -> Fingerprints:
    """A folder with no rows has none."""
    if not (folder / MANIFEST).exists():
        return Fingerprints({}, {})
    manifest = read_sweep_manifest(folder)
    if not result_files(folder):
        return Fingerprints({}, {})
    require_same_numerics(folder, manifest.get("numerics"))
    return Fingerprints(manifest["code"], manifest.get("models", {}))


def _write_manifest(folder: Path, fingerprints: Fingerprints) -> None:
    manifest = {
        "format": FORMAT,
        "numerics": NUMERICS,
        "code": fingerprints.of_code,
        "models": fingerprints.of_models,
        "versions": versions(),
    }
    write_json(folder / MANIFEST, manifest)


class _Wanted(NamedTuple):
    """A cell without its columns, since millions may be held."""

    number: int
    id: str


class _Review:
    """Compares the stored rows, one by one, with the cells of a grid."""

    def __init__(self, grid: Grid, edited: set[str]) -> None:
        self._by_slot = {cell.slot: _Wanted(cell.number, cell.id) for cell in grid}
        self._edited = edited
        self._finished: set[str] = set()

    def treatment_of(self, row: Row) -> Treatment:
        wanted = self._by_slot.get(row["slot"])
        if wanted is None:
            return Treatment.SUPERSEDE if self._rests_on_edited_code(row) else Treatment.KEEP
        if row["status"] != "ok" or row["cell"] in self._finished:
            return Treatment.DROP
        if row["cell"] != wanted.id:
            return Treatment.SUPERSEDE
        self._finished.add(row["cell"])
        return Treatment.KEEP

    def missing(self) -> Sequence[int]:
        """The numbers of the cells for which no row was kept."""
        return array("q", (cell.number for cell in self._by_slot.values() if cell.id not in self._finished))

    def _rests_on_edited_code(self, row: Row) -> bool:
        return any(qualified_name(setting, row.get(setting)) in self._edited for setting in ("simulator", *PLUGINS))
