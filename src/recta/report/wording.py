"""The sentences about a fit that the terminal and the page share."""

from __future__ import annotations

from collections.abc import Sequence

from recta.design.screening import LeftOut
from recta.fitting.fitted import Fitted
from recta.inference.importance import Importance
from recta.messages import Message, Plural, say
from recta.model.results import RowReport
from recta.passes.splits import TimeFolds
from recta.report.glossary import meanings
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


def equation_remarks(fitted: Fitted) -> str:
    """What its functions mean, where the reader did not write them or they have no coefficient."""
    terms = [fitted.model.design.terms[i] for i in fitted.model.layout.terms]
    sources = " ".join(term.source for term in terms if term.is_penalised or fitted.search)
    return " ".join(map(str, meanings(sources)))


def score_remarks(fitted: Fitted) -> list[str]:
    model, remarks = fitted.model, []
    if model.estimator.is_off_centre and not fitted.pinball:
        return []
    if model.target_scale.is_transformed:
        remarks.append(
            say("These scores are those of {target!r}.", target=model.design.target.label)
        )
        if fitted.held_out and (fitted.held_out.r2 or 0) > 0 and _loses_in_own_units(fitted):
            remarks.append(
                say(
                    "On that scale the model beats the mean, but not in the units of {target!r}.",
                    target=model.target_scale.label,
                )
            )
    if fitted.cv and fitted.cv.scheme == TimeFolds.scheme and not model.estimator.is_off_centre:
        remarks.append(
            say("On later rows, R² compares the model with the mean of the earlier ones.")
        )
    return remarks


def _loses_in_own_units(fitted: Fitted) -> bool:
    return bool(fitted.original and failure(fitted) and not fitted.model.estimator.is_off_centre)


def importance_sentence(fitted: Fitted) -> str | None:
    if len(fitted.importances) < 2 or failure(fitted):
        return None
    leading = [_share(found) for found in fitted.importances[:3] if found.share >= 0.005]
    return say(
        "The largest shares of what it explains go with {terms}. That is association, not cause.",
        terms=leading,
    )


def _share(found: Importance) -> Message:
    terms, share = " & ".join(f"`{term}`" for term in found.terms[:4]), percent(found.share)
    if len(found.terms) == 1:
        return Message("{terms} ({share})", terms=terms, share=share)
    return Message(
        "{terms} ({share} together)", terms=terms + " & …" * (len(found.terms) > 4), share=share
    )


def rows_sentences(rows: RowReport) -> list[str]:
    if not rows.dropped:
        return []
    causes = [
        Plural("{n:,} lacks {column!r}", "{n:,} lack {column!r}", n, column=column)
        for column, n in sorted(rows.missing.items(), key=lambda item: -item[1])
    ]
    is_one_cause = set(rows.missing.values()) == {rows.dropped}
    if is_one_cause:
        columns = list(rows.missing)
        causes = [
            Plural("it lacks {columns!r}", "they lack {columns!r}", rows.dropped, columns=columns)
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
    if not is_one_cause and sum(rows.missing.values()) > rows.dropped:
        return [f"{message} {say('A row may lack more than one of those.')}"]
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
    sentences += filter(None, [dates_sentence(fitted)])
    if options.floor is not None:
        floor = figure(options.floor, 12)
        sentences.append(say("A prediction under {value} is raised to that.", value=floor))
    if options.ceiling is not None:
        ceiling = figure(options.ceiling, 12)
        sentences.append(say("Predictions are capped at {value}.", value=ceiling))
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


def dates_sentence(fitted: Fitted) -> str | None:
    design = fitted.model.design
    counted = design.predictors(
        [
            i
            for i, t in enumerate(design.terms)
            if t.numbers and not t.is_penalised and not t.marks_gaps
        ]
    )
    measured = design.numeric_predictors
    if not (dates := [n for n in counted if n in measured and design.formats[n].kind == "date"]):
        return None
    sentence = Plural(
        "In the equation, {columns!r} is the number of days since 1970-01-01.",
        "In the equation, {columns!r} are numbers of days since 1970-01-01.",
        len(dates),
        columns=dates,
    )
    return str(sentence)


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
    sentence = Plural(
        "Levels are compared with the base level, {levels!r}.",
        "Levels are compared with the base levels: {levels!r}.",
        len(references),
        levels=references,
    )
    return str(sentence) if references else None
