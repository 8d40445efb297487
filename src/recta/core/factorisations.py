"""Factorisations in float64. SciPy's LAPACK is twice as fast, once a matrix repays its import."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from recta.core.threads import one_blas_thread, one_blas_thread_from
from recta.structs import struct

LARGE_SIDE = 400
#: With a unit diagonal and no eigenvalue below this, a solution can be corrected to full accuracy.
LEAST_EIGENVALUE = 1e-8


@struct(eq=False)
class Cholesky:
    """The factor of a well conditioned matrix, scaled to a unit diagonal."""

    lower: np.ndarray
    scale: np.ndarray  #: (side, 1)
    least: float  #: about the least eigenvalue

    @staticmethod
    def if_resolved(
        matrix: np.ndarray, ridge: np.ndarray | float, noise: float, floor: float = LEAST_EIGENVALUE
    ) -> Cholesky | None:
        """Of a matrix with `ridge` added to its diagonal. `noise` is its columns' rounding."""
        diagonal = matrix.diagonal() + ridge
        if not len(matrix):
            return Cholesky(matrix, diagonal[:, None], 1.0)
        if not 0 < diagonal.min() <= diagonal.max() < np.inf:
            return None
        scale = diagonal[:, None] ** -0.5
        scaled = matrix * scale
        scaled *= scale.T
        scaled.flat[:: len(scaled) + 1] = 1.0
        with one_blas_thread_from(len(scaled)):
            lower, failed = lapack().dpotrf(scaled.T, lower=True, overwrite_a=True)
            if failed:
                return None
            if (least := (ridge / diagonal).min()) < 1e-4:
                least = max(lapack().dpocon(lower, 1.0, "L")[0], least)
        is_sound = is_resolved(least, len(matrix), noise, floor)
        return Cholesky(lower, scale, least) if is_sound else None

    def solve(self, right: np.ndarray) -> np.ndarray:
        if not len(right):
            return right
        # SciPy's BLAS has threads of its own, which would fight NumPy's for the cores.
        with one_blas_thread_from(len(right) * (right.shape[1] > 1)):
            return lapack().dpotrs(self.lower, right * self.scale, True)[0] * self.scale

    def inverse_root(self) -> np.ndarray:
        """Times its own transpose, the inverse."""
        return self._inverse_factor().T * self.scale

    def inverse_diagonal(self) -> np.ndarray:
        root = self._inverse_factor()
        return np.einsum("ij,ij->j", root, root) * np.square(self.scale[:, 0])

    def _inverse_factor(self) -> np.ndarray:
        with one_blas_thread_from(len(self.lower)):
            return lapack().dtrtri(self.lower, lower=True)[0] if len(self.lower) else self.lower


def is_resolved(least: float, side: int, noise: float, floor: float = LEAST_EIGENVALUE) -> bool:
    """Whether a matrix with a unit diagonal and this least eigenvalue can be solved in float64."""
    return least > max(floor, 16 * side * noise**2)


def solve_positive(
    matrix: np.ndarray, ridge: np.ndarray | float, right: np.ndarray
) -> np.ndarray | None:
    """Solve a symmetric system with `ridge` on its diagonal, overwriting it. None if singular.

    The matrix must be C-contiguous.
    """
    matrix.reshape(-1)[:: len(matrix) + 1] += ridge
    _, solution, failed = lapack().dposv(matrix.T, right, True, True)
    return None if failed else solution


@cache
def lapack() -> Any:
    import scipy.linalg

    return scipy.linalg.lapack


def is_positive_definite(stack: np.ndarray) -> bool:
    """Whether each of a stack of symmetric matrices is."""
    if stack.shape[-1] < LARGE_SIDE:
        return cholesky(stack) is not None
    return all(cholesky(matrix) is not None for matrix in stack)


def cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """The lower factor of a symmetric matrix, or None if it has none."""
    if matrix.shape[-1] < LARGE_SIDE:
        try:
            return np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return None
    from scipy.linalg.lapack import dpotrf

    with one_blas_thread():
        lower, failed = dpotrf(matrix.T, lower=True)
    return None if failed else lower


def eigen(gram: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`eigh` of a Gram matrix whose diagonal is near 1, after its columns are scaled.

    One from few rows has a thin pivoted factor, whose singular vectors are far quicker to find.
    """
    side = len(gram)
    if side >= LARGE_SIDE:
        thin = _pivoted_factor(gram, 2e-15)
        if (rank := thin.shape[1]) <= side // 2:
            vectors, lengths, _ = np.linalg.svd(thin * scale[:, None])
            return np.pad(np.square(lengths), (0, side - rank))[::-1], vectors[:, ::-1]
    values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
    return values, vectors


def semidefinite_root(matrix: np.ndarray) -> np.ndarray:
    """Times its own transpose, the matrix, less any directions that hold only its rounding."""
    if len(matrix) >= LARGE_SIDE and (largest := matrix.diagonal().max()) > 0:
        return _pivoted_factor(matrix, 1e-13 * largest)
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.where(values > 1e-13 * values.max(initial=0.0), values, 0.0))


def _pivoted_factor(matrix: np.ndarray, least_pivot: float) -> np.ndarray:
    with one_blas_thread():
        lower, pivots, rank, _ = lapack().dpstrf(matrix.T, tol=least_pivot, lower=True)
    lower[np.tri(len(lower), k=-1, dtype=bool).T] = 0.0
    return lower[np.argsort(pivots), :rank]


def inverse_of_lower(lower: np.ndarray) -> np.ndarray:
    if len(lower) < LARGE_SIDE:
        return np.linalg.inv(lower.T).T  # an upper triangle needs no pivoting
    from scipy.linalg.lapack import dtrtri

    with one_blas_thread():
        return dtrtri(lower, lower=True)[0]
