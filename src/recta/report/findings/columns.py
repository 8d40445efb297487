"""Words for findings about terms and their levels."""

from __future__ import annotations

from collections.abc import Mapping

from recta.fitting.advice.changes import Change
from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, Sentences
from recta.report.commands import command
from recta.report.equation import combination
from recta.report.findings.base import (
    UNASKED,
    Worded,
    Wordings,
    only,
)
from recta.report.numbers import figure, percent


def _collinearity(fitted: Fitted, terms: list[str], vif: float) -> Worded:
    return Plural(
        "{terms!r} is nearly determined by the other terms (VIF {vif}), so its coefficient is hard "
        "to tell apart from theirs. That alone does not spoil predictions.",
        "{terms!r} are nearly determined by the other terms (VIF up to {vif}), so their "
        "coefficients are hard to tell apart. That alone does not spoil predictions.",
        len(terms),
        terms=terms,
        vif=figure(vif, 3),
    ), None


def _code_as_number(fitted: Fitted, columns: list[str]) -> Worded:
    return Plural(
        "{columns!r} looks like a code, but the model treats it as a quantity, as if a larger code "
        "meant more of something.",
        "{columns!r} look like codes, but the model treats them as quantities, as if a larger code "
        "meant more of something.",
        len(columns),
        columns=columns,
    ), None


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
    uses = tuple(t.source for t in terms if column in t.columns and not t.marks_gaps)
    without = Change(removed=uses).formula(fitted.model.formula) if fitted.kept else None
    return Sentences([evidence, advice]), command(fitted, without, **UNASKED)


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
    "code_as_number": _code_as_number,
    "leakage": _leakage,
    "redundant": _redundant,
    "rare_levels": only(
        Message(
            "Some levels have fewer than {fewer_than} rows, so their effects are poorly known: "
            "{levels!r}."
        )
    ),
    "similar_levels": only(
        Message(
            "In {column!r}, the levels {levels!r} differ only in case, accents or punctuation, "
            "and are fitted apart. If they are one level, spell them alike."
        )
    ),
}
