"""A run's history as files hold it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class HistoryRow:
    """These fields are part of the file format, and docs/runs.md describes them. Iteration 0 is the starting policy."""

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
    rounds: int = 1
    states: int = 0
    budget: float = 0.0
    horizon: int = 0
    rollouts: int = 0
    steps: int = 0
    steps_run: int = 0
    look_ahead: int = 0
    tied: float = 0.0
    label_noise: float = 0.0
    fit_regret: float = 0.0
    repeated: float = 0.0
    least_work: float = 0.0
    time_rollouts: float = 0.0
    time_fit: float = 0.0
    time_evaluate: float = 0.0


def history_table(rows: Sequence[HistoryRow]) -> pa.Table:
    import pyarrow as pa

    return pa.Table.from_pylist([asdict(row) for row in rows])
