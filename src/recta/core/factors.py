"""Cholesky factors in float64. SciPy's LAPACK is twice as fast, once a matrix repays its import."""

from __future__ import annotations

import numpy as np

from recta.core.threads import one_blas_thread

LARGE_SIDE = 400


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


def inverse_of_lower(lower: np.ndarray) -> np.ndarray:
    if len(lower) < LARGE_SIDE:
        return np.linalg.inv(lower.T).T  # an upper triangle needs no pivoting
    from scipy.linalg.lapack import dtrtri

    with one_blas_thread():
        return dtrtri(lower, lower=True)[0]
