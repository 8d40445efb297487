"""Words for a remedy that was tried: what it is, and how much it gained."""

from __future__ import annotations

from recta.fitting.fitted import Fitted
from recta.messages import Message, Sentences
from recta.model.results import Finding
from recta.report.commands import command
from recta.report.findings.base import UNASKED, Worded
from recta.report.numbers import figure, percent

#: A longer formula is left to the command, if there is one.
_LONGEST_FORMULA = 60
_SYMPTOMS = {
    "curvature": Message("the curve in the misses"),
    "unequal_variance": Message("the unequal size of the misses"),
    "heavy_tails": Message("the excess of large misses"),
    "autocorrelation": Message("the likeness of neighbouring misses"),
}


def added(fitted: Fitted, finding: Finding, worded: Worded) -> Worded:
    """A finding's words, followed by its advice if it has any."""
    if finding.evidence.get("tried_in_vain"):
        in_vain = Message("The usual cure was tried, and did not clearly improve predictions.")
        return Sentences([worded[0], in_vain]), None
    if not (advice := finding.evidence.get("advice")):
        return worded
    formula, method = advice["formula"], advice["method"]
    next_step = command(fitted, formula, **UNASKED, **({"method": method} if method else {}))
    if method:
        change = Message("--method {method}", method=method)
    elif next_step and len(formula) > _LONGEST_FORMULA:
        change = Message("the formula below")
    else:
        change = Message("{formula!r}", formula=formula)
    is_quantile = fitted.model.estimator.is_off_centre
    figures = {
        "change": change,
        "measure": Message("pinball loss") if is_quantile else Message("RMSE"),
        "gain": percent(advice["gain"]),
        "before": figure(advice["error_before"]),
        "after": figure(advice["error"]),
    }
    if advice["rows"] == fitted.rows.used:
        trial = Message(
            "In a trial, {change} cut the {measure} on unseen rows by {gain}, from {before} to "
            "{after}.",
            **figures,
        )
    else:
        trial = Message(
            "In a trial on {rows:,} of the rows, {change} cut the {measure} on unseen ones by "
            "{gain}.",
            rows=advice["rows"],
            **figures,
        )
    parts = [worded[0], trial]
    if cured := [_SYMPTOMS[code] for code in advice["cures"]]:
        parts.append(Message("It also removed {symptoms}.", symptoms=cured))
    return Sentences(parts), next_step
