"""The page's words and tables: the answer, the figures in full, the data and the derivation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from recta.data import bundled
from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, say
from recta.report import econometric, headline, remarks, search, tables, wording
from recta.report.answers import show_answers
from recta.report.charts.points import MOST_POINTS
from recta.report.commands import command
from recta.report.derivation.steps import derivation, show_derivation
from recta.report.equation import equation, summands
from recta.report.markup import HtmlScreen
from recta.report.numbers import figure
from recta.report.tables import TextTable
from recta.report.terminal import MOST_COEFFICIENTS, show_scores
from recta.structs import struct

#: No table of the page is longer than this.
MOST_ROWS = 400


@struct
class Passage:
    html: str
    folded: str | None = None  #: what it is called, if it is hidden until asked for


def answer(fitted: Fitted) -> dict[str, Any]:
    screen = HtmlScreen()
    show_answers(screen, fitted.model, fitted.answers)
    if fitted.model.design.is_econometric:
        return _coefficients_first(screen, fitted)
    count = len(summands(fitted.model))
    said, failure = headline.sentences(fitted), headline.failure(fitted)
    sentences = [
        " ".join(said[bool(failure) :]),
        None if failure else wording.importance_sentence(fitted) or _slope_sentence(fitted),
    ]
    if count <= MOST_COEFFICIENTS:
        screen.equation(equation(fitted.model))
        screen.paragraph(wording.dates_sentence(fitted), "dim")
    else:
        sentences.append(
            say(
                "The equation has {n:,} coefficients, which are in the tables below.",
                n=sum(1 for c in fitted.coefficients if c.estimate),
            )
        )
    screen.paragraph(wording.equation_remarks(fitted), "dim")
    if fitted.evidence is None:
        sentences.append(
            say("A saved, updated or merged model has no rows, so charts of them are left out.")
        )
    return {
        "equation": str(screen),
        "failure": failure,
        "figures": headline.figures(fitted),
        "sentences": list(filter(None, sentences)),
    }


def _coefficients_first(screen: HtmlScreen, fitted: Fitted) -> dict[str, Any]:
    econometric.show_coefficients(screen, fitted, full=False)
    econometric.show_identification(screen, fitted)
    return {"equation": str(screen), "figures": econometric.fit_figures(fitted), "sentences": []}


def _slope_sentence(fitted: Fitted) -> str | None:
    """What the slope means, if there is one, of a plain column."""
    model = fitted.model
    if model.layout.width != 1 or not (slope := fitted.coefficients[-1].estimate):
        return None
    term, target = model.design.terms[model.layout.columns[0].term], model.design.target
    column = term.factors[0].column
    if term.categories or not term.is_simple or column is None or fitted.model.target_scale.base:
        return None
    changed = Message("{target!r}", target=target.label)
    if quantile := model.estimator.predicts_quantile:
        changed = Message(
            "the {quantile} quantile of {target!r}", quantile=quantile, target=target.label
        )
    if model.design.formats[column].kind == "date":
        return say(
            "Each day later in {column!r} goes with a change of {slope} in {target}.",
            column=column,
            slope=figure(slope),
            target=changed,
        )
    return say(
        "Each unit more of {column!r} goes with a change of {slope} in {target}.",
        column=column,
        slope=figure(slope),
        target=changed,
    )


def searched(fitted: Fitted) -> str:
    search.show_search(screen := HtmlScreen(), fitted)
    return str(screen)


def figures_in_full(fitted: Fitted) -> list[Passage]:
    scores = HtmlScreen()
    is_econometric = fitted.model.design.is_econometric
    scores.heading(say("The equation") if is_econometric else say("Error and fit"))
    notes = remarks.of_coefficients(fitted)
    if is_econometric:
        scores.equation(equation(fitted.model))
        rest = _long_table(say("Coefficients"), tables.coefficient_table(fitted), notes)
        is_cut = len(fitted.coefficients) > econometric.MOST_COEFFICIENTS
        return [Passage(str(scores)), *rest * is_cut]
    show_scores(scores, fitted)
    scores.paragraph(remarks.score_legend(fitted), "dim")
    parts = [Passage(str(scores))]
    parts += _long_table(say("Coefficients"), tables.coefficient_table(fitted), notes)
    if fitted.model.layout.width > 1:
        table = tables.term_table(fitted)
        legend = [remarks.term_legend(table), remarks.term_caveats(fitted, table)]
        parts += _long_table(say("Terms"), table, legend)
    return parts


def _long_table(title: str, table: TextTable, notes: list[str | None]) -> list[Passage]:
    heading, screen, count = HtmlScreen(), HtmlScreen(), len(table.rows)
    heading.heading(title)
    screen.table(replace(table, rows=table.rows[:MOST_ROWS]))
    if count > MOST_ROWS:
        cut = say(
            "These are the first {shown:,} of {n:,}. --coefficients and --terms write them all.",
            shown=MOST_ROWS,
            n=count,
        )
        notes = [cut, *notes]
    for note in notes:
        screen.paragraph(note, "dim")
    folded = say("Show the table of {n:,} rows", n=count) if count > MOST_COEFFICIENTS else None
    return [Passage(str(heading)), Passage(str(screen), folded)]


def data(fitted: Fitted) -> list[Passage]:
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
    if fitted.search and fitted.search.steps:
        search.show_refit(screen, fitted)
    elif line := command(fitted):
        screen.paragraph(say("This command gives the same fit; add --report FILE for this page."))
        screen.line(line)
    else:
        screen.paragraph(
            say("The rows came from memory or from several tables, so no one command repeats this:")
        )
        screen.line(fitted.model.formula)
    return [Passage(str(screen))]


def worked(fitted: Fitted) -> list[Passage]:
    # Rows are listed only where a chart already shows all that they hold.
    are_drawn = fitted.model.layout.width == 1 and fitted.rows.used <= MOST_POINTS
    screen = HtmlScreen()
    show_derivation(screen, derivation(fitted, with_rows=are_drawn))
    return [Passage(str(screen))]
