"""The page's words and tables: the answer, the figures in full, the data and the derivation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from recta.data import bundled
from recta.fitting.fitted import Fitted
from recta.messages import Plural, say
from recta.report import tables, wording
from recta.report.charts.points import MOST_POINTS
from recta.report.commands import command
from recta.report.derivation.steps import derivation, show_derivation
from recta.report.equation import equation
from recta.report.markup import HtmlScreen
from recta.report.numbers import figure, fixed, percent
from recta.report.tables import TextTable
from recta.report.terminal import MOST_COEFFICIENTS

#: No table of the page is longer than this.
MOST_ROWS = 400


@dataclass(frozen=True)
class Part:
    html: str
    folded: str | None = None  #: what it is called, if it is hidden until asked for


def answer(fitted: Fitted) -> dict[str, Any]:
    screen = HtmlScreen()
    count = sum(1 for c in fitted.coefficients if c.estimate)
    sentences = [
        " ".join(wording.error_sentences(fitted)),
        wording.importance_sentence(fitted) or _slope_sentence(fitted),
    ]
    if count <= MOST_COEFFICIENTS:
        screen.equation(equation(fitted.model))
    else:
        sentences.append(
            say("The equation has {n:,} coefficients, which are in the tables below.", n=count)
        )
    if fitted.evidence is None:
        sentences.append(
            say("A saved, updated or merged model has no rows, so charts of them are left out.")
        )
    return {
        "equation": str(screen),
        "figures": _headline(fitted),
        "sentences": list(filter(None, sentences)),
    }


def _headline(fitted: Fitted) -> dict[str, str]:
    if pinball := fitted.pinball:
        return {
            say("Pinball loss"): figure(pinball.loss),
            say("Without the model"): figure(pinball.baseline_loss),
            say("Unseen rows below it"): percent(pinball.below),
        }
    scores = fitted.held_out or fitted.train
    figures = {say("Typical error"): _error(fitted, scores.rmse)}
    if fitted.held_out:
        figures[say("Without the model")] = _error(fitted, fitted.held_out.baseline_rmse)
        figures[say("R² on unseen rows")] = fixed(scores.r2, 2 + ((scores.r2 or 0) > 0.99))
    else:
        figures["R²" if fitted.train.r2_centred else say("Uncentred R²")] = fixed(scores.r2)
    return figures


def _error(fitted: Fitted, rmse: float) -> str:
    """For a log target, the factor: a bare 0.14 under the target's own name would mislead."""
    base = fitted.model.target_scale.base
    return "×" + figure(base**rmse, 3 + 2 * (rmse < 0.02)) if base and rmse < 100 else figure(rmse)


def _slope_sentence(fitted: Fitted) -> str | None:
    """What the slope means, if there is one, of a plain column."""
    model = fitted.model
    if model.layout.width != 1 or not (slope := fitted.coefficients[-1].estimate):
        return None
    term, target = model.design.terms[model.layout.columns[0].term], model.design.target
    column = term.factors[0].column
    if term.categories or not term.is_simple or column is None or fitted.model.target_scale.base:
        return None
    if model.design.formats[column].kind == "date":
        return say(
            "Each day later in {column!r} goes with a change of {slope} in {target!r}.",
            column=column,
            slope=figure(slope),
            target=target.label,
        )
    return say(
        "Each unit more of {column!r} goes with a change of {slope} in {target!r}.",
        column=column,
        slope=figure(slope),
        target=target.label,
    )


def figures_in_full(fitted: Fitted) -> list[Part]:
    scores = HtmlScreen()
    scores.heading(say("Error and fit"))
    scores.table(tables.score_table(fitted))
    scores.paragraph(tables.statistics_line(fitted), "dim")
    remarks = [wording.reference_sentence(fitted), wording.errors_name(fitted)]
    parts = [Part(str(scores))]
    parts += _long_table(say("Coefficients"), tables.coefficient_table(fitted), remarks)
    if fitted.model.layout.width > 1:
        remark = say(
            "Share is a term's part of the explained variance. Where they are given, F and p test "
            "the term as a whole, and a VIF over 10 says that the others nearly determine it."
        )
        parts += _long_table(say("Terms"), tables.term_table(fitted), [remark])
    return parts


def _long_table(title: str, table: TextTable, remarks: list[str | None]) -> list[Part]:
    heading, screen, count = HtmlScreen(), HtmlScreen(), len(table.rows)
    heading.heading(title)
    screen.table(replace(table, rows=table.rows[:MOST_ROWS]))
    if count > MOST_ROWS:
        cut = say(
            "These are the first {shown:,} of {n:,}. --coefficients and --terms write them all.",
            shown=MOST_ROWS,
            n=count,
        )
        remarks = [cut, *remarks]
    for remark in remarks:
        screen.paragraph(remark, "dim")
    folded = say("Show the table of {n:,} rows", n=count) if count > MOST_COEFFICIENTS else None
    return [Part(str(heading)), Part(str(screen), folded)]


def data(fitted: Fitted) -> list[Part]:
    screen, origin, rows = HtmlScreen(), fitted.origin, fitted.rows
    if origin.name in bundled.NAMES and [p.name for p in origin.paths] == [f"{origin.name}.csv"]:
        screen.paragraph(str(bundled.description(origin.name)))
    used = Plural(
        "{used:,} of {n:,} row was used.",
        "{used:,} of {n:,} rows were used.",
        rows.read,
        used=rows.used,
    )
    screen.paragraph(str(used))
    for sentence in wording.data_sentences(fitted):
        screen.paragraph(sentence)
    if line := command(fitted):
        screen.paragraph(say("This command gives the same fit; add --report FILE for this page."))
        screen.line(line)
    else:
        screen.paragraph(
            say("The rows came from memory or from several tables, so no one command repeats this:")
        )
        screen.line(fitted.model.formula)
    return [Part(str(screen))]


def worked(fitted: Fitted) -> list[Part]:
    # Rows are listed only where a chart already shows all that they hold.
    are_drawn = fitted.model.layout.width == 1 and fitted.rows.used <= MOST_POINTS
    screen = HtmlScreen()
    show_derivation(screen, derivation(fitted, with_rows=are_drawn))
    return [Part(str(screen))]
