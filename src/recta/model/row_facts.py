"""What a model needs the rows for, once it has been solved."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from recta.checks.evidence import Evidence
from recta.core.distributions import t_critical
from recta.model.extrapolation import NumericLeverage
from recta.model.model import Model, RowFacts
from recta.model.robust import ClusterScores, sandwich
from recta.model.target_scale import logarithm_base
from recta.passes.dataset import Dataset
from recta.passes.held_rows import HeldRows
from recta.passes.rows import Rows
from recta.solvers.ols import lengths

if TYPE_CHECKING:
    from recta.solvers.deming import Deming, Jackknife

_MARGIN_LEVELS = (0.01, 0.25, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99, 0.999)


def with_row_facts(evidence: Evidence, table: Dataset, held: HeldRows | None) -> Evidence:
    """The evidence, its model now with robust errors, smearing and the like."""
    model, options = evidence.model, evidence.model.options
    leverage = NumericLeverage(model).of(evidence.rows.encoded)
    # Least squares counts the clusters in its sandwich.
    errors, clusters = model.trained.standard_errors, None
    if options.method == "deming":
        errors, clusters = _jackknife_errors(model, table)
    elif held and held.cluster is not None:
        clusters = len(np.unique(held.cluster))
    facts = RowFacts(
        sandwich=sandwich(model, table) if options.is_robust else None,
        smearing=_smearing(model, table),
        margins=None if options.is_plain else _margins(evidence),
        largest_leverage=None if leverage is None else float(leverage[evidence.trains].max()),
        clusters=clusters,
    )
    trained = replace(model.trained, standard_errors=None if clusters == 1 else errors)
    return replace(evidence, model=replace(model, facts=facts, trained=trained))


def _smearing(model: Model, table: Dataset) -> float | None:
    """Duan's (1983) factor from the median to the mean of a log target."""
    if not logarithm_base(model.design.target):
        return None
    sums = table.reduce(partial(_smeared, model), add)
    assert sums is not None
    return float(sums[0] / sums[1]) if np.isfinite(sums[0]) else None


def _smeared(model: Model, rows: Rows) -> np.ndarray:
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    with np.errstate(over="ignore"):
        ratios = np.power(logarithm_base(model.design.target), model.line.residuals(rows.encoded))
    return np.array([weights @ ratios, weights.sum()])


def _margins(evidence: Evidence) -> np.ndarray | None:
    residuals = evidence.scaled_held_out_residuals
    known = evidence.sample.typical & ~np.isnan(residuals)
    if known.sum() < 2:
        return None
    levels = np.union1d(_MARGIN_LEVELS, [evidence.model.options.level])
    tails = np.array([(1 - levels) / 2, (1 + levels) / 2])
    if evidence.model.options.counts and (counts := evidence.rows.weights) is not None:
        bounds = np.quantile(residuals[known], tails, method="inverted_cdf", weights=counts[known])
    else:
        # A new residual is equally likely to fall in each gap between these, or beyond either end.
        bounds = np.quantile(residuals[known], tails, method="weibull")
    # Few residuals do not reach so far into the tails, and there a normal law stands in.
    seen, beyond = residuals[known], tails[0] * (known.sum() + 1) < 1
    reach = np.array([t_critical(level, len(seen) - 1) for level in levels[beyond].tolist()])
    reach *= lengths((seen - seen.mean())[None])[0] * math.sqrt(
        (1 + 1 / len(seen)) / (len(seen) - 1)
    )
    bounds[0, beyond] = np.minimum(bounds[0, beyond], seen.mean() - reach)
    bounds[1, beyond] = np.maximum(bounds[1, beyond], seen.mean() + reach)
    return np.vstack([levels, bounds])


def _jackknife_errors(model: Model, table: Dataset) -> tuple[np.ndarray, int | None]:
    """The standard errors, and how many clusters they allow for."""
    from recta.solvers.deming import Deming

    ratio = model.options.variance_ratio or 1.0
    fit = Deming(model.summary, ratio, intercept=model.design.intercept)
    if cluster := model.options.cluster:
        sums = table.reduce(partial(_cluster_changes, model, fit, cluster))
        assert sums is not None
        count, changes = len(sums.totals), sums.totals - sums.totals.mean(axis=0)
        errors = lengths(changes.T) * math.sqrt(count / max(count - 1, 1))
        return np.where(fit.least_squares.estimable, errors, np.nan), count
    jackknife = table.reduce(partial(_jackknife, model, fit))
    assert jackknife is not None
    return jackknife.standard_errors(), None


def _cluster_changes(model: Model, fit: Deming, column: str, rows: Rows) -> ClusterScores:
    """What leaving out a cluster would change, taken as the sum over its rows."""
    assert rows.encoded.target is not None
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    matrix, counts = model.layout.exact_matrix(rows.encoded), bool(model.options.counts)
    changes = fit.changes(matrix, rows.encoded.target, weights, counts=counts)
    return ClusterScores.of(rows.frame[column], changes * weights[:, None] if counts else changes)


def _jackknife(model: Model, fit: Deming, rows: Rows) -> Jackknife:
    assert rows.encoded.target is not None
    matrix = model.layout.exact_matrix(rows.encoded)
    return fit.jackknife(
        matrix, rows.encoded.target, rows.weights, counts=bool(model.options.counts)
    )
