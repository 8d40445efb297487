"""Factorisations in float64. SciPy's LAPACK is twice as fast, once a matrix repays its import."""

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


def eigen(gram: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`eigh` of a Gram matrix whose diagonal is near 1, after its columns are scaled.

    One from few rows has a thin pivoted factor, whose singular vectors are far quicker to find.
    """
    side = len(gram)
    if side >= LARGE_SIDE:
        from scipy.linalg.lapack import dpstrf

        lower, pivots, rank, _ = dpstrf(gram, tol=2e-15, lower=True)
        if rank <= side // 2:
            thin = np.tril(lower[:, :rank])[np.argsort(pivots)] * scale[:, None]
            vectors, lengths, _ = np.linalg.svd(thin)
            return np.pad(np.square(lengths), (0, side - rank))[::-1], vectors[:, ::-1]
    values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
    return values, vectors


def inverse_of_lower(lower: np.ndarray) -> np.ndarray:
    if len(lower) < LARGE_SIDE:
        return np.linalg.inv(lower.T).T  # an upper triangle needs no pivoting
    from scipy.linalg.lapack import dtrtri

    with one_blas_thread():
        return dtrtri(lower, lower=True)[0]
