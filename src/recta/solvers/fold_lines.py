"""Least squares for the training sets of many folds at once, where they are well conditioned.

A float64 solution is refined once by its exact residual. That squares its error, which the limit
on the condition number keeps below 1e-8.
"""

from __future__ import annotations

import numpy as np

from recta.core.pairs import Pair, Sliced, two_sum
from recta.core.summary import Summary
from recta.solvers.ols import REDUNDANT
from recta.solvers.solution import Solution

#: With more columns a fold is work enough by itself, and a factorisation beats an inverse.
MOST_COLUMNS = 150
_MOST_INFLATION = 1e6


def well_conditioned_lines(
    stack: Summary, intercept: bool, estimable: np.ndarray, may_vanish: bool
) -> list[Solution | None]:
    """Each summary's line on the `estimable` coefficients, or None if it needs `LeastSquares`.

    With `may_vanish`, a column of zeros, such as an absent level's, just gets no slope.
    """
    if not intercept:
        stack = stack.about(np.zeros(stack.width))
    places = np.flatnonzero(estimable) + (not intercept)
    exponent = np.append(0, stack.exponent)
    shift = np.ldexp(np.append(0.0, stack.shift), -exponent)
    squares = np.einsum("gii->gi", stack.products.high)
    scale = np.ldexp(1.0, -(np.frexp(squares)[1] // 2))
    own, of_target = scale[:, places, None], scale[:, -1:, None]
    gram = stack.products[:, places[:, None], places].scaled(own * own.swapaxes(1, 2))
    cross = stack.products[:, places, -1:].scaled(own * of_target)

    # The ridge keeps a singular matrix from stopping the others. It then shows in the inverse.
    lifted, vanishes = gram.high.copy(), squares[:, places] <= 0
    np.einsum("gii->gi", lifted)[:] += np.where(vanishes, 1.0, 2.0**-48)
    try:
        inverse = np.linalg.inv(lifted)
    except np.linalg.LinAlgError:
        return [None] * len(stack)
    norm = np.sqrt(np.abs(squares))
    noise = REDUNDANT * norm + np.append(0.0, stack.rounding) * (norm + np.abs(shift) * norm[:, :1])
    inflation = np.abs(np.einsum("gii->gi", inverse))
    is_sound = (inflation.sum(axis=1) < _MOST_INFLATION) & (
        ((noise * scale)[:, places] * np.sqrt(inflation)).sum(axis=1) < 0.1
    )
    if not may_vanish:
        is_sound &= ~vanishes.any(axis=1)

    first = inverse @ cross.high
    solved = two_sum(first, inverse @ Sliced(gram).taken_from(cross, first).high)
    scaled = Pair(np.zeros((len(stack), stack.width)))
    scaled[:, places] = solved.scaled(own / of_target)[..., 0]
    heights = np.ldexp((scaled[:, 0] + shift[-1]).high, exponent[-1]).tolist()
    slopes = np.ldexp(scaled.high[:, 1:], exponent[-1] - exponent[1:-1])
    ranks = (~vanishes).sum(axis=1).tolist()
    return [
        Solution.through(stack.shift[:-1], heights[at], slopes[at], ranks[at]) if sound else None
        for at, sound in enumerate(is_sound.tolist())
    ]
