"""The linear systems that evaluate a policy.

Small or narrow systems are factorised. Others, whose factors can fill in, go to BiCGSTAB, and are factorised only if
that fails, as it does on long paths.
"""

import numpy as np
from scipy import sparse

from distrcpi.tabular.threads import product

FULL_ACCURACY = 1e-13
_MAX_FACTORISED_STATES = 20_000
_MAX_FACTORISATION_COST = 5e7  # states × bandwidth²


class PolicySystem:
    """(I − γP)x = right."""

    def __init__(self, transitions: sparse.csr_array, discount: float) -> None:
        self.transitions = transitions
        self.discount = discount
        self.size = transitions.shape[0]

    def times(self, x: np.ndarray) -> np.ndarray:
        """The left side."""
        result = product(self.transitions, x)
        result *= -self.discount
        result += x
        return result

    def matrix(self) -> sparse.csr_array:
        return sparse.eye_array(self.size, format="csr") - self.discount * self.transitions

    def solve(self, right: np.ndarray, accuracy: float) -> np.ndarray:
        """x, to a residual of `accuracy` times the right side."""
        from scipy.sparse import linalg

        if not self._is_cheap_to_factorise():
            x = self._bicgstab(right, accuracy)
            if x is not None:
                return x
        return linalg.spsolve(self.matrix().tocsc(), right)

    def _is_cheap_to_factorise(self) -> bool:
        if self.size > _MAX_FACTORISED_STATES:
            return False
        rows, columns = self.transitions.nonzero()
        bandwidth = int(np.abs(rows - columns).max(initial=0))
        return self.size * bandwidth**2 <= _MAX_FACTORISATION_COST

    @np.errstate(all="ignore")
    def _bicgstab(self, right: np.ndarray, accuracy: float) -> np.ndarray | None:
        """None if it does not converge."""
        from scipy.sparse import linalg

        operator = linalg.LinearOperator((self.size, self.size), self.times, dtype=float)
        x, _ = linalg.bicgstab(operator, right, rtol=accuracy, maxiter=400)
        acceptable = max(100 * accuracy, 1e-9) * np.linalg.norm(right)
        return x if np.linalg.norm(self.times(x) - right) <= acceptable else None


class AverageRewardSystem(PolicySystem):
    """(I − γP)x + x[0] = right, in which x[0] stands for the long-run average."""

    def times(self, x: np.ndarray) -> np.ndarray:
        return super().times(x) + x[0]

    def matrix(self) -> sparse.csr_array:
        n = self.size
        ones_in_first_column = sparse.csr_array((np.ones(n), np.zeros(n, int), np.arange(n + 1)), (n, n))
        return super().matrix() + ones_in_first_column
