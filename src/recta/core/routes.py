"""The ways to take cross-products, fastest first, and the conditioning that each can bear."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from recta.core.factorisations import is_positive_definite
from recta.core.kernel import Operands, Precision, build
from recta.core.pairs import Pair, Sliced, two_product
from recta.structs import struct

#: Up to this many columns, reading them costs more than extended precision does.
SLIM = 3
#: Above this many columns the kernel's sums outgrow the second cache, and BLAS is faster.
WIDE = 256
#: Below this many products any route takes a millisecond, so the most exact one is used.
SMALL = 3_000_000
#: Below this many, a plain route saves too little time to be worth the digits that it gives up.
LARGE = 100_000_000


@struct
class Route:
    products: Callable[[Operands], Pair]
    #: The least eigenvalue of the products, scaled to a unit diagonal, that leaves 12 digits.
    bears: float
    uses_blas: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether it rounds each product to float64."""
        return self.bears > 1e-6


def routes(rows: int, width: int, exact: bool) -> list[Route]:
    """The routes to try in turn. The last bears anything."""
    compiled = build() is not None
    last = CAREFUL if compiled else SLICED
    products = rows * (width + 1) ** 2
    if exact or products < SMALL:
        return [last]
    if not compiled:
        return [last] if products < LARGE else [BLAS, last]
    if products < LARGE or width <= SLIM:
        return [FAST, last]
    return [PLAIN if width <= WIDE else BLAS, FAST, last]


def is_conditioned(products: np.ndarray, least: float) -> bool:
    """Whether a stack's matrices, scaled to unit diagonals, have no eigenvalue below `least`."""
    if least == 0:
        return True
    diagonal = np.diagonal(products, axis1=1, axis2=2)
    lowered = products.copy()
    # A column of zeros is exact on any route, so it passes. Cholesky is blind to the scaling.
    np.einsum("gii->gi", lowered)[:] = np.where(diagonal > 0, diagonal * (1 - least), 1.0)
    return is_positive_definite(lowered)


def _by_group(products: Callable[[Operands, int], Pair], rows: Operands) -> Pair:
    each = [products(rows, group)[None] for group in range(rows.groups)]
    return Pair.join(each) if len(each) > 1 else each[0]


def _weighted_panels(rows: Operands, group: int) -> Iterator[np.ndarray]:
    # Narrow panels fit the second cache; wide ones are long enough to keep BLAS at its peak.
    size = max(65_536 // (rows.width + 1), min(3 * rows.width + 100, 4096)) // 256 * 256
    for panel, weights in rows.panels(group, max(size, 512)):
        if weights is not None:
            panel *= np.sqrt(weights)
        yield panel


def _added(terms: Iterator[np.ndarray], shape: tuple[int, int]) -> Pair:
    """A sum whose rounding does not grow with the number of terms."""
    total, run = None, np.zeros(shape)
    for count, term in enumerate(terms, 1):
        run += term
        if count % 32 == 0:
            total, run = Pair(run) if total is None else total + run, np.zeros(shape)
    return Pair(run) if total is None else total + run


def _blas(rows: Operands, group: int) -> Pair:
    side = rows.width + 1
    return _added((panel @ panel.T for panel in _weighted_panels(rows, group)), (side, side))


def residual_products(rows: Operands, coefficients: np.ndarray) -> Pair:
    """For each group, the products of the predictors and residuals with the residuals."""

    def products(rows: Operands, group: int) -> Pair:
        predictors, targets = coefficients[group].shape

        def terms() -> Iterator[np.ndarray]:
            for panel in _weighted_panels(rows, group):
                panel[predictors:] -= coefficients[group].T @ panel[:predictors]
                yield panel @ panel[predictors:].T

        return _added(terms(), (predictors + targets, targets))

    return _by_group(products, rows)


def _sliced(rows: Operands, group: int) -> Pair:
    side = rows.width + 1
    # Partial sums of 1, 2, 4... panels: a running sum would round once for each panel.
    partial_sums: list[Pair] = []
    for count, (panel, weights) in enumerate(rows.panels(group, 2047), 1):
        if weights is None:
            term = Sliced(panel).gram()
        else:
            term = Sliced(two_product(panel, weights)) @ panel.T
        for _ in range((count & -count).bit_length() - 1):
            term = partial_sums.pop() + term
        partial_sums.append(term)
    return sum(reversed(partial_sums), Pair(np.zeros((side, side))))


def _kernel(precision: Precision) -> Callable[[Operands], Pair]:
    return partial(Operands.accumulate, precision=precision)


BLAS = Route(partial(_by_group, _blas), bears=1e-3, uses_blas=True)
PLAIN = Route(_kernel(Precision.PLAIN), bears=1e-3)
FAST = Route(_kernel(Precision.FAST), bears=1e-12)
CAREFUL = Route(_kernel(Precision.CAREFUL), bears=0.0)
SLICED = Route(partial(_by_group, _sliced), bears=0.0, uses_blas=True)
