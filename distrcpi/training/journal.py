"""What a run has done so far: in memory, or in a run folder, from which it can resume.

settings.json        format, settings, versions
history.parquet      a row for each iteration
result.json          the closing summary
iterations/001/      policy.npz, q.parquet, evidence.npz and, written last, record.json
"""

import hashlib
import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from distrcpi.errors import InputError
from distrcpi.executors.host import versions
from distrcpi.learning.evidence import Evidence
from distrcpi.policies.rules import Rule
from distrcpi.policies.saved import load_rule
from distrcpi.simulators.describing import describe, numbering
from distrcpi.storage import records
from distrcpi.storage.files import FORMAT, read_json, read_manifest, write_json, write_table
from distrcpi.training.estimates import QEstimates
from distrcpi.training.settings import Settings

MANIFEST = "settings.json"
REUSED = 3
"""How many iterations back evidence may be used again."""
WORTHWHILE = 1e-3
"""A smaller relative gain is a stall."""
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
    def setback(self) -> bool:
        """Whether the new policy was clearly worse than the best, which points to noisy labels."""
        return -self.gain > max(3 * self.gain_stderr, WORTHWHILE * abs(self.score))


class Journal:
    def __init__(self, start: Rule) -> None:
        self.records: list[Record] = []
        self._rules: dict[int, Rule] = {0: start}
        self._evidence: dict[int, Evidence] = {}

    def rule(self, iteration: int) -> Rule:
        return self._rules[iteration]

    def evidence(self, iteration: int) -> Evidence:
        return self._evidence[iteration]

    def begin(self, record: Record) -> None:
        self.records.append(record)

    def add(self, record: Record, rule: Rule | None, evidence: Evidence, q: QEstimates) -> None:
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
        self._trusts = (lambda name: False) if estimator is None else records.trust_in(estimator)
        stored = read_manifest(path / MANIFEST, "run") if (path / MANIFEST).exists() else None
        if stored and ((path / "result.json").exists() or len(list(path.glob("iterations/*"))) > 1):
            _require_same(path, stored["settings"], settings.identity())
        else:  # new, or left by an attempt that failed before it learned anything
            (folder_of(path, 0) / "record.json").unlink(missing_ok=True)
            write_json(path / MANIFEST, _manifest(settings))
        self.records = read_records(path)

    def rule(self, iteration: int) -> Rule:
        if iteration not in self._rules:
            self._rules[iteration] = load_rule(folder_of(self.path, iteration) / "policy.npz", self._trusts)
        return self._rules[iteration]

    def evidence(self, iteration: int) -> Evidence:
        if iteration not in self._evidence:
            return records.load(folder_of(self.path, iteration) / "evidence.npz", [Evidence])
        return self._evidence[iteration]

    def begin(self, record: Record) -> None:
        super().begin(record)
        self._commit(record, [])

    def add(self, record: Record, rule: Rule | None, evidence: Evidence, q: QEstimates) -> None:
        super().add(record, rule, evidence, q)
        folder = folder_of(self.path, record.iteration)
        folder.mkdir(parents=True, exist_ok=True)
        write_table(folder / "q.parquet", _q_table(q))
        records.save(folder / "evidence.npz", evidence)
        if rule is not None:
            records.save(folder / "policy.npz", rule)
        self._commit(record, ["q.parquet", "evidence.npz", *(["policy.npz"] if rule else [])])

    def _commit(self, record: Record, files: list[str]) -> None:
        folder = folder_of(self.path, record.iteration)
        folder.mkdir(parents=True, exist_ok=True)
        (self.path / "result.json").unlink(missing_ok=True)
        write_json(folder / "record.json", {"record": asdict(record), "files": {f: _digest(folder / f) for f in files}})
        write_table(self.path / "history.parquet", history_table(self.records))

    def finish(self, summary: dict[str, Any]) -> None:
        if summary["iterations"] == len(self.records) - 1:  # else the folder holds a longer run, which stays
            write_table(self.path / "history.parquet", history_table(self.records))
            write_json(self.path / "result.json", summary)


def folder_of(run: Path, iteration: int) -> Path:
    return run / "iterations" / f"{iteration:03}"


def read_records(run: Path, *, verify: bool = True) -> list[Record]:
    """The finished iterations, up to the first that is damaged."""
    found: list[Record] = []
    while (path := folder_of(run, len(found)) / "record.json").exists():
        try:
            entry = read_json(path)
            for name, digest in entry["files"].items() if verify else ():
                if not path.with_name(name).exists() or _digest(path.with_name(name)) != digest:
                    raise InputError(f"{path.with_name(name)} is damaged")
        except InputError as error:
            if not verify:
                raise
            _log.warning("%s. Redoing the run from iteration %d.", error, len(found))
            break
        found.append(Record(**entry["record"]))
    return found


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest(settings: Settings) -> dict[str, Any]:
    model = settings.model
    names = ("n_actions", "size", "n_features", "masked", "has_features", "unit", "average_reward")
    shape = {name: getattr(model, name) for name in names}
    shape |= {"dtype": model.dtype.name, "numbering": numbering(model.simulator)}
    return {
        "format": FORMAT,
        "settings": settings.identity(),
        "simulator": describe(model.simulator) | shape,
        "versions": versions(),
    }


def _require_same(path: Path, stored: dict[str, Any], asked: dict[str, Any]) -> None:
    def shown(value: Any) -> str:
        return "the default" if value is None else str(value)

    keys = [key for key in stored | asked if key != "code" and stored.get(key) != asked.get(key)]
    changes = [f"{key} was {shown(stored.get(key))} and is now {shown(asked.get(key))}" for key in keys]
    changes = changes or [
        f"the code or data of the {part} has changed"
        for part in asked["code"]
        if stored["code"][part] != asked["code"][part]
    ]
    if keys == ["budget_is_ceiling"]:
        changes = ["with a budget, a run that was begun without iterations cannot go on with them, nor the reverse"]
    if changes:
        raise InputError(f"{path} holds another run: {'; '.join(changes)}. Choose a new folder, or the old settings.")


def _q_table(q: QEstimates) -> Any:
    """A row for each pair that was sampled."""
    import pyarrow as pa

    seen = q.count > 0
    state = np.nonzero(seen)[0].astype(np.int32)
    columns = {"state": state, "action": q.actions[seen].astype(np.int32), "count": q.count[seen]}
    columns |= {"mean": q.mean[seen], "stderr": q.stderr[seen], "regret": q.regret[seen]}
    columns["best"] = columns["action"] == q.best[state]
    return pa.table(columns)
