"""A fitted policy in a file."""

from pathlib import Path

from distrcpi.core.errors import InputError
from distrcpi.policies.base import Policy
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.base import Indifferent
from distrcpi.policies.predictors.network import Network, PairNetwork
from distrcpi.policies.predictors.svm import SupportVectors
from distrcpi.policies.predictors.table import LookUp
from distrcpi.policies.predictors.trees import Trees
from distrcpi.policies.predictors.wrappers import Stacked, Unlowered
from distrcpi.storage import records
from distrcpi.storage.estimators import Trust
from distrcpi.storage.files import REDO
from distrcpi.storage.records import Kind

_KINDS = (
    Kind("ScoredRule", GreedyPolicy, {"predictor": "scorer", "actions": "classes"}),
    Kind("Network", Network),
    Kind("PairNetwork", PairNetwork, {"last_state_layer": "head", "action_layers": "tower"}),
    Kind("Trees", Trees, {"divisor": "spread", "first_output": "column"}),
    Kind("SupportVectors", SupportVectors, {"divisor": "spread", "weight": "pull", "bias": "lead"}),
    Kind("Table", LookUp),
    Kind("Indifferent", Indifferent),
    Kind("Columns", Stacked),
    Kind("Foreign", Unlowered),
)
"""All that a stored policy may be made of, with the names that the file format gives it."""


def write_policy(path: Path, policy: Policy) -> None:
    records.write(path, policy, _KINDS)


def read_policy(path: Path, trusts: Trust) -> Policy:
    policy = records.read(path, _KINDS, trusts)
    if not isinstance(policy, Policy):
        raise InputError(f"{path} is damaged: it holds no policy. {REDO}")
    return policy
