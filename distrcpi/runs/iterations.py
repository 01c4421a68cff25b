"""The files of one iteration."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.estimation.estimates import QEstimates
from distrcpi.learning.evidence import Evidence
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.policies.saved import read_critic, read_policy, write_fitted
from distrcpi.runs.rows import HistoryRow
from distrcpi.storage import records
from distrcpi.storage.estimators import Trust, trust_nothing
from distrcpi.storage.files import REDO, reading, write_table
from distrcpi.storage.json_files import read_json, write_json
from distrcpi.storage.manifests import misfit
from distrcpi.storage.records import Kind
from distrcpi.usercode.identity import file_digest

_RECORD, _POLICY, _EVIDENCE, _ESTIMATES = "record.json", "policy.npz", "evidence.npz", "q.parquet"
_CRITIC, _LATEST = "critic.npz", "latest.npz"
_EVIDENCE_KINDS = [Kind("Evidence", Evidence, {"shortfall": "regret", "regret_stderr": "error"})]


class Products(NamedTuple):
    """What an iteration made."""

    estimates: QEstimates
    evidence: Evidence
    policy: Policy | None
    """None if there was nothing to learn from."""
    critic: Critic | None
    latest: Policy | None
    """Where the policy has mean weights, the same network with the latest ones. Learning goes on from it."""


@dataclass(frozen=True)
class IterationFiles:
    run: Path
    number: int

    @property
    def folder(self) -> Path:
        return self.run / "iterations" / f"{self.number:03}"

    def write_products(self, products: Products) -> list[str]:
        """Returns the names of the files."""
        self.folder.mkdir(parents=True, exist_ok=True)
        write_table(self.folder / _ESTIMATES, _estimates_table(products.estimates))
        records.write(self.folder / _EVIDENCE, products.evidence, _EVIDENCE_KINDS)
        names = [_ESTIMATES, _EVIDENCE]
        for name, fitted in ((_POLICY, products.policy), (_CRITIC, products.critic), (_LATEST, products.latest)):
            if fitted is not None:
                write_fitted(self.folder / name, fitted)
                names.append(name)
        return names

    def write_record(self, row: HistoryRow, files: list[str]) -> None:
        """With this the iteration counts as finished."""
        self.folder.mkdir(parents=True, exist_ok=True)
        digests = {name: file_digest(self.folder / name) for name in files}
        write_json(self.folder / _RECORD, {"record": asdict(row), "files": digests})

    def remove_record(self) -> None:
        (self.folder / _RECORD).unlink(missing_ok=True)

    def row(self) -> HistoryRow:
        return self._record()[0]

    def verified_row(self) -> HistoryRow:
        """The row, if every file is as it was written."""
        row, digests = self._record()
        for name, digest in digests.items():
            path = self.folder / name
            if not path.is_file() or file_digest(path) != digest:
                raise InputError(f"{path} is damaged.")
        return row

    def policy(self, trusts: Trust) -> Policy:
        return read_policy(self.folder / _POLICY, trusts)

    def critic(self, trusts: Trust) -> Critic | None:
        _, files = self._record()
        return read_critic(self.folder / _CRITIC, trusts) if _CRITIC in files else None

    def latest(self) -> Policy | None:
        _, files = self._record()
        return read_policy(self.folder / _LATEST, trust_nothing) if _LATEST in files else None

    def evidence(self) -> Evidence:
        return records.read(self.folder / _EVIDENCE, _EVIDENCE_KINDS)

    def rollouts_by_action(self) -> np.ndarray:
        import pyarrow.parquet as pq

        with reading(self.folder / _ESTIMATES):
            table = pq.read_table(self.folder / _ESTIMATES, columns=["action", "count"])
        return np.bincount(table["action"].to_numpy(), table["count"].to_numpy())

    def _record(self) -> tuple[HistoryRow, dict[str, str]]:
        """The row, and the digests of the files."""
        path = self.folder / _RECORD
        if not path.exists():
            raise InputError(f"{path} is missing, although iteration {self.number} had finished. {REDO}")
        entry = read_json(path)
        so_far = range(self.number + 1)
        layout: dict[str, Any] = {f"{field.name}?": int | float for field in fields(HistoryRow)}
        layout |= {"iteration": [self.number], "best": so_far, "current": so_far}
        with reading(path, REDO):
            if wrong := misfit(entry, {"record": layout, "files": {"*": str}}):
                raise ValueError(f"{wrong} is missing or wrong")
            if not entry["files"].keys() <= {_ESTIMATES, _EVIDENCE, _POLICY, _CRITIC, _LATEST}:
                raise ValueError("it lists a file that no iteration has")
            return HistoryRow(**entry["record"]), entry["files"]


def last_recorded(run: Path) -> int:
    """The number of the last iteration that has a record, or -1."""
    names = [path.parent.name for path in run.glob(f"iterations/*/{_RECORD}")]
    return max((int(name) for name in names if name.isdecimal()), default=-1)


def _estimates_table(estimates: QEstimates) -> Any:
    """A row for each pair that was sampled."""
    import pyarrow as pa

    sampled = estimates.count > 0
    state = np.nonzero(sampled)[0].astype(np.int32)
    action = estimates.actions[sampled].astype(np.int32)
    return pa.table(
        {
            "state": state,
            "action": action,
            "count": estimates.count[sampled],
            "mean": estimates.mean[sampled],
            "stderr": estimates.stderr[sampled],
            "regret": estimates.regret[sampled],
            "best": action == estimates.best[state],
        }
    )
