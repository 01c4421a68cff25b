"""The globals, and the members of classes and modules, that wait to be hashed until it is known if code names them."""

from collections.abc import Callable
from types import FunctionType
from typing import NamedTuple

SETTING_UP = ("__init__", "__post_init__")
"""These have already run, and do not run again."""
_CALLED_BY_US = {
    *("n_actions", "reset", "step", "allowed", "features", "sample_state", "baseline", "action_features"),
    *("pair_features", "action_masks", "snapshot", "restore", "fit", "predict", "transform"),
}
"""Members that are in use although the user's code never names them. So are overrides of an installed class's."""
_REACH_ANY_NAME = {"getattr", "vars", "__dict__", "attrgetter", "methodcaller", "getmembers"}


class Member(NamedTuple):
    owner: object
    """The same in every process."""
    name: str
    value: object
    is_used: bool = False
    """Whether it is known to be in use, whatever the code names."""
    counts_unused: bool = False
    """Whether it is hashed even if it is not in use."""


class WaitingMembers:
    def __init__(self) -> None:
        self.names = set(_CALLED_BY_US)
        """Every name in the code that has been met so far."""
        self._members: list[Member] = []

    def add(self, member: Member) -> None:
        self._members.append(member)

    def take_used(self) -> list[Member]:
        return self._take(self._is_used)

    def take_counted(self) -> list[Member]:
        """Those in use, and those that count without."""
        return self._take(lambda member: member.counts_unused or self._is_used(member))

    def _take(self, is_due: Callable[[Member], bool]) -> list[Member]:
        due = [member for member in self._members if is_due(member)]
        if due:
            self._members = [member for member in self._members if not is_due(member)]
        return due

    def _is_used(self, member: Member) -> bool:
        if member.is_used:
            return True
        is_named = member.name in self.names or not self.names.isdisjoint(_REACH_ANY_NAME)
        return is_named and member.name not in SETTING_UP


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_authored(name: str, member: object) -> bool:
    """Whether a class member is code or data, and not the bookkeeping of Python, abc or enum."""
    if is_dunder(name):
        return isinstance(member, FunctionType | staticmethod | classmethod) and not name.startswith("__annotate")
    return not name.startswith("_abc_") and name != "_value2member_map_"
