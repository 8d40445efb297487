"""Words for what the residuals show."""

from __future__ import annotations

from typing import Any

from recta.fitting.fitted import Fitted
from recta.messages import Message, Sentences
from recta.report.commands import command
from recta.report.findings.base import (
    Worded,
    Wordings,
    only,
    rewritten,
    suits_log,
    with_log,
    with_method,
)
from recta.report.numbers import figure, level, percent


def _curvature(
    fitted: Fitted, term: str | None, share: float, p_value: float, waves: bool
) -> Worded:
    if term is None:
        evidence = Message(
            "The residuals bend with the fitted values: a curve would explain {share} of them.",
            share=percent(share),
        )
        if suits_log(fitted):
            advice = Message("Try a log of the target, or an interaction.")
        else:
            advice = Message("Try an interaction, or the square of a predictor.")
        return Sentences([evidence, advice]), with_log(fitted)
    if waves:
        message = Message(
            "The relation with {term!r} is curved, and more than a square can follow: its rises "
            "and falls explain {share} of what the line misses. Try its bands or seasons as a "
            "category.",
            term=term,
            share=percent(share),
        )
        return message, None
    message = Message(
        "The relation with {term!r} is curved: a bend would explain {share} of what the line "
        "misses. Try adding its square, or taking its log.",
        term=term,
        share=percent(share),
    )
    terms = fitted.model.design.terms
    base = next(t for t in terms if t.label == term)
    power = 1 + max(
        getattr(t.factors[0], "power", 1)
        for t in terms
        if t == base or (len(t.factors) == 1 and t.builds_on(base))
    )
    return message, rewritten(fitted, added=f" + {base.source}^{power}")


def _unequal_variance(fitted: Fitted, term: str | None, ratio: float, p_value: float) -> Worded:
    if term is None:
        evidence = Message(
            "The errors are {ratio:.1f} times as large for some fitted values as for others.",
            ratio=ratio,
        )
    else:
        evidence = Message(
            "The errors are {ratio:.1f} times as large for some values of {term!r} as for others.",
            ratio=ratio,
            term=term,
        )
    if fitted.model.has_classical_errors:
        advice = Message("The usual standard errors mislead there; use robust ones (--se hc3).")
        return Sentences([evidence, advice]), command(fitted, se="hc3")
    advice = Message("Prediction intervals will be too narrow there, and too wide elsewhere.")
    return Sentences([evidence, advice]), None


def _heavy_tails(fitted: Fitted, excess_kurtosis: float, beyond_three_sd: float) -> Worded:
    evidence = Message(
        "Large errors are more common than a bell curve allows: {share:.1%} of the rows lie beyond "
        "3 standard deviations of the curve that fits the middle ones, where 0.3% would (excess "
        "kurtosis {kurtosis:.1f}).",
        share=beyond_three_sd,
        kurtosis=excess_kurtosis,
    )
    advice = Message("Check those rows, or fit the median, which they cannot pull (--method lad).")
    if fitted.model.estimator.resists_outliers:
        advice = Message("They do not pull this fit, but check those rows.")
    return Sentences([evidence, advice]), with_method(fitted, "lad")


def _autocorrelation(
    fitted: Fitted, correlation: float, p_value: float, order: str | None
) -> Worded:
    if order is None:
        evidence = Message(
            "The errors of neighbouring rows are correlated ({r:.2f}).", r=correlation
        )
    else:
        evidence = Message(
            "In the order of {column!r}, neighbouring errors are correlated ({r:.2f}).",
            column=order,
            r=correlation,
        )
    options = fitted.model.options
    if options.cluster:
        advice = Message("The clusters allow for that within each of them, but not between them.")
    elif options.split_by:
        advice = Message(
            "Standard errors and cross-validation assume that they are not, so go by the test "
            "rows. Add the missing trend, or name the groups with --cluster."
        )
    else:
        advice = Message(
            "Standard errors and cross-validation assume that they are not. Add the missing trend, "
            "name the groups with --cluster, or test on the latest rows with --split-by."
        )
    can_split = order and not options.split_by
    return Sentences([evidence, advice]), command(fitted, split_by=order) if can_split else None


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
    where = Message(
        "For fitted values from {low} to {high}, the {level} prediction interval holds only "
        "{coverage} of the rows. Do not rely on it there.",
        low=figure(evidence["fitted_from"]),
        high=figure(evidence["fitted_to"]),
        **shares,
    )
    if not suits_log(fitted) or evidence["quantiles"][1] < 1:
        return where, None
    return Sentences([where, Message("A log of the target often mends this.")]), with_log(fitted)


def _skewed_target(fitted: Fitted, column: str, skewness: float, gain: float) -> Worded:
    message = Message(
        "{column!r} has a long upper tail (skewness {skewness:.1f}), and its log fits better. "
        "Model the log; predictions still come in the original units.",
        column=column,
        skewness=skewness,
    )
    return message, with_log(fitted)


WORDINGS: Wordings = {
    "curvature": _curvature,
    "unequal_variance": _unequal_variance,
    "heavy_tails": _heavy_tails,
    "autocorrelation": _autocorrelation,
    "interval_coverage": _interval_coverage,
    "skewed_target": _skewed_target,
    "sampled": only(
        Message(
            "The residuals were checked on a seeded sample of {rows:,} of the {of:,} rows, and on "
            "the most extreme ones."
        )
    ),
}
