"""Words for what the residuals show."""

from __future__ import annotations

from typing import Any

from recta.fitting.calibration import LEAST_ROWS
from recta.fitting.fitted import Fitted
from recta.messages import Message, Sentences
from recta.report.commands import command
from recta.report.findings.base import Worded, Wordings, only
from recta.report.numbers import figure, level, percent


def _curvature(fitted: Fitted, term: str | None, share: float, waves: bool) -> Worded:
    if term is None:
        message = Message(
            "The misses follow a curve: the model is too high for some sizes of prediction, and "
            "too low for others. That accounts for {share} of the variance of its misses.",
            share=percent(share),
        )
    elif waves:
        message = Message(
            "The relation with {term!r} rises and falls in ways that the model does not follow. "
            "That accounts for {share} of the variance of its misses.",
            term=term,
            share=percent(share),
        )
    else:
        message = Message(
            "The relation with {term!r} has a curve that the model does not follow. That accounts "
            "for {share} of the variance of its misses.",
            term=term,
            share=percent(share),
        )
    return message, None


def _seasonality(fitted: Fitted, column: str, cycle: str, share: float) -> Worded:
    period = {"year": Message("year"), "week": Message("week"), "day": Message("day")}[cycle]
    return Message(
        "The data are seasonal: along {column!r}, the misses repeat every {period}. That accounts "
        "for {share} of their variance.",
        column=column,
        period=period,
        share=percent(share),
    ), None


def _unequal_variance(fitted: Fitted, term: str | None, ratio: float) -> Worded:
    if term is None:
        evidence = Message(
            "The misses are {ratio:.1f} times as large for some predictions as for others.",
            ratio=ratio,
        )
    else:
        evidence = Message(
            "The misses are {ratio:.1f} times as large for some values of {term!r} as for others.",
            ratio=ratio,
            term=term,
        )
    parts = [evidence]
    if fitted.robust:
        parts.append(
            Message("The robust errors and p-values allow for that; the plain ones do not.")
        )
    elif fitted.model.has_classical_errors:
        parts.append(Message("The standard errors do not allow for that; --se hc3 would."))
    if _follows_spread(fitted):
        parts.append(Message("Prediction intervals widen and narrow to match."))
    elif fitted.model.has_tests or fitted.held_out:
        parts.append(
            Message(
                "Prediction intervals do not follow that, so they are too "
                "narrow where the misses are large."
            )
        )
    return Sentences(parts), None


def _follows_spread(fitted: Fitted) -> bool:
    """A fresh fit with rows enough always learns the spread, and need not do so just to say it."""
    is_ample = fitted.kept and fitted.cv and fitted.model.profile.rows >= 4 * LEAST_ROWS
    return bool(is_ample or fitted.calibration.spread is not None)


def _heavy_tails(fitted: Fitted, beyond_three_sd: float) -> Worded:
    if fitted.model.estimator.resists_outliers:
        evidence = Message(
            "{share:.1%} of the rows have a very large miss. This method is made to withstand "
            "those.",
            share=beyond_three_sd,
        )
    else:
        evidence = Message(
            "Very large misses are unusually common: {share:.1%} of the rows have one, where a "
            "bell curve would give 0.3%.",
            share=beyond_three_sd,
        )
    return Sentences([evidence, Message("--rows FILE lists every row's miss.")]), None


def _autocorrelation(
    fitted: Fitted, correlation: float, order: str | None, is_series: bool = True
) -> Worded:
    rows = Message("Neighbouring rows")
    if order is not None:
        rows = Message("In the order of {column!r}, neighbouring rows", column=order)
    figures = {"rows": rows, "r": correlation}
    if correlation > 0:
        evidence = Message(
            "{rows} tend to be missed in the same direction (correlation {r:.2f}).", **figures
        )
    else:
        evidence = Message(
            "{rows} tend to be missed in opposite directions (correlation {r:.2f}).", **figures
        )
    model, parts, next_step = fitted.model, [evidence], None
    if correlation < 0 and order is None:
        parts.append(
            Message("The model may lack a column whose values take turns from row to row.")
        )
    if model.covariance is None:
        return Sentences(parts), None
    if model.options.cluster:
        parts.append(Message("The standard errors allow for that only within each cluster."))
    elif model.covariance.lags is not None:
        parts.append(Message("These standard errors allow for that."))
    else:
        parts.append(
            Message("None of the standard errors or p-values shown allows for this pattern.")
        )
        has_hac = is_series and "hac" in model.estimator.robust_errors and not model.options.counts
        if has_hac and order:
            parts.append(Message("Use --se hac, which allows for misses of unequal size too."))
            next_step = command(fitted, se="hac", time=order)
        elif has_hac:
            parts.append(Message("If the rows are in order of time, use --se hac."))
        if correlation > 0 and not (has_hac and order):  # the rows of a group are alike
            parts.append(Message("If the rows come in groups, name the groups with --cluster."))
    return Sentences(parts), next_step


def _interval_coverage(fitted: Fitted, **evidence: Any) -> Worded:
    shares = {"level": level(evidence["level"]), "coverage": percent(evidence["coverage"])}
    if term := evidence["term"]:
        low, high = (round(100 * share) for share in evidence["quantiles"])
        where = Message(
            "Between percentiles {low} and {high} of {term!r}, the {level} prediction interval "
            "holds only {coverage} of the rows. Do not rely on it there.",
            low=low,
            high=high,
            term=term,
            **shares,
        )
        return where, None
    return Message(
        "For fitted values from {low} to {high}, the {level} prediction interval holds only "
        "{coverage} of the rows. Do not rely on it there.",
        low=figure(evidence["fitted_from"]),
        high=figure(evidence["fitted_to"]),
        **shares,
    ), None


WORDINGS: Wordings = {
    "curvature": _curvature,
    "seasonality": _seasonality,
    "unequal_variance": _unequal_variance,
    "heavy_tails": _heavy_tails,
    "autocorrelation": _autocorrelation,
    "interval_coverage": _interval_coverage,
    "skewed_target": only(
        Message(
            "{column!r} is lopsided, with a long tail of high values (skewness {skewness:.1f})."
        )
    ),
    "sampled": only(
        Message(
            "The residuals were checked on a seeded sample of {rows:,} of the {of:,} rows, and on "
            "the most extreme ones."
        )
    ),
}
