"""Words for findings about terms and their levels."""

from __future__ import annotations

from collections.abc import Mapping

from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, Sentences
from recta.report.equation import combination
from recta.report.findings.base import (
    Worded,
    Wordings,
    only,
    rewritten,
    with_method,
)
from recta.report.numbers import figure, percent


def _collinearity(fitted: Fitted, terms: list[str], vif: float) -> Worded:
    message = Plural(
        "{terms!r} is nearly determined by the other terms (VIF {vif}), so its coefficient is "
        "unstable, though predictions are not. Drop it, or use --method ridge.",
        "{terms!r} are nearly determined by the other terms (VIF up to {vif}), so their "
        "coefficients are unstable, though predictions are not. Drop one, or use --method ridge.",
        len(terms),
        terms=terms,
        vif=figure(vif, 3),
    )
    return message, with_method(fitted, "ridge")


def _leakage(fitted: Fitted, column: str, r2: float, together_with: list[str]) -> Worded:
    if not together_with:
        evidence = Message(
            "{column!r} all but gives the target away: alone it explains {share}.",
            column=column,
            share=percent(r2),
        )
    else:
        evidence = Message(
            "{column!r} all but gives the target away: simple arithmetic with {others!r} "
            "explains {share}.",
            column=column,
            others=together_with,
            share=percent(r2),
        )
    advice = Message("If it is worked out from the target, or known only afterwards, leave it out.")
    terms = fitted.model.design.terms
    uses = (t.source for t in terms if column in t.columns and not t.marks_gaps)
    return Sentences([evidence, advice]), rewritten(fitted, added="".join(f" - {u}" for u in uses))


def _redundant(fitted: Fitted, term: str, relation: Mapping[str, float] | None) -> Worded:
    if relation is None:
        return Message("{term!r} is redundant and has no estimate.", term=term), None
    if not relation:
        return Message(
            "{term!r} is 0 in every training row, so it has no estimate.", term=term
        ), None
    parts = [(name, value, 9) for name, value in relation.items()]
    message = Message(
        "{term!r} is redundant and has no estimate: {term} = {relation}.",
        term=term,
        relation=combination(parts[:8]) + (" + …" if len(parts) > 8 else ""),
    )
    return message, None


WORDINGS: Wordings = {
    "collinearity": _collinearity,
    "leakage": _leakage,
    "redundant": _redundant,
    "rare_levels": only(
        Message(
            "Some levels have fewer than {fewer_than} rows, so their effects are poorly known: "
            "{levels!r}. Merge each with a similar level, or use --method ridge."
        )
    ),
    "similar_levels": only(
        Message(
            "In {column!r}, the levels {levels!r} differ only in case, accents or punctuation, "
            "and are fitted apart. If they are one level, spell them alike."
        )
    ),
}
