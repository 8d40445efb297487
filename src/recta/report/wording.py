"""The sentences about a fit that the terminal and the page share."""

from __future__ import annotations

from collections.abc import Sequence

from recta.design.screening import LeftOut
from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, say
from recta.model.results import RowReport
from recta.passes.splits import TimeFolds
from recta.report.headline import failure
from recta.report.numbers import figure, percent


def method_name(fitted: Fitted) -> str:
    estimator = fitted.model.estimator
    name = estimator.title(fitted.model.estimate)
    if estimator.is_tuned and not estimator.chooses_terms:
        name = Message("{method} (chosen by cross-validation)", method=name)
    return str(name)


def errors_name(fitted: Fitted) -> str | None:
    """What kind the standard errors are, unless they are the usual ones or absent."""
    model = fitted.testable
    if model.covariance is None:
        return None
    vcov = model.options.vcov
    if model.covariance.clusters == 1:  # a finding says that there are no errors
        return None
    source = vcov.description(model.covariance) if vcov else model.estimator.errors_source
    return str(source) if source else None


def coefficient_remarks(fitted: Fitted, has_intervals: bool = True) -> list[str]:
    """What a reader must know of a table's standard errors and p-values."""
    if not fitted.robust:
        return list(filter(None, [errors_name(fitted)]))
    remarks = [say("The misses are of unequal size, so go by the robust figures (HC3).")]
    if has_intervals:
        remarks.append(say("The intervals are the robust ones."))
    if fitted.robust.unsupported:
        remarks.append(say("A coefficient that rests on a single row has no robust figures."))
    return [" ".join(remarks)]


def score_remarks(fitted: Fitted) -> list[str]:
    model, remarks = fitted.model, []
    if model.estimator.is_off_centre and not fitted.pinball:
        return []
    if model.target_scale.is_transformed:
        remarks.append(
            say("These scores are those of {target!r}.", target=model.design.target.label)
        )
    if fitted.cv and fitted.cv.scheme == TimeFolds.scheme and not model.estimator.is_off_centre:
        remarks.append(
            say("On later rows, R² compares the model with the mean of the earlier ones.")
        )
    return remarks


def importance_sentence(fitted: Fitted) -> str | None:
    if len(fitted.importances) < 2 or failure(fitted):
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
    if rows.singletons:
        causes.append(
            Plural(
                "{n:,} is a singleton, alone in a level of an absorbed effect",
                "{n:,} are singletons, each alone in a level of an absorbed effect",
                rows.singletons,
            )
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
        "leak": Message("Left out, for seeming to give the target away: {columns}."),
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
    counted = design.predictors(
        [
            i
            for i, t in enumerate(design.terms)
            if t.numbers and not t.is_penalised and not t.marks_gaps
        ]
    )
    measured = design.numeric_predictors
    if dates := [n for n in counted if n in measured and design.formats[n].kind == "date"]:
        sentences.append(say("Dates count as days since 1970-01-01: {columns!r}.", columns=dates))
    if options.floor is not None:
        sentences.append(say("No prediction is below {value}.", value=figure(options.floor, 12)))
    if options.ceiling is not None:
        sentences.append(say("No prediction is above {value}.", value=figure(options.ceiling, 12)))
    if options.weights:
        sentences.append(
            say(
                "The rows and their errors are weighted by {column!r}.",
                column=options.weights,
            )
        )
    if options.counts:
        sentences.append(
            say("Each row counts as many times as {column!r} says.", column=options.counts)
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
