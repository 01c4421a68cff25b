"""Which actions a state allows. Compiled code calls these too."""

from typing import Protocol

import numpy as np


class Mask(Protocol):
    def allowed(self, state: np.ndarray, action: int) -> bool: ...


class AllowsAll:
    def allowed(self, state: np.ndarray, action: int) -> bool:
        return True


class NarrowedMask:
    """Allows those of another mask's actions that are marked. The marks may be changed later."""

    def __init__(self, mask: Mask, marks: np.ndarray) -> None:
        """The marks have a row for each part of an action, or else just one."""
        self.mask = mask
        self.marks = marks

    def allowed(self, state: np.ndarray, action: int) -> bool:
        part = int(state[-1]) if len(self.marks) > 1 else 0
        return bool(self.marks[part, action]) and bool(self.mask.allowed(state, action))
