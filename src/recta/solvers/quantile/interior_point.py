"""A line close to the minimum of Σ w ρ(y − z·β), where ρ(r) = r (τ − [r < 0]).

The columns of z should be near orthonormal and y of a size near 1. This is the Frisch-Newton
method with the preprocessing of Portnoy and Koenker (1997), and Mehrotra's (1992) corrector.
"""

from __future__ import annotations

import numpy as np

#: Beyond this an outlier pulls no harder, and would only slow the method down.
FAR = 1e7


def band_size(rows: int, width: int) -> int:
    """The rows that may lie between the answer and a fit to most of the same table."""
    return 4 * int(np.sqrt(width * rows))


def approach(
    z: np.ndarray,
    reach: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    quantile: float,
    guess: np.ndarray | None,
) -> np.ndarray:
    """The line of all rows; in a long table, of those near a guess and two sums of the others.

    reach: the length of each row of z.
    """
    rows, width = z.shape
    y = np.clip(y, -FAR, FAR)
    size = int(np.sqrt(width) * rows ** (2 / 3))
    if 3 * size > rows:
        return _frisch_newton(z, y, weights, quantile)
    if guess is not None:
        size = min(size, band_size(rows, width))
    else:
        # Rows of high leverage, such as those of a rare level, must not be missed.
        pull = weights * reach
        chance = np.minimum(pull * (size / pull.sum()), 1.0)
        sample = np.flatnonzero(np.random.default_rng(0).random(rows) < chance)
        guess = _frisch_newton(z[sample], y[sample], weights[sample] / chance[sample], quantile)
    residuals = y - z @ guess
    distance = np.abs(residuals) / (reach + 1e-300)
    near = distance <= np.partition(distance, size)[size]
    above, sides = residuals > 0, np.empty((2, rows))
    for _ in range(4):
        inside = np.flatnonzero(near)
        np.multiply(above, weights, out=sides[0])
        np.subtract(weights, sides[0], out=sides[1])
        sides[:, inside] = 0.0
        guess = _frisch_newton(
            np.concatenate([z[inside] * weights[inside, None], [side @ z for side in sides]]),
            np.concatenate([y[inside] * weights[inside], sides @ y]),
            np.ones(len(inside) + 2),
            quantile,
        )
        fitted = z @ guess
        crossed = ~near & ((above & (y < fitted)) | (~above & (y > fitted)))
        if not crossed.any():
            break
        near |= crossed
    return guess


def _frisch_newton(
    z: np.ndarray, y: np.ndarray, weights: np.ndarray, quantile: float
) -> np.ndarray:
    """Follow the central path of the dual: maximise y·a, with zᵀa = (1 − τ) zᵀw and 0 ≤ a ≤ w.

    `room` is w − a, and the residual is `over − under`; a·under and room·over fall to zero.
    """
    z = np.asfortranarray(z)
    a, room = (1 - quantile) * weights, quantile * weights
    goal = a @ z
    beta = _inverse(z, weights) @ ((weights * y) @ z)
    residuals = y - z @ beta
    margin = np.abs(residuals).mean() / 4 + 1e-12
    over, under = np.maximum(residuals, 0) + margin, np.maximum(-residuals, 0) + margin
    for _ in range(60):
        gap, shortfall = a @ under + room @ over, goal - a @ z
        # When many lines are optimal, rounding spoils the constraints before the gap has closed.
        if gap < max(1e-10 * min(margin, 1.0) * weights.sum(), np.abs(shortfall) @ np.abs(beta)):
            break
        under_rate, over_rate = under / a, over / room
        ease = 1 / (under_rate + over_rate)
        inverse = _inverse(z, ease)
        lift_under = lift_over = np.zeros(1)
        for corrected in (False, True):
            pull = over - under + lift_under - lift_over
            d_beta = inverse @ ((ease * pull) @ z - shortfall)
            d_a = ease * (pull - z @ d_beta)
            d_under = lift_under - under - under_rate * d_a
            d_over = lift_over - over + over_rate * d_a
            primal = _step(min((d_a / a).min(), -(d_a / room).max()))
            dual = _step(min((d_under / under).min(), (d_over / over).min()))
            next_a, next_room = a + primal * d_a, room - primal * d_a
            next_under, next_over = under + dual * d_under, over + dual * d_over
            if not corrected:
                left = next_a @ next_under + next_room @ next_over
                centre = (left / gap) ** 3 * gap / (2 * len(y))
                lift_under, lift_over = (centre - d_a * d_under) / a, (centre + d_a * d_over) / room
        a, room, under, over = next_a, next_room, next_under, next_over
        beta = beta + dual * d_beta
    return beta


def _inverse(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scaled = z * np.sqrt(weights)[:, None]
    gram = scaled.T @ scaled
    # A sample may lack a direction altogether.
    return np.linalg.inv(gram + (1e-14 * gram.diagonal().max() + 1e-300) * np.eye(len(gram)))


def _step(steepest: float) -> float:
    """The longest step up to 1 that stays inside the bounds, given the fastest relative fall."""
    return 0.9995 / max(-steepest, 0.9995)
