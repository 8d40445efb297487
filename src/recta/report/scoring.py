"""A model's score on new rows, in words."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from recta.fitting.scoring.score import Scored
from recta.messages import Message, Plural, Sentences, printable, say
from recta.report.equation import brief_formula
from recta.report.findings import PhrasedFinding
from recta.report.numbers import figure, fixed, level, percent
from recta.report.screen import Screen
from recta.report.tables import TextTable

_MOST_FINDINGS, _LONGEST_FORMULA = 12, 190


def show_score(screen: Screen, scored: Scored, full: bool = False) -> None:
    formula = printable(brief_formula(scored.fitted.model.formula))
    screen.paragraph(textwrap.shorten(formula, _LONGEST_FORMULA, placeholder=" …"), "bold")
    screen.paragraph(str(Plural("Scored on {n:,} row", "Scored on {n:,} rows", scored.n)))
    for sentence in (*scored.origin.notes, *_unscored(scored)):
        screen.paragraph(str(sentence), "dim")
    screen.gap()
    screen.paragraph(verdict(scored), "bold")
    if scored.n:
        screen.table(_table(scored))
        legend = say(
            "Errors are in the units of {target!r}. The bias is prediction minus actual.",
            target=scored.fitted.model.target_scale.label,
        )
        screen.paragraph(legend, "dim", "  ")
        if scored.fitted.model.estimator.is_off_centre:
            aim = say(
                "The model predicts a quantile and not the mean, so a bias and a poor R² are "
                "expected. What matters is whether the two lines differ."
            )
            screen.paragraph(aim, "dim", "  ")
    findings = phrased(scored)
    for finding in findings if full else findings[:_MOST_FINDINGS]:
        screen.gap()
        is_warning = finding.severity == "warning"
        screen.paragraph(
            finding.message, "", "! " if is_warning else "· ", "bold yellow" if is_warning else ""
        )
    if not full and len(findings) > _MOST_FINDINGS:
        screen.gap()
        screen.paragraph(say("--full lists all {n:,} findings.", n=len(findings)), "dim")


def score_record(scored: Scored) -> dict[str, Any]:
    findings = [
        {"code": one.code, "severity": one.severity, "message": one.message, **one.evidence}
        for one in phrased(scored)
    ]
    return {
        "n": scored.n,
        "unscored": scored.unscored,
        "removed": scored.origin.removed,
        **asdict(scored.found),
        "promised": asdict(scored.promised),
        "verdict": scored.verdict,
        "findings": findings,
    }


def phrased(scored: Scored) -> list[PhrasedFinding]:
    return [
        PhrasedFinding(**vars(one), message=str(_WORDINGS[one.code](**one.evidence)), command=None)
        for one in scored.findings
    ]


def verdict(scored: Scored) -> str:
    if scored.verdict == "stale":
        return say(
            "The model has gone stale: it does worse on these rows than luck can explain. "
            "Check that they are measured as before, and if so fit it again on recent rows."
        )
    if not scored.n:
        return say("The model could predict none of these rows. `recta predict` says why of each.")
    if scored.verdict == "unclear":
        found, promised = scored.found.rmse, scored.promised.rmse
        if found and promised and found > promised:
            return say(
                "The error is {ratio} times what was expected, but that rests on too few rows to "
                "tell change from luck. Look at the largest misses, and score more rows.",
                ratio=figure(found / promised, 2),
            )
        return say("There is too little to go on to tell whether the model still holds.")
    if any(one.severity == "warning" for one in scored.findings):
        return say(
            "The rows have changed, but on those that it can predict the model shows no sign of "
            "having gone stale."
        )
    return say("The model shows no sign of having gone stale.")


def _unscored(scored: Scored) -> list[Message]:
    sentences: list[Message] = []
    if scored.without_target:
        sentences.append(
            Plural(
                "{n:,} row has no value of {target!r}, and was not scored.",
                "{n:,} rows have no value of {target!r}, and were not scored.",
                scored.without_target,
                target=scored.fitted.model.target_scale.label,
            )
        )
    if others := scored.unscored - scored.without_target:
        sentences.append(
            Plural(
                "{n:,} row got no prediction, and was not scored.",
                "{n:,} rows got no prediction, and were not scored.",
                others,
            )
        )
    return sentences


def _table(scored: Scored) -> TextTable:
    share = level(scored.fitted.model.options.level)
    before = say("Promised") if scored.was_validated else say("Expected")
    rows = [
        [name, *map(figure, (one.rmse, one.mae, one.bias)), fixed(one.r2), percent(one.coverage)]
        for name, one in ((say("These rows"), scored.found), (before, scored.promised))
    ]
    inside = say("Inside the {level} interval", level=share)
    return TextTable(["", say("RMSE"), say("MAE"), say("Bias"), "R²", inside], rows)


def _biased(bias: float, share: float | None) -> Message:
    size: Message | str = figure(abs(bias))
    if share is not None:
        size = Message("{size} ({share} of the actual mean)", size=size, share=percent(share))
    if bias > 0:
        return Message("The predictions are too high, on average by {size}.", size=size)
    return Message("The predictions are too low, on average by {size}.", size=size)


def _drift(column: str, mean: float, training_mean: float, training_sd: float) -> Message:
    digits = next(
        (k for k in range(3, 15) if abs(mean - training_mean) > abs(mean) * 10.0 ** (2 - k)), 3
    )
    return Message(
        "{column!r} has drifted: its mean is {mean} here, and was about {before} in training, "
        "with an SD of {sd}.",
        column=column,
        mean=figure(mean, digits),
        before=figure(training_mean, digits),
        sd=figure(training_sd, 2),
    )


def _new_levels(
    column: str, levels: list[str], rows: int, share: float, averaged: bool, as_number: bool
) -> Message:
    some = Plural("{n:,} row", "{n:,} rows", rows)
    gained = Message(
        "{column!r} has gained {levels!r}, which training never saw, in {rows} ({share}).",
        column=column,
        levels=levels,
        rows=some,
        share=percent(share),
    )
    if averaged and as_number:
        fate = Message("Such a value has no effect of its own, but its number is still used.")
        return Sentences([gained, fate])
    if averaged:
        return Sentences([gained, Message("Such a row is given the average effect.")])
    return Sentences([gained, Message("Such a row gets no prediction.")])


_WORDINGS: dict[str, Callable[..., Message]] = {
    "biased": _biased,
    "larger_errors": lambda ratio: Message(
        "The errors are {ratio} times as large as expected.", ratio=figure(ratio, 2)
    ),
    "low_coverage": lambda coverage, **promised: Message(
        "Only {coverage} of the rows fall inside their interval, where {level} should.",
        coverage=percent(coverage),
        level=level(promised["level"]),
    ),
    "drift": _drift,
    "spread_drift": lambda column, sd, training_sd: Message(
        "{column!r} has drifted: its SD is {sd} here, and was about {before} in training.",
        column=column,
        sd=figure(sd, 3),
        before=figure(training_sd, 3),
    ),
    "mix_drift": lambda column, level, share, training_share: Message(
        "{column!r} has drifted: {level!r} is {share} of these rows, and was {before} in training.",
        column=column,
        level=level,
        share=percent(share),
        before=percent(training_share),
    ),
    "new_levels": _new_levels,
    "more_gaps": lambda column, share, training_share: Message(
        "{column!r} is missing in {share} of these rows, against {before} in training.",
        column=column,
        share=percent(share),
        before=percent(training_share),
    ),
    "training_rows": lambda: Message(
        "This is a file that the model was fitted to, so these figures flatter it."
    ),
}
