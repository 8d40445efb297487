"""Huber's (1964) M-estimate: minimise Σ ρ(√w (y − b₀ − x·b) / s), by reweighted least squares.

ρ is u²/2 up to k, and grows in a straight line beyond. The start and the scale s, which is taken
afresh at each step, are those of `rlm` in R's MASS (Venables and Ripley 2002). `rlm` stops at about
four digits; here Newton's method takes over from there. Each step is solved on the columns that
least squares has made orthonormal, where only the rows beyond k change the cross-products.
"""

from __future__ import annotations

import numpy as np

from recta.errors import RectaError
from recta.solvers.ols import LeastSquares, norms
from recta.solvers.solution import Solution
from recta.structs import struct

#: Gives 95% of the efficiency of least squares when the errors are normal.
K = 1.345
#: The median size of a standard normal error, to the digits that `rlm` uses.
NORMAL_MEDIAN = 0.6745
#: How far a step moves the fitted values, as a share of the scale: when Newton's method is safe,
#: when the line has settled, and what will do where it is still creeping after the last step.
_NEAR, _SETTLED, _CREEPING = 1e-2, 1e-12, 1e-4
#: A fold's line serves only to measure an error, so it needs fewer digits.
_SETTLED_FOLD = 1e-5
_MOST_STEPS = 500


@struct
class HuberFit:
    solution: Solution
    scale: float  #: 0 if the line passes through more than half of the rows


def fit_huber(
    X: np.ndarray,
    y: np.ndarray,
    least_squares: LeastSquares,
    precisions: np.ndarray | None = None,
    repeats: np.ndarray | None = None,
    start: Solution | None = None,
) -> HuberFit:
    """`X` and `y` are less the shifts of the summary that `least_squares` solved.

    `start` is for a fold: the line of all the rows.
    """
    summary, root, first = (
        least_squares.summary,
        least_squares.root,
        int(least_squares.has_intercept),
    )
    line, origin = start or least_squares.solution(), summary.shift[:-1]
    slopes = line.slopes
    height = line.at_origin - summary.shift[-1] + (origin - line.origin) @ slopes
    roots = np.ones(len(y)) if precisions is None else np.sqrt(precisions)
    pulls, n = (roots, len(y)) if repeats is None else (repeats, repeats.sum())
    lengths = np.ldexp(np.sqrt(summary.products.high.diagonal()), np.append(0, summary.exponent))
    lengths = lengths[1 - first : -1] / np.sqrt(n)  # each column's root mean square
    condition = lengths @ norms(root) * np.sqrt(n)

    moved, leaps, leapt = np.inf, 3, False  # Newton's method is dropped after three poor steps
    for _ in range(_MOST_STEPS):
        residuals = (y - height - X @ slopes) * roots
        sizes = np.abs(residuals)
        scale = _median(sizes, repeats) / NORMAL_MEDIAN
        rounding = 2.0**-50 * (lengths @ np.abs(np.append(height, slopes)[1 - first :]))
        if scale <= rounding:
            scale = 0.0
            break
        if not (leapt and moved < _NEAR**2):  # so close, the last cross-products will do
            far = np.flatnonzero(sizes > K * scale)
            z = X.take(far, axis=0) @ root[first:] + root[:first].sum(axis=0)
            z *= np.sqrt(roots[far] * pulls[far])[:, None]
            if leapt := bool(leaps and moved < _NEAR):
                products = _without(z)
                leapt = np.linalg.eigvalsh(products).min(initial=1.0) > 0.05
            if not leapt:
                products = _without(z * np.sqrt(1 - K * scale / sizes[far])[:, None])
        pull = np.clip(residuals, -K * scale, K * scale) * (pulls / scale)
        step = np.linalg.solve(products, np.append(pull.sum(), pull @ X)[1 - first :] @ root)
        change = root @ step * scale
        slopes, height = slopes + change[first:], height + change[:first].sum()
        before, moved = moved, np.linalg.norm(step) / np.sqrt(n)
        if (
            moved
            <= (_SETTLED if start is None else _SETTLED_FOLD)
            + rounding / scale
            + 2.0**-52 * condition
        ):
            break
        if leapt and moved > 0.9 * before:
            leaps, leapt = leaps - 1, False
    else:
        if moved * scale > _CREEPING * norms(residuals[None])[0] / np.sqrt(len(y)):
            raise RectaError(
                "Huber's method did not settle in {steps:,} steps. Try --method lad.",
                steps=_MOST_STEPS,
            )
    solution = Solution.through(origin, height + summary.shift[-1], slopes, least_squares.rank)
    return HuberFit(solution, float(scale))


def _without(rows: np.ndarray) -> np.ndarray:
    """The products of orthonormal columns less those of some rows, kept just clear of singular."""
    return (1 + 1e-13) * np.eye(rows.shape[1]) - rows.T @ rows


def _median(values: np.ndarray, repeats: np.ndarray | None) -> float:
    if repeats is None:
        half = len(values) // 2
        ordered = np.partition(values, half)  # twice as quick as asking for both middle values
        return ordered[half] if len(values) % 2 else (ordered[:half].max() + ordered[half]) / 2
    order = np.argsort(values)
    ends = repeats[order].cumsum()
    middle = np.searchsorted(ends, [(ends[-1] + 1) // 2, ends[-1] // 2 + 1])
    return float(values[order[middle]].mean())
