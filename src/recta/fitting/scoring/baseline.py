"""The Baseline: what a model remembers of its errors and columns, to compare new rows with."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from recta.design.arithmetic import numbers
from recta.design.levels import level_codes
from recta.design.transforms.number import Number
from recta.fitting.own_units import Misses
from recta.fitting.scoring.moments import MEASURES, ColumnMoments, Distribution
from recta.model.evidence import Evidence
from recta.model.model import Model
from recta.model.results import CrossScores, defined
from recta.solvers.ols import norms
from recta.structs import struct

#: The moments of fewer rows than this would come close to giving them away.
_LEAST_ROWS = 10
_MOST_WATCHED = 1_000
#: A trend is about this many times less sure beyond its rows than its errors among them suggest.
_OF_EXTRAPOLATION = 4
_OF_COLUMNS = ("plain", "tamed", "size")
#: Errors below this share of the target's size are rounding.
ROUNDING = 1e-9


@struct
class Baseline:
    #: Prediction less actual, on the scale that was fitted.
    errors: Distribution | None
    #: The numeric predictors by name.
    columns: Mapping[str, Distribution]
    #: Of the held-out rows, each counted alike, in the target's own units.
    rmse: float | None = None
    mae: float | None = None
    bias: float | None = None
    #: False for one that was made from the model's sums. Its errors are then for a row of typical
    #: weight, and its columns are the model's terms.
    is_from_rows: bool = True

    def rounded(self) -> Baseline:
        """With each mean off by more than any one row's part in it."""
        rmse, mae, bias = (one and _digits(one, 2) for one in (self.rmse, self.mae, self.bias))
        columns = {name: _rounded(one) for name, one in self.columns.items()}
        errors = self.errors and _rounded(self.errors)
        return replace(self, errors=errors, columns=columns, rmse=rmse, mae=mae, bias=bias)


def learn_baseline(
    evidence: Evidence, misses: Misses | None, cv: CrossScores | None
) -> Baseline | None:
    model, rows, fair = evidence.model, evidence.rows, evidence.typical
    if len(fair) < _LEAST_ROWS:
        return None
    counts = np.broadcast_to(rows.repeats, len(rows))
    groups = _groups(rows.frame, cv)
    thinning = model.profile.rows / len(fair)

    def learnt(
        values: np.ndarray, places: np.ndarray, measures: Sequence[str], least_scale: float = 0.0
    ) -> Distribution | None:
        places = places[np.isfinite(values[places])]
        if len(places) < _LEAST_ROWS:
            return None
        among = None if groups is None else groups[places]
        return _distribution(values[places], counts[places], among, thinning, measures, least_scale)

    residuals, places = evidence.held_out_residuals, np.flatnonzero(evidence.sample.typical)
    if np.isfinite(residuals[places]).sum() < _LEAST_ROWS and model.residual_df >= 1:
        residuals, places = evidence.figures.residual * (model.n / model.residual_df), fair
    errors = learnt(-residuals, places, [*MEASURES], _least_scale(model))
    if errors:
        # Held-out errors share their fits, so they tell less than as many fresh ones would.
        shared = 1 + 2 * min(model.solution.df / model.n, 1)
        shared *= _OF_EXTRAPOLATION if cv and cv.scheme == "time" else 1
        errors = replace(errors, moments={k: m.worth(shared) for k, m in errors.moments.items()})
    columns = {
        name: found
        for name in watched_columns(model, cv)
        if (found := learnt(numbers(rows.frame[name]).astype(float), fair, _OF_COLUMNS))
    }
    if misses is None:
        return Baseline(errors, columns)
    gaps, weights = misses.predicted - misses.actual, counts[misses.places]
    shares = weights / weights.sum()
    figures = norms((gaps * np.sqrt(shares))[None])[0], np.abs(gaps) @ shares, gaps @ shares
    rmse, mae, bias = map(defined, figures)
    return Baseline(errors, columns, rmse, mae, bias)


def baseline_from_sums(model: Model, cv: CrossScores | None) -> Baseline:
    """For a model that was updated or merged, whose rows are gone."""
    profile, n = model.profile, model.profile.rows
    errors = None
    if model.residual_df >= 1 and not model.estimator.needs_rows:
        sd = model.residual_sd / math.sqrt(model.typical_weight * model.residual_df / model.n)
        scale = max(sd, _least_scale(model))
        rows, variance = n / (1 + 2 * model.solution.df / model.n), (sd / scale) ** 2
        square = ColumnMoments(rows, variance, 2 * variance**2)
        errors = Distribution(
            0.0, scale, {"plain": ColumnMoments(rows, 0.0, variance), "square": square}
        )
    has_fair_means = model.design.are_counts or profile.has_equal_weights
    watched, columns = watched_columns(model, cv), {}
    for label, (place, number) in plain_terms(model).items():
        if has_fair_means and {*number.columns} <= {*watched} and profile.sd[place] > 0:
            mean, sd = float(profile.mean[place]), float(profile.sd[place])
            columns[label] = Distribution(mean, sd, {"plain": ColumnMoments(n, 0.0, 1.0)})
    return Baseline(errors, columns, is_from_rows=False)


def plain_terms(model: Model) -> dict[str, tuple[int, Number]]:
    """The terms such as `x` and `log(x)`, each with its place among the model's columns."""
    terms = ((model.design.terms[i].factors, span) for i, span in model.layout.spans.items())
    return {
        first.label: (span[0], first)
        for (first, *others), span in terms
        if not others and isinstance(first, Number) and first.power == 1
    }


def watched_columns(model: Model, cv: CrossScores | None) -> list[str]:
    """The numeric predictors, but for those that tell the time, which always moves on.

    Of very many, only those that weigh most in the predictions are watched.
    """
    design, time, layout = model.design, time_column(model, cv), model.layout
    names = layout.predictors
    if len(names) > _MOST_WATCHED:
        weights = np.abs(model.solution.slopes) * model.profile.spread[:-1]
        heaviest = np.argsort(-weights, kind="stable")[:_MOST_WATCHED]
        names = design.predictors({layout.columns[j].term for j in heaviest.tolist()})
    return [
        name
        for name in names
        if name in design.numeric_predictors
        if name != time and design.formats[name].kind != "date"
    ]


def time_column(model: Model, cv: CrossScores | None) -> str | None:
    return cv.by if cv and cv.scheme == "time" else model.options.time or model.options.split_by


def _least_scale(model: Model) -> float:
    return ROUNDING * math.hypot(model.profile.mean[-1], model.profile.sd[-1]) or 1.0


def _groups(frame: pl.DataFrame, cv: CrossScores | None) -> np.ndarray | None:
    """Each row's cluster, or its stretch of a series."""
    if not (cv and cv.by and cv.by in frame.columns):
        return None
    if cv.scheme != "time":
        return level_codes(frame[cv.by])[0]
    moments, places = np.unique(numbers(frame[cv.by]), return_inverse=True)
    return places // math.ceil(math.sqrt(len(moments)))


def _distribution(
    values: np.ndarray,
    counts: np.ndarray,
    groups: np.ndarray | None,
    thinning: float,
    measures: Sequence[str],
    least_scale: float,
) -> Distribution:
    """`thinning` is how many of the table's rows each of the sample's stands for."""
    middle = float(np.median(values))
    scale = _digits(max(1.25 * float(np.abs(values - middle).mean()), least_scale) or 1.0, 2)
    units = Distribution(0.0 if least_scale else round(middle / scale, 1) * scale, scale, {})
    found, effect = units.measuring(values, counts, measures), 1.0
    if groups is not None and (tamed := found.moments["tamed"]).variance:
        gaps = np.arcsinh(units.standardised(values)) - tamed.mean
        totals = np.bincount(groups, gaps)
        # The groups may be few, so the estimate is raised by its own standard error.
        doubt = math.sqrt(2 / max(int(np.count_nonzero(totals)), 1))
        effect = max(float(totals @ totals / (gaps @ gaps)) * (1 + doubt), 1.0)
    repeats = float(counts @ counts / counts.sum())
    moments = {name: one.worth(effect * repeats) for name, one in found.moments.items()}
    return replace(found, moments=moments, design_effect=1 + (effect - 1) * thinning)


def _rounded(distribution: Distribution) -> Distribution:
    def rough(one: ColumnMoments) -> ColumnMoments:
        step = _digits(2 * one.sd / one.n, 1)
        mean = round(one.mean / step) * step if step else one.mean
        return ColumnMoments(one.n, mean, _digits(one.variance, 2))

    return replace(distribution, moments={k: rough(m) for k, m in distribution.moments.items()})


def _digits(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
