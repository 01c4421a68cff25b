"""The kinds of object that a stored policy may be made of."""

from pathlib import Path

from distrcpi.core.errors import InputError
from distrcpi.policies.foreign import Columns, Foreign
from distrcpi.policies.network import Network, PairNetwork
from distrcpi.policies.rules import Rule
from distrcpi.policies.scored import Indifferent, ScoredRule
from distrcpi.policies.svm import SupportVectors
from distrcpi.policies.table import Table
from distrcpi.policies.trees import Trees
from distrcpi.storage import records
from distrcpi.storage.estimators import Trust

_KINDS = (ScoredRule, Network, PairNetwork, Trees, SupportVectors, Table, Indifferent, Columns, Foreign)


def load_rule(path: Path, trusts: Trust) -> Rule:
    rule = records.load(path, _KINDS, trusts)
    if not isinstance(rule, Rule):
        raise InputError(f"{path} is damaged: it holds no policy. Run the training command again to redo it.")
    return rule
