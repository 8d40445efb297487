"""The sentences about a fit that the terminal and the page share."""

from __future__ import annotations

import math
from collections.abc import Sequence

from recta.design.screening import LeftOut
from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, say
from recta.model.results import RowReport
from recta.report.numbers import figure, fixed, level, percent


def method_name(fitted: Fitted) -> str:
    estimator = fitted.model.estimator
    name = estimator.title(fitted.model.estimate)
    if estimator.is_tuned and not estimator.chooses_terms:
        name = Message("{method} (chosen by cross-validation)", method=name)
    return str(name)


def errors_name(fitted: Fitted) -> str | None:
    """What kind the standard errors are, unless they are the usual ones or absent."""
    model = fitted.model
    if model.covariance is None:
        return None
    vcov = model.options.vcov
    source = vcov.description(model.covariance) if vcov else model.estimator.errors_source
    return str(source) if source else None


def error_sentences(fitted: Fitted) -> list[str]:
    """The typical error against the baseline, on unseen rows if there are any."""
    target, held_out = fitted.model.design.target, fitted.held_out
    if pinball := fitted.pinball:
        sentence = say(
            "Of unseen rows, {below} fall at or below the fit, where {quantile} should. Its "
            "pinball loss is {loss}; that of a constant would be {baseline}.",
            below=percent(pinball.below),
            quantile=level(fitted.model.estimator.predicts_quantile or 0.5),
            loss=figure(pinball.loss),
            baseline=figure(pinball.baseline_loss),
        )
        return [sentence]
    rmse = (held_out or fitted.train).rmse
    if held_out:
        message = Message(
            "On unseen rows it typically misses {target!r} by {error}; predicting the mean would "
            "miss by {baseline}.",
            target=target.label,
            error=figure(rmse),
            baseline=figure(held_out.baseline_rmse),
        )
    else:
        message = Message(
            "On the rows that it was fitted to, it typically misses {target!r} by {error}.",
            target=target.label,
            error=figure(rmse),
        )
    sentences = [str(message)]
    if (base := fitted.model.target_scale.base) and rmse < 5:
        factor = math.pow(base, rmse)
        sentences.append(
            say("In the original units that is a factor of {factor}.", factor=fixed(factor, 2))
        )
    return sentences


def importance_sentence(fitted: Fitted) -> str | None:
    if len(fitted.importances) < 2:
        return None
    leading = [
        Message(
            "{terms} ({share})",
            terms=" + ".join(f"`{t}`" for t in found.terms[:4]),
            share=percent(found.share),
        )
        for found in fitted.importances[:3]
        if found.share >= 0.005
    ]
    return say(
        "The largest shares of what it explains go with {terms}. That is association, not cause.",
        terms=leading,
    )


def rows_sentences(rows: RowReport) -> list[str]:
    if not rows.dropped:
        return []
    causes = [
        Plural("{n:,} lacks {column!r}", "{n:,} lack {column!r}", n, column=column)
        for column, n in sorted(rows.missing.items(), key=lambda item: -item[1])
    ]
    if rows.zero_weight:
        causes.append(
            Plural("{n:,} has a weight of 0", "{n:,} have a weight of 0", rows.zero_weight)
        )
    message = Plural(
        "{n:,} of the {read:,} rows was dropped: {causes}.",
        "{n:,} of the {read:,} rows were dropped: {causes}.",
        rows.dropped,
        read=rows.read,
        causes=causes,
    )
    return [str(message)]


def left_out_sentences(left_out: Sequence[LeftOut]) -> list[str]:
    """Every column is listed, however many there are."""
    reasons = {
        "row_number": Message("Left out, as row numbers: {columns}."),
        "identifier": Message("Left out, as identifiers: {columns}."),
        "free_text": Message("Left out, as free text: {columns}."),
        "many_levels": Message("Left out, for too many levels: {columns}."),
        "constant": Message("Left out, as constant: {columns}."),
        "missing": Message("Left out, as missing in too many rows: {columns}."),
    }
    sentences = []
    for reason, message in reasons.items():
        columns = [
            f"`{left.column}`" + (f" ({percent(left.share)})" if left.share else "")
            for left in left_out
            if left.reason == reason
        ]
        if columns:
            sentences.append(say(message.template, columns=", ".join(columns)))
    return sentences


def data_sentences(fitted: Fitted) -> list[str]:
    """How the table was read, what was left out of it, and how its columns enter the model."""
    model = fitted.model
    design, options = model.design, model.options
    sentences = [*map(str, fitted.origin.notes), *rows_sentences(fitted.rows)]
    sentences += left_out_sentences(fitted.left_out)
    used = [design.terms[i] for i in model.layout.terms]
    if filled := [term.columns[0] for term in used if term.marks_gaps]:
        sentences.append(
            say(
                "Gaps in {columns!r} are filled with the mean, and marked by a term of their own.",
                columns=filled,
            )
        )
    if dates := [name for name in design.numeric_predictors if design.formats[name].kind == "date"]:
        sentences.append(say("Dates count as days since 1970-01-01: {columns!r}.", columns=dates))
    if options.weights:
        sentences.append(
            say("Rows are weighted by the precisions in {column!r}.", column=options.weights)
        )
    if options.counts:
        sentences.append(
            say("Each row counts as many times as {column!r} says.", column=options.counts)
        )
    if options.split_by:
        sentences.append(
            say("The test rows are the latest by {column!r}.", column=options.split_by)
        )
    return sentences


def reference_sentence(fitted: Fitted) -> str | None:
    layout = fitted.model.layout
    references = [
        f"{factor.label}[{levels[0]}]"
        for factor, levels in layout.levels.items()
        if any(
            factor in (categories := layout.design.terms[i].categories)
            and all(
                layout.columns[at].levels[categories.index(factor)] != levels[0]
                for at in layout.spans[i]
            )
            for i in layout.terms
        )
    ]
    return say("Levels are compared with {levels!r}.", levels=references) if references else None
