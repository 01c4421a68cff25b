"""A fitted policy or critic in a file."""

from pathlib import Path
from typing import Any

from distrcpi.core.errors import InputError
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.base import Indifferent
from distrcpi.policies.predictors.curves import Curve
from distrcpi.policies.predictors.network import Network, PairNetwork
from distrcpi.policies.predictors.svm import SupportVectors
from distrcpi.policies.predictors.swish import SwishNetwork
from distrcpi.policies.predictors.table import LookUp, ValueTable
from distrcpi.policies.predictors.trees import Trees
from distrcpi.policies.predictors.wrappers import Stacked, Unlowered
from distrcpi.policies.scoring import ScoringPolicy
from distrcpi.storage import records
from distrcpi.storage.estimators import Trust
from distrcpi.storage.files import REDO
from distrcpi.storage.records import Kind

_KINDS = (
    Kind("ScoredRule", GreedyPolicy, {"predictor": "scorer", "actions": "classes"}),
    Kind("ScoringPolicy", ScoringPolicy),
    Kind("Critic", Critic),
    Kind("Network", Network),
    Kind("PairNetwork", PairNetwork, {"last_state_layer": "head", "action_layers": "tower"}),
    Kind("Trees", Trees, {"divisor": "spread", "first_output": "column"}),
    Kind("SupportVectors", SupportVectors, {"divisor": "spread", "weight": "pull", "bias": "lead"}),
    Kind("SwishNetwork", SwishNetwork),
    Kind("Curve", Curve),
    Kind("Table", LookUp),
    Kind("ValueTable", ValueTable),
    Kind("Indifferent", Indifferent),
    Kind("Columns", Stacked),
    Kind("Foreign", Unlowered),
)
"""All that a stored policy or critic may be made of, with the names that the file format gives it."""


def write_fitted(path: Path, fitted: Policy | Critic) -> None:
    records.write(path, fitted, _KINDS)


def read_policy(path: Path, trusts: Trust) -> Policy:
    return _read(path, Policy, trusts)


def read_critic(path: Path, trusts: Trust) -> Critic:
    return _read(path, Critic, trusts)


def _read(path: Path, kind: type, trusts: Trust) -> Any:
    fitted = records.read(path, _KINDS, trusts)
    if not isinstance(fitted, kind):
        raise InputError(f"{path} is damaged: it holds no {path.stem}. {REDO}")
    return fitted
