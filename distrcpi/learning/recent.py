"""The examples of the last few rounds."""

import numpy as np


class Recent[Arrays: tuple]:
    """Each part is a named tuple of arrays."""

    def __init__(self) -> None:
        self.parts: list[Arrays] = []

    def add(self, part: Arrays, rows: int) -> None:
        """Keep it, and as few of the parts before it as make up so many rows."""
        self.parts.append(part)
        while sum(len(later[0]) for later in self.parts[1:]) >= max(rows, 1):
            del self.parts[0]

    def joined(self) -> Arrays:
        first, *others = self.parts
        return type(first)(*map(np.concatenate, zip(first, *others, strict=True))) if others else first
