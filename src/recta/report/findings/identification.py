"""Words for the findings of models with absorbed effects or instruments."""

from __future__ import annotations

from recta.checks.identification import WEAK_F
from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, Sentences
from recta.report import numbers
from recta.report.commands import command
from recta.report.findings.base import Worded, Wordings, only


def _absorbed(fitted: Fitted, terms: list[str]) -> Worded:
    message = Plural(
        "{terms!r} has no estimate: it is absorbed by {effects!r}, beyond which it does not vary.",
        "{terms!r} have no estimate: they are absorbed by {effects!r}, beyond which they do not "
        "vary.",
        len(terms),
        terms=terms,
        effects=[term.label for term in fitted.model.design.absorbed],
    )
    return message, None


def _unclustered(fitted: Fitted, column: str) -> Worded:
    message = Message(
        "These standard errors take the rows of one {column!r} to be independent, which in a "
        "panel they seldom are. --cluster allows for that.",
        column=column,
    )
    return message, command(fitted, cluster=(column,))


def _not_robust(fitted: Fitted, ratio: float) -> Worded:
    message = Message(
        "The errors are {ratio:.1f} times as large in some rows as in others, so these standard "
        "errors and tests may mislead. --se hc1 allows for that.",
        ratio=ratio,
    )
    return message, command(fitted, se="hc1")


def _idle_instruments(fitted: Fitted, terms: list[str]) -> Worded:
    message = Plural(
        "The instrument {terms!r} adds nothing: it is constant, or follows from other columns or "
        "the effects.",
        "The instruments {terms!r} add nothing: they are constant, or follow from other columns "
        "or the effects.",
        len(terms),
        terms=terms,
    )
    return message, None


def _weak_instruments(fitted: Fitted, term: str, f_statistic: float, conditional: bool) -> Worded:
    fields = {"term": term, "f": numbers.figure(f_statistic, 3), "limit": WEAK_F}
    if conditional:
        evidence = Message(
            "The instruments hardly tell {term!r} from the other endogenous columns: its "
            "conditional F is {f}, under the usual limit of {limit}.",
            **fields,
        )
    else:
        evidence = Message(
            "The instruments for {term!r} are weak: its first-stage F is {f}, under the usual "
            "limit of {limit}.",
            **fields,
        )
    harm = Message(
        "Its estimate may be badly biased, and its interval and p-value do not hold. Look for a "
        "stronger instrument."
    )
    return Sentences([evidence, harm]), None


def _instruments_disagree(fitted: Fitted, p_value: float) -> Worded:
    message = Message(
        "The instruments disagree about the estimate (over-identification test, p {p}). One of "
        "them may bear on the target directly, or the effect may differ between the cases that "
        "each one moves.",
        p=numbers.p_value(p_value),
    )
    return message, None


WORDINGS: Wordings = {
    "absorbed": _absorbed,
    "idle_instruments": _idle_instruments,
    "instruments_disagree": _instruments_disagree,
    "not_robust": _not_robust,
    "unclustered": _unclustered,
    "weak_instruments": _weak_instruments,
    "redundant_within": only(
        Message(
            "{term!r} has no estimate: it follows from {others!r} and the absorbed effects. So "
            "their estimates include whatever it does."
        )
    ),
    "disconnected": only(
        Message(
            "The levels of {effects!r} fall into {groups:,} groups that share no row. The slopes "
            "are sound, but effects can be compared only within a group."
        )
    ),
}
