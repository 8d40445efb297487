"""The reason for each statistic that has no value."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from recta.model.model import Model
from recta.model.results import CrossScores, Finding, TestScores, note, squared, warning
from recta.vcov.powell import rows_needed

#: With fewer, cluster-robust errors tend to be too small.
FEW_CLUSTERS = 20


def undefined_findings(
    model: Model, held_out: CrossScores | TestScores | None, leverage_named: bool
) -> Iterator[Finding]:
    """`leverage_named` is whether rows of leverage 1 already account for missing robust errors."""
    spread = float(model.profile.spread[-1])
    if not spread:
        yield warning("constant_target", column=model.design.target.label)
    if not model.residual_df > 1e-9:
        yield warning("no_residual_df", n=model.n)
    elif model.profile.residual_norm:
        yield from _robust(model, leverage_named)
    elif spread:
        yield note("perfect_fit")
    quantile = model.estimator.predicts_quantile
    if quantile and model.n < (needed := rows_needed(quantile, model.solution.df)):
        yield warning("extreme_quantile", quantile=quantile, needed=needed)
    if not model.layout.width:
        yield note("intercept_only")
    sizes = (model.profile.total_norm(centred=model.design.intercept), model.profile.residual_norm)
    if any(squared(size) is None for size in sizes):
        yield note("squares_out_of_range")
    r2 = held_out.r2_sd if isinstance(held_out, CrossScores) else held_out and held_out.r2
    if spread and held_out and r2 is None:
        yield note("constant_held_out", by_folds=isinstance(held_out, CrossScores))


def _robust(model: Model, leverage_named: bool) -> Iterator[Finding]:
    if clusters := model.clusters:
        slopes = int(np.count_nonzero(~np.isnan(model.estimates))) - model.design.intercept
        if clusters < FEW_CLUSTERS:
            yield warning("few_clusters", clusters=clusters, slopes=slopes)
        elif clusters <= slopes and model.estimator.is_plain:
            yield note("few_clusters", clusters=clusters, slopes=slopes)
    if model.unsupported and model.test_df and not leverage_named:
        terms = [model.layout.names[place] for place in model.unsupported]
        yield warning("no_robust_error", terms=terms)
