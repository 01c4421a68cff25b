"""The kinds of object that a stored policy may be made of."""

from collections.abc import Callable
from pathlib import Path

from distrcpi.policies.foreign import Columns, Foreign
from distrcpi.policies.network import Network
from distrcpi.policies.rules import Rule
from distrcpi.policies.scored import Indifferent, ScoredRule
from distrcpi.policies.table import Table
from distrcpi.storage import records

_KINDS = (ScoredRule, Network, Table, Indifferent, Columns, Foreign)


def load_rule(path: Path, trusts: Callable[[str], bool]) -> Rule:
    return records.load(path, _KINDS, trusts)
