"""Many lasso systems that differ in a few columns, from one sweep of the first (Goodnight 1979)."""

from __future__ import annotations

import numpy as np

from recta.core.factorisations import Cholesky

#: With a smaller eigenvalue than this, an explicit inverse would lose too many digits.
LEAST_EIGENVALUE = 1e-7


class Tableau:
    """A Gram matrix G swept on its base columns B.

    Times a vector that holds G·x on B and x elsewhere, it gives −x on B and G·x elsewhere.
    """

    def __init__(self, gram: np.ndarray, base: np.ndarray, inverse: np.ndarray) -> None:
        self.in_base = np.zeros(len(gram), bool)
        self.in_base[base] = True
        rest, size = np.flatnonzero(~self.in_base), len(base)
        self._order = np.concatenate([base, rest])
        self._size, (self._given, self._other) = size, np.zeros((2, len(gram)))
        self._place = np.argsort(self._order)
        others = gram.take(rest, 0).take(self._order, 1)
        self._swept = swept = np.empty(gram.shape)
        np.negative(inverse, out=swept[:size, :size])
        swept[size:, :size] = others[:, :size] @ inverse
        swept[:size, size:] = swept[size:, :size].T
        swept[size:, size:] = others[:, size:] - others[:, :size] @ swept[:size, size:]

    @staticmethod
    def of(gram: np.ndarray, base: np.ndarray) -> Tableau | None:
        factor = Cholesky.if_resolved(gram.take(base, 0).take(base, 1), 0.0, 0.0)
        if factor is None or factor.least < LEAST_EIGENVALUE:
            return None
        root = factor.inverse_root()
        return Tableau(gram, base, root @ root.T)

    def solve(self, active: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The x that is 0 outside `active` and has G·x = `right` inside, and all of G·x.

        `right` is 0 outside. The answer is None if the system is nearly singular.
        """
        changed = self._place[active != self.in_base]
        given, rows = (right * self.in_base)[self._order], self._swept[changed]
        # At one penalty, a system differs from the last in only a few places of the right side.
        moved = np.flatnonzero(given != self._given)
        if len(moved) < len(given) / 8:
            self._other = self._other + (given - self._given)[moved] @ self._swept[moved]
        else:
            size = self._size
            self._other = given[:size] @ self._swept[:size]
        self._given, other = given.copy(), self._other.copy()
        if len(changed):
            wanted = right[self._order[changed]] - other[changed]
            try:
                given[changed] = np.linalg.solve(rows[:, changed], wanted)
            except np.linalg.LinAlgError:
                return None
            other += given[changed] @ rows
        given, other = given[self._place], other[self._place]
        solution = np.where(self.in_base, -other, given) * active
        return (
            (solution, np.where(self.in_base, given, other)) if abs(solution).max() < 1e3 else None
        )
