"""What a run or a sweep records about its simulator."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Description(NamedTuple):
    name: str
    parameters: dict[str, Any]
    changed: list[str]
    """The parameters that differ from their defaults, and that `--set` could have given."""
    built_in: bool
    """Whether it can be made from its name, with nobody's code but ours and Gymnasium's."""
    vary: Mapping[str, Any] = {}
    """Of a family, the values of each parameter that varies. The rest then describes its simulator."""
    members: int = 0
