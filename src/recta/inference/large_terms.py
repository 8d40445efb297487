"""Figures of the terms of a large category, found without a square matrix of their columns."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from recta.core.level_summary import LevelSummary
from recta.core.pairs import Pair, Sliced
from recta.core.summary import Summary
from recta.model.model import Model
from recta.solvers.levels import least_squares_of
from recta.solvers.ols import LeastSquares, norms


def large_terms(model: Model) -> list[int]:
    large = model.layout.large_category
    return large.terms if large else []


def added_by(model: Model, term: int, higher: Sequence[int]) -> tuple[int, float]:
    """The rank that a term adds to all but the `higher` ones, and the norm that it explains."""
    fit, spans = model.least_squares, model.layout.spans
    smaller, larger = (
        _refitted(fit, (j for i in spans if i not in gone for j in spans[i])) if gone else fit
        for gone in ([term, *higher], higher)
    )
    without, within = float(smaller.residual_norm[0]), float(larger.residual_norm[0])
    explained = math.sqrt(max(without - within, 0.0)) * math.sqrt(without + within)
    return larger.rank - smaller.rank, explained


def log_inflation(fit: LeastSquares, columns: np.ndarray) -> tuple[float, int]:
    """The log of a term's generalised VIF, and its degrees of freedom.

    It is the determinants of the term's scatter and of the others', over that of all together.
    """
    estimable = np.flatnonzero(fit.estimable[int(fit.has_intercept) :])
    own, others = (_refitted(fit, some) for some in (columns, np.setdiff1d(estimable, columns)))
    ones = math.log(fit.summary.weight) if fit.has_intercept else 0.0
    log = own.log_determinant + others.log_determinant - fit.log_determinant - ones
    return log, own.rank - fit.has_intercept


def _refitted(fit: LeastSquares, columns: Iterable[int]) -> LeastSquares:
    return least_squares_of(fit.summary.select([*columns, fit.width]), fit.has_intercept)


def condensed(model: Model) -> tuple[Summary, Mapping[int, range], np.ndarray]:
    """A summary, its terms' spans and slopes, in which each large term has just a few columns.

    They span the term's part in the fit and in its projections of the other columns. The rest of
    the term is orthogonal to all of those, so leaving it out changes no share of the variance.
    """
    summary, layout = model.least_squares.summary, model.layout
    assert isinstance(summary, LevelSummary)
    rest, places = summary.rest, summary.places
    slopes = np.append(np.ldexp(model.solution.slopes, summary.exponent[:-1]), 0.0)[places]
    on_all = _projections(summary, np.arange(places.shape[1]))
    spans, bases, own_slopes, start = {}, [], [], rest.width - 1
    for i, span in layout.spans.items():
        if i not in large_terms(model):
            first = int(np.searchsorted(summary.others, span.start))
            spans[i] = range(first, first + len(span))
            continue
        inside = (places >= span.start) & (places < span.stop)
        on_own = _projections(summary, np.flatnonzero(inside.any(axis=0)))
        size = np.sqrt(summary.within.high.diagonal(0, 1, 2)) * inside
        wanted = (np.dstack([slopes, on_own, on_all]) * size[..., None]).reshape(size.size, -1)
        wanted /= np.where((sizes := norms(wanted.T)) > 0, sizes, 1.0)
        axes, lengths, _ = np.linalg.svd(wanted, full_matrices=False)
        axes = axes[:, lengths > 1e-10]
        own_slopes.append((slopes * size).ravel() @ axes)
        bases.append(
            np.divide(axes.T, size.ravel(), np.zeros(axes.T.shape), where=size.ravel() > 0)
        )
        spans[i], start = range(start, start + axes.shape[1]), start + axes.shape[1]
    slopes = np.concatenate([model.solution.slopes[summary.others[:-1]], *own_slopes])
    return _with_combinations(summary, np.vstack(bases)), spans, slopes


def _projections(summary: LevelSummary, parts: np.ndarray) -> np.ndarray:
    """(levels, parts, 1 + others): each other column's coefficients on some parts of each level."""
    within = summary.within.high[:, parts[:, None], parts]
    size = np.sqrt(within.diagonal(0, 1, 2))[..., None]
    size = np.where(size > 0, size, 1.0)
    inverse = np.linalg.pinv(within / size / size.swapaxes(1, 2), 1e-14, hermitian=True)
    found = np.zeros(summary.cross.shape)
    found[:, parts] = inverse @ (summary.cross.high[:, parts] / size) / size
    return found


def _with_combinations(summary: LevelSummary, combinations: np.ndarray) -> Summary:
    """The other columns, some combinations of the levels' columns, and then the target."""
    rest, (levels, parts), count = summary.rest, summary.places.shape, len(combinations)
    applied = Sliced(summary.within) @ combinations.T.reshape(levels, parts, count)
    right = Pair.join([summary.cross, applied], axis=2).map(lambda h: h.reshape(levels * parts, -1))
    lower = Sliced(combinations) @ right
    upper = Pair.join([rest.products, lower[:, : rest.width + 1].T], axis=1)
    vectors = rest.shift, rest.minimum, rest.maximum, rest.rounding
    joined = Summary(rest.count, Pair.join([upper, lower]), *np.pad(vectors, ((0, 0), (0, count))))
    target = rest.width - 1
    return joined.select([*range(target), *range(rest.width, joined.width), target])
