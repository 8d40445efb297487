"""What the terminal shows of a fit, a description and predictions."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from recta.design.levels import level_name
from recta.fitting.fitted import Fitted
from recta.messages import Plural, printable, say
from recta.model.model import Model
from recta.report import econometric, headline, remarks, search, tables, wording
from recta.report.answers import show_answers
from recta.report.equation import brief_formula, equation, summands
from recta.report.findings import in_brief, phrased
from recta.report.numbers import figure, level
from recta.report.screen import Screen
from recta.report.tables import TextTable

if TYPE_CHECKING:
    from recta.fitting.describe import Described

#: Past these sizes the output is cut short, unless all of it is asked for.
MOST_COEFFICIENTS = 25
MOST_TERMS = 15
MOST_CORRELATIONS = 13


def show_fit(screen: Screen, fitted: Fitted, full: bool = False) -> None:
    model = fitted.model
    rows = Plural("{n:,} row", "{n:,} rows", fitted.rows.used)
    title = say("{method}, {rows}", method=wording.method_name(fitted), rows=rows)
    screen.paragraph(printable(model.formula if full else brief_formula(model.formula)), "bold")
    screen.paragraph(title)
    for sentence in wording.data_sentences(fitted):
        screen.paragraph(sentence, "dim")
    show_answers(screen, model, fitted.answers, full)
    if model.design.is_econometric:
        econometric.show_coefficients(screen, fitted, full)
        econometric.show_identification(screen, fitted)
    else:
        _show_prediction(screen, fitted, full)
    show_findings(screen, fitted, full)
    search.show_refit(screen, fitted)


def _show_prediction(screen: Screen, fitted: Fitted, full: bool) -> None:
    model = fitted.model
    screen.gap()
    said = headline.sentences(fitted)
    if headline.failure(fitted):
        screen.paragraph(said.pop(0), "bold yellow")
        screen.gap()
    if full or len(summands(model)) <= MOST_COEFFICIENTS:
        screen.equation(equation(model))
    screen.paragraph(wording.equation_remarks(fitted), "dim", "  ")
    screen.gap()
    screen.paragraph(" ".join(said))
    screen.paragraph(wording.importance_sentence(fitted))
    search.show_search(screen, fitted)
    _show_coefficients(screen, fitted, full)
    show_scores(screen, fitted)
    if fitted.path and (full or len(fitted.path) <= MOST_COEFFICIENTS):
        steps = " ".join(("+" if action == "enter" else "-") + term for term, action in fitted.path)
        screen.gap()
        screen.paragraph(
            say("As the penalty fades, terms enter (+) and drop (-): {steps}", steps=steps)
        )


def show_findings(screen: Screen, fitted: Fitted, full: bool) -> None:
    shown, others = (phrased(fitted), []) if full else in_brief(phrased(fitted))
    for finding in shown:
        screen.gap()
        is_warning = finding.severity == "warning"
        screen.paragraph(
            finding.message, "", "! " if is_warning else "· ", "bold yellow" if is_warning else ""
        )
        if finding.command:
            screen.line("    " + finding.command, "dim")
    if count := sum(one.severity == "warning" and "cause" not in one.evidence for one in others):
        more = Plural(
            "--full shows {n:,} more warning.", "--full shows {n:,} more warnings.", count
        )
        screen.gap()
        screen.paragraph(str(more), "dim")


def show_scores(screen: Screen, fitted: Fitted) -> None:
    if (table := tables.score_table(fitted)).rows:
        screen.table(table)
    for remark in (*wording.score_remarks(fitted), tables.statistics_line(fitted)):
        screen.paragraph(remark, "dim", "  ")


def _show_coefficients(screen: Screen, fitted: Fitted, full: bool) -> None:
    layout = fitted.model.layout
    has_curves = any(term.numbers for term in layout.design.penalised_terms)
    is_short = full or (len(fitted.coefficients) <= MOST_COEFFICIENTS and not has_curves)
    screen.gap()
    if is_short:
        screen.table(tables.coefficient_table(fitted))
        for remark in remarks.of_coefficients(fitted):
            screen.paragraph(remark, "dim", "  ")
    if layout.terms and (full or not is_short or layout.width > len(layout.terms)):
        table = tables.term_table(fitted)
        screen.table(table if full else replace(table, rows=table.rows[:MOST_TERMS]))
        screen.paragraph(remarks.term_caveats(fitted, table), "dim", "  ")
    for remark in () if is_short else remarks.of_errors(fitted, has_intervals=False):
        screen.paragraph(remark, "dim", "  ")
    if not is_short and len(layout.terms) <= MOST_TERMS:
        sentence = say("--full lists all {n:,} coefficients.", n=len(fitted.coefficients))
        screen.paragraph(sentence, "dim", "  ")
    elif not is_short:
        sentence = say(
            "These are {shown:,} of the {terms:,} terms. --full lists all {n:,} coefficients.",
            shown=MOST_TERMS,
            terms=len(layout.terms),
            n=len(fitted.coefficients),
        )
        screen.paragraph(sentence, "dim", "  ")


def show_description(screen: Screen, described: Described, full: bool = False) -> None:
    size = say(
        "{rows} and {columns}",
        rows=Plural("{n:,} row", "{n:,} rows", described.rows),
        columns=Plural("{n:,} column", "{n:,} columns", len(described.columns)),
    )
    screen.paragraph(f"{printable(described.name)}: {size}" if described.name else size, "bold")
    for note in filter(None, [described.about, *described.notes]):
        screen.paragraph(str(note))
    screen.table(tables.column_table(described))
    for column in described.columns:
        if column.problem:
            screen.paragraph(str(column.problem), "", "! ", "bold yellow")
        if column.infinite:
            infinite = Plural(
                "{column!r} has {n:,} infinite value, which these figures leave out.",
                "{column!r} has {n:,} infinite values, which these figures leave out.",
                column.infinite,
                column=column.name,
            )
            screen.paragraph(str(infinite), "", "! ", "bold yellow")
    screen.gap()
    if len(described.numeric) > MOST_CORRELATIONS and not full:
        screen.paragraph(say("The strongest correlations (--full shows them all)"), "bold")
        screen.table(tables.strongest_pairs_table(described, 10))
    elif len(described.numeric) > 1:
        screen.paragraph(say("Pearson correlations"), "bold")
        screen.table(tables.correlation_table(described))
    if described.ranking:
        screen.table(tables.ranking_table(described))


def show_predictions(
    screen: Screen, frame: pl.DataFrame, model: Model, share: float | None
) -> None:
    """Notes are long, so each is numbered and written once below the table."""
    notes = {note: at for at, note in enumerate(dict.fromkeys(frame["note"].drop_nulls()), 1)}
    first = "estimate" if frame.columns[-4:-3] == ["estimate"] else "prediction"
    ours = frame.columns[frame.columns.index(first) : -1]
    names = {
        "prediction": say("Prediction"),
        "estimate": say("Estimate") if first == "estimate" else "estimate",
        "median": say("Median"),
        "lower": say("Lower"),
        "upper": say("Upper"),
        "conf_low": say("Mean, low"),
        "conf_high": say("Mean, high"),
        "note": say("Note") if notes else "",
    }

    def cell(name: str, value: object) -> str:
        if name == "note":
            return f"[{notes[value]}]" if value else ""
        if name in ours and isinstance(value, float | None):
            return figure(value, 6)
        if isinstance(value, float):
            return figure(value, 10, grouped=False)
        return "" if value is None else printable(level_name(value))

    rows = [[cell(*item) for item in row.items()] for row in frame.iter_rows(named=True)]
    screen.table(
        TextTable([names.get(name, printable(name)) for name in frame.columns], rows, labels=0)
    )
    if first == "prediction" and frame["prediction"].is_not_null().any():
        said = remarks.of_predictions(model)
        if "lower" in ours and frame["lower"].is_not_null().any():
            inside = level(share or model.options.level)
            said.append(
                say("About {level} of such cases should fall from Lower to Upper.", level=inside)
            )
        screen.paragraph(" ".join(said), "dim", "  ")
        screen.gap()
    for note, at in notes.items():
        screen.paragraph(note, "", f"[{at}] ", "yellow")
