"""Least squares with several quadratic penalties, each weighed by restricted maximum likelihood.

Minimise Σ w (y − x·u)² + Σⱼ λⱼ Σᵢ weightsⱼᵢ uᵢ². Every penalty is diagonal, because a
block's basis has made it so. The λ come from the updates of Wood and Fasiolo (2017), which
generalise those of Fellner and Schall, and need only the cross-products.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recta.structs import struct

#: A column is redundant when the others leave less than this share of its variance.
REDUNDANT = 1e-11
_MOST_STEPS, _SMALL = 60, 96
#: Each λ stays within these multiples of its columns' typical sum of squares.
_REACH = 1e-9, 1e7


@struct
class PenaltyBlock:
    """Some coefficients as `basis @ u`, with one row of `weights` for each penalty on u."""

    basis: np.ndarray | None  #: None where they are u itself
    weights: np.ndarray


@struct
class Products:
    """Cross-products of the penalised columns and the target, with the free columns taken out."""

    gram: np.ndarray
    with_target: np.ndarray
    target: float
    df: float  #: the rows less the free columns


@struct(eq=False)
class Posterior:
    penalties: np.ndarray
    precision: np.ndarray  #: their total on each of u
    mean: np.ndarray
    #: The transpose of the inverse Cholesky factor. Times its own transpose, the covariance of u
    #: over the residual variance.
    root: np.ndarray
    variance: float
    evidence: float  #: the log of the restricted likelihood, up to a constant

    @cached_property
    def unit_variances(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.root, self.root)

    @cached_property
    def freedom(self) -> np.ndarray:
        """The effective parameters that each of u spends, from 0 to 1."""
        return np.clip(1 - self.precision * self.unit_variances, 0.0, 1.0)


def stacked(weights: Sequence[np.ndarray]) -> np.ndarray:
    """The blocks' weights as one matrix, with a row for each penalty."""
    from scipy.linalg import block_diag

    return block_diag(*weights) if weights else np.zeros((0, 0))


def posterior(products: Products, weights: np.ndarray, penalties: np.ndarray) -> Posterior:
    precision, size = penalties @ weights, len(products.gram)
    # The floor is above the rounding of the products, which could otherwise break the factor.
    matrix = products.gram.copy()
    matrix.flat[:: size + 1] += np.maximum(precision, 1e-12 * products.gram.diagonal())
    try:
        factor = np.linalg.cholesky(matrix).T
    except np.linalg.LinAlgError:
        return posterior(products, weights, penalties * 10)
    log_determinant = 2 * np.log(factor.diagonal()).sum() - np.log(precision).sum()
    root = inverse_of_upper(factor)
    whitened = products.with_target @ root
    left = max(products.target - whitened @ whitened, 1e-13 * products.target, 1e-300)
    df = max(products.df, 1.0)
    evidence = -(df * math.log(left) + log_determinant) / 2
    return Posterior(penalties, precision, root @ whitened, root, left / df, evidence)


def inverse_of_upper(upper: np.ndarray) -> np.ndarray:
    """In halves, by NumPy's products: SciPy's LAPACK holds the GIL, and searches run in threads."""
    from scipy.linalg import lapack

    if len(upper) <= _SMALL:
        return lapack.dtrtri(upper)[0] if len(upper) else upper
    half, inverse = len(upper) // 2, np.zeros(upper.shape)
    inverse[:half, :half] = first = inverse_of_upper(upper[:half, :half])
    inverse[half:, half:] = second = inverse_of_upper(upper[half:, half:])
    inverse[:half, half:] = -(first @ upper[:half, half:]) @ second
    return inverse


def tuned(
    products: Products,
    weights: np.ndarray,
    start: np.ndarray | None = None,
    tolerance: float | None = 0.02,
) -> Posterior:
    """It stops when a step adds less than `tolerance` to the log likelihood; None takes no step.

    Where `start` is NaN, or None, a penalty begins at a size that suits its columns.
    """
    typical = (weights > 0) @ products.gram.diagonal() / weights.sum(axis=1)
    typical = np.where(typical > 0, typical, 1.0)
    usual = 0.03 * typical
    found = posterior(
        products, weights, usual if start is None else np.where(np.isnan(start), usual, start)
    )
    if tolerance is None or not len(weights):
        return found
    stride = 1.0
    for _ in range(_MOST_STEPS):
        spent = weights @ (found.freedom / found.precision)
        ratio = (found.variance * spent + 1e-300) / (weights @ np.square(found.mean) + 1e-300)
        factors = np.clip(ratio, 1e-2, 1e2) ** stride
        penalties = np.clip(found.penalties * factors, *np.multiply.outer(_REACH, typical))
        trial = posterior(products, weights, penalties)
        gain = trial.evidence - found.evidence
        if gain > 0:
            found = trial
        if abs(gain) < tolerance or (gain < 0 and stride == 1):
            break
        # The plain update creeps, so we take longer steps for as long as they help.
        stride = min(stride * 1.5, 3.0) if gain > 0 else 1.0
    return found


def whitening(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which columns the earlier ones do not determine, and a root of their products' inverse."""
    from scipy.linalg import lapack

    kept = np.flatnonzero(gram.diagonal() > 0)
    while len(kept):
        scale = 1 / np.sqrt(gram.diagonal()[kept])
        scaled = gram[np.ix_(kept, kept)] * scale * scale[:, None]
        factor, failed = lapack.dpotrf(scaled)
        if not failed and factor.diagonal().min() ** 2 > REDUNDANT:
            return kept, scale[:, None] * lapack.dtrtri(factor)[0]
        # With a trace of ridge the factor exists, and shows nearly all of them at once.
        ridged, stopped = lapack.dpotrf(scaled + 1e-14 * np.eye(len(kept)))
        is_redundant = np.square(ridged.diagonal()) <= REDUNDANT
        if stopped:
            is_redundant[stopped - 1 :] = np.arange(len(kept) - stopped + 1) == 0
        if not is_redundant.any():
            is_redundant[failed - 1 if failed else factor.diagonal().argmin()] = True
        kept = kept[~is_redundant]
    return kept, np.zeros((0, 0))
