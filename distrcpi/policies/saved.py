"""The kinds of object that a stored policy may be made of."""

from collections.abc import Callable
from pathlib import Path

from distrcpi.policies.foreign import Columns, Foreign
from distrcpi.policies.network import Network, PairNetwork
from distrcpi.policies.rules import Rule
from distrcpi.policies.scored import Indifferent, ScoredRule
from distrcpi.policies.svm import SupportVectors
from distrcpi.policies.table import Table
from distrcpi.policies.trees import Trees
from distrcpi.storage import records

_KINDS = (ScoredRule, Network, PairNetwork, Trees, SupportVectors, Table, Indifferent, Columns, Foreign)


def load_rule(path: Path, trusts: Callable[[str], bool]) -> Rule:
    return records.load(path, _KINDS, trusts)
