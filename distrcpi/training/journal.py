"""What a run has done so far: in memory, or in a run folder, from which it can resume.

settings.json        format, settings, versions
history.parquet      a row for each iteration
result.json          the closing summary
iterations/001/      policy.npz, q.parquet, evidence.npz and, written last, record.json
"""

import logging
import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.learning.evidence import Evidence
from distrcpi.policies.base import Policy
from distrcpi.policies.saved import read_policy, write_policy
from distrcpi.storage import records
from distrcpi.storage.estimators import trust_in
from distrcpi.storage.files import read_json, reading, write_json, write_table
from distrcpi.storage.manifests import misfit
from distrcpi.storage.records import Kind
from distrcpi.training.estimates import QEstimates
from distrcpi.training.manifest import MANIFEST, manifest_of, read_run_manifest, require_same_run, warn_if_unresumable
from distrcpi.training.settings import Settings
from distrcpi.usercode.identity import file_digest

RESULT = "result.json"
_ITERATION_FILES = {"q.parquet", "evidence.npz", "policy.npz"}
REUSED = 3
"""How many iterations back evidence may be used again."""
WORTHWHILE = 1e-3
"""A smaller relative gain is a stall."""
_REDO = "Run the training command again to redo it."
_log = logging.getLogger("distrcpi")


@dataclass(frozen=True)
class Record:
    """One row of the history. Iteration 0 is the starting policy. docs/runs.md describes the columns."""

    iteration: int
    score: float
    score_low: float
    score_high: float
    episode_steps: float
    episodes: int
    best: int = 0
    current: int = 0
    rolled_out: int = 0
    stalls: int = 0
    gain: float = 0.0
    gain_stderr: float = 0.0
    states: int = 0
    budget: float = 0.0
    horizon: int = 0
    rollouts: int = 0
    steps: int = 0
    look_ahead: int = 0
    tied: float = 0.0
    label_noise: float = 0.0
    fit_regret: float = 0.0
    time_rollouts: float = 0.0
    time_fit: float = 0.0
    time_evaluate: float = 0.0

    @property
    def worthwhile_gain(self) -> float:
        return WORTHWHILE * abs(self.score) if math.isfinite(self.score) else 0.0

    @property
    def setback(self) -> bool:
        """Whether the new policy was clearly worse than the best, which points to noisy labels."""
        return -self.gain > max(3 * self.gain_stderr, self.worthwhile_gain)


class Journal:
    def __init__(self, start: Policy) -> None:
        self.records: list[Record] = []
        self._rules: dict[int, Policy] = {0: start}
        self._evidence: dict[int, Evidence] = {}

    def rule(self, iteration: int) -> Policy:
        return self._rules[iteration]

    def evidence(self, iteration: int) -> Evidence:
        return self._evidence[iteration]

    def begin(self, record: Record) -> None:
        self.records.append(record)

    def add(self, record: Record, rule: Policy | None, evidence: Evidence, q: QEstimates) -> None:
        """`rule` is None if there was nothing to learn from."""
        self.records.append(record)
        self._evidence[record.iteration] = evidence
        self._evidence.pop(record.iteration - REUSED, None)
        if rule is not None:
            self._rules[record.iteration] = rule

    def finish(self, summary: dict[str, Any]) -> None:
        pass


def history_table(rows: list[Record]) -> Any:
    import pyarrow as pa

    return pa.Table.from_pylist([asdict(row) for row in rows])


class RunFolder(Journal):
    """The caller holds the folder's lock."""

    def __init__(self, path: Path, settings: Settings) -> None:
        super().__init__(settings.start)
        self.path, estimator = path, getattr(settings.learner, "estimator", None)
        self._trusts = (lambda name: False) if estimator is None else trust_in(estimator)
        stored = read_run_manifest(path) if (path / MANIFEST).exists() else None
        asked = manifest_of(settings)
        if stored and ((path / RESULT).exists() or _last_recorded(path) > 0):
            require_same_run(path, stored, asked)
        else:  # new, or left by an attempt that failed before it learned anything
            warn_if_unresumable(asked)
            (folder_of(path, 0) / "record.json").unlink(missing_ok=True)
            write_json(path / MANIFEST, asked)
        self.records = _sound_records(path)

    def rule(self, iteration: int) -> Policy:
        if iteration not in self._rules:
            self._rules[iteration] = read_policy(folder_of(self.path, iteration) / "policy.npz", self._trusts)
        return self._rules[iteration]

    def evidence(self, iteration: int) -> Evidence:
        if iteration not in self._evidence:
            return records.read(folder_of(self.path, iteration) / "evidence.npz", [Kind("Evidence", Evidence)])
        return self._evidence[iteration]

    def begin(self, record: Record) -> None:
        super().begin(record)
        self._commit(record, [])

    def add(self, record: Record, rule: Policy | None, evidence: Evidence, q: QEstimates) -> None:
        super().add(record, rule, evidence, q)
        folder = folder_of(self.path, record.iteration)
        folder.mkdir(parents=True, exist_ok=True)
        write_table(folder / "q.parquet", _q_table(q))
        records.write(folder / "evidence.npz", evidence, [Kind("Evidence", Evidence)])
        if rule is not None:
            write_policy(folder / "policy.npz", rule)
        self._commit(record, ["q.parquet", "evidence.npz", *(["policy.npz"] if rule else [])])

    def _commit(self, record: Record, files: list[str]) -> None:
        folder = folder_of(self.path, record.iteration)
        folder.mkdir(parents=True, exist_ok=True)
        (self.path / RESULT).unlink(missing_ok=True)
        write_json(
            folder / "record.json", {"record": asdict(record), "files": {f: file_digest(folder / f) for f in files}}
        )
        write_table(self.path / "history.parquet", history_table(self.records))

    def finish(self, summary: dict[str, Any]) -> None:
        if summary["iterations"] == len(self.records) - 1:  # else the folder holds a longer run, which stays
            write_table(self.path / "history.parquet", history_table(self.records))
            write_json(self.path / RESULT, summary)


def folder_of(run: Path, iteration: int) -> Path:
    return run / "iterations" / f"{iteration:03}"


def read_records(run: Path) -> list[Record]:
    """Every iteration that has finished. One that has gone missing is refused, since it may have been the best."""
    return [_read_entry(run, iteration)[0] for iteration in range(_iterations_finished(run))]


def _iterations_finished(run: Path) -> int:
    """Counting the start. The summary and the history also tell of a last one whose folder has been removed."""
    count = _last_recorded(run) + 1
    if (run / RESULT).exists():
        with reading(run / RESULT, _REDO):
            return max(count, int(read_json(run / RESULT)["iterations"]) + 1)
    if (run / "history.parquet").exists():
        import pyarrow.parquet as pq

        with reading(run / "history.parquet", _REDO):
            return max(count, pq.read_metadata(run / "history.parquet").num_rows)
    return count


def _last_recorded(run: Path) -> int:
    names = [path.parent.name for path in run.glob("iterations/*/record.json")]
    return max((int(name) for name in names if name.isdecimal()), default=-1)


def _sound_records(run: Path) -> list[Record]:
    """The finished iterations, up to the first that is missing or damaged."""
    found: list[Record] = []
    for iteration in range(_last_recorded(run) + 1):
        try:
            record, digests = _read_entry(run, iteration)
            for name, digest in digests.items():
                path = folder_of(run, iteration) / name
                if not path.is_file() or file_digest(path) != digest:
                    raise InputError(f"{path} is damaged.")
        except InputError as error:
            _log.warning("%s Redoing the run from iteration %d.", str(error).removesuffix(f" {_REDO}"), iteration)
            break
        found.append(record)
    return found


def _read_entry(run: Path, iteration: int) -> tuple[Record, dict[str, str]]:
    """An iteration's record, and the digests of its files."""
    path = folder_of(run, iteration) / "record.json"
    if not path.exists():
        raise InputError(f"{path} is missing, although iteration {iteration} had finished. {_REDO}")
    entry, so_far = read_json(path), range(iteration + 1)
    columns: dict[str, Any] = {f"{f.name}?": int | float if f.type in (int, float) else f.type for f in fields(Record)}
    columns |= {"iteration": [iteration], "best": so_far, "current": so_far}
    with reading(path, _REDO):
        if wrong := misfit(entry, {"record": columns, "files": {"*": str}}):
            raise ValueError(f"{wrong} is missing or wrong")
        if not entry["files"].keys() <= _ITERATION_FILES:
            raise ValueError("it lists a file that no iteration has")
        return Record(**entry["record"]), entry["files"]


def _q_table(q: QEstimates) -> Any:
    """A row for each pair that was sampled."""
    import pyarrow as pa

    seen = q.count > 0
    state = np.nonzero(seen)[0].astype(np.int32)
    columns = {"state": state, "action": q.actions[seen].astype(np.int32), "count": q.count[seen]}
    columns |= {"mean": q.mean[seen], "stderr": q.stderr[seen], "regret": q.regret[seen]}
    columns["best"] = columns["action"] == q.best[state]
    return pa.table(columns)
