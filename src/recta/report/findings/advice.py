"""Words for a remedy that was tried: what it is, and how much it gained."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, Sentences
from recta.model.results import Finding
from recta.report.commands import command
from recta.report.findings.base import UNASKED, Worded
from recta.report.glossary import meanings
from recta.report.numbers import figure, percent

#: A longer formula is left to the command, if there is one.
_LONGEST_FORMULA = 60
_SYMPTOMS = {
    "curvature": Message("a curve that the fit does not follow"),
    "unequal_variance": Message("misses of unequal size"),
    "heavy_tails": Message("too many very large misses"),
    "autocorrelation": Message("a pattern in the misses of neighbouring rows"),
    "wild_rows": Message("a few misses that dwarf the rest"),
}


def added(fitted: Fitted, finding: Finding, worded: Worded) -> Worded:
    """A finding's words, followed by its advice if it has any."""
    if finding.evidence.get("tried_in_vain"):
        return Sentences([worded[0], *_in_vain(finding.evidence.get("tried", []))]), None
    if finding.code == "curvature" and finding.evidence.get("cause") == "influential_rows":
        doubt = Message("It rests on the one row that pulls the fit most, and may not be real.")
        return Sentences([worded[0], doubt]), None
    if fitted.search and finding.code in ("curvature", "seasonality"):
        return Sentences([worded[0], Message("The search found no cure for it.")]), None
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
    faults = {one.code for one in fitted.findings if one.severity == "warning"}
    if cured := [_SYMPTOMS[code] for code in advice["cures"] if code in faults]:
        parts.append(
            Plural(
                "That also cured another fault of the present fit: {symptoms}.",
                "That also cured other faults of the present fit: {symptoms}.",
                len(cured),
                symptoms=cured,
            )
        )
    return Sentences([*parts, *meanings(advice.get("added") or "")]), next_step


def _in_vain(tried: list[Mapping[str, Any]]) -> list[Message]:
    """An older model file says only how many changes were tried."""
    if not tried:
        return []
    outcome = Plural(
        "recta tried {changes}, and that did not clearly improve predictions.",
        "recta tried {changes}, and none of those clearly improved predictions.",
        len(tried),
        changes=list(map(_named, tried)),
    )
    return [outcome, *meanings(" ".join(change["added"] or "" for change in tried))]


def _named(change: Mapping[str, Any]) -> Message:
    if change["method"]:
        return Message("--method {method}", method=change["method"])
    if change["target"]:
        return Message("fitting {target!r}", **change)
    if change["removed"]:
        return Message("putting {added!r} in place of {removed!r}", **change)
    return Message("adding {added!r}", **change)
