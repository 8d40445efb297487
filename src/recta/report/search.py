"""What `auto` says of its search: each change with its gain, and how to fit the model again."""

from __future__ import annotations

from itertools import pairwise

from recta.fitting.fitted import Fitted
from recta.messages import printable, say
from recta.report.commands import command
from recta.report.numbers import figure, percent
from recta.report.screen import Screen
from recta.report.steps import change, straight_curves
from recta.report.tables import TextTable

_NO_CHANGE = 0.005


def step_table(fitted: Fitted) -> TextTable:
    steps, rows = fitted.search.steps if fitted.search else [], []
    for at, step in enumerate(steps):
        before, moved = steps[at - 1].rmse if at else None, ""
        if before and step.rmse is not None:
            share = step.rmse / before - 1
            moved = "0" if abs(share) < _NO_CHANGE else "-+"[share > 0] + percent(abs(share))
        rows.append([str(change(step, fitted.model)), figure(step.rmse), moved])
    return TextTable(
        [say("What the search changed"), say("RMSE"), say("Change")], rows
    ).without_empty_columns()


def sentences(fitted: Fitted) -> list[str]:
    search, said = fitted.search, []
    assert search is not None
    has_terms = bool(fitted.model.layout.terms)
    if not has_terms and fitted.left_out:
        said.append(say("None of the columns that it tried predicts better than the mean does."))
    elif not has_terms:
        said.append(say("No column predicts the target better than its mean does."))
    elif len(search.steps) == 1:
        said.append(say("No change earned its place, so this is the plain line."))
    if (
        search.searched_rows < fitted.train.n
        and search.searched_rows < fitted.rows.used
        and search.steps
    ):
        said.append(
            say(
                "It searched a sample of {n:,} rows, and fitted all of them.",
                n=search.searched_rows,
            )
        )
    if leaks := [left.column for left in fitted.left_out if left.reason == "leak"]:
        said.append(
            say(
                "If you will know {columns!r} before the target, use `recta fit`, which keeps "
                "such columns.",
                columns=leaks,
            )
        )
    if any(step.code == "curves" for step in search.steps) and straight_curves(fitted.model):
        said.append(
            say(
                "A column that is levelled off has a nearly straight effect, which goes flat "
                "beyond the values in the table."
            )
        )
    if search.scored_rows:
        said += _error_sentences([step.rmse for step in search.steps if step.rmse])
    said.append(say("There are no p-values: after a search they would look better than they are."))
    return said


def _error_sentences(errors: list[float]) -> list[str]:
    said = [say("Each RMSE was measured on rows that the search had not seen.")]
    if any(after / before - 1 >= _NO_CHANGE for before, after in pairwise(errors)):
        said.append(
            say(
                "The search chose its changes as a set and without those rows, so a single "
                "change may raise the error (+)."
            )
        )
    if errors and errors[-1] / errors[0] - 1 >= _NO_CHANGE:
        said.append(say("Here the first line of the table did better than the last."))
    return said


def refit(fitted: Fitted) -> str:
    """The command that gives the same model or, for a table in memory, the call."""
    if found := command(fitted):
        return found
    given = fitted.model.options.given() | fitted.origin.reading.given()
    keywords = "".join(f", {name}={value!r}" for name, value in given.items())
    return printable(f"recta.fit(data, {fitted.model.formula!r}{keywords})")


def show_search(screen: Screen, fitted: Fitted) -> None:
    if fitted.search is None:
        return
    if fitted.search.steps:
        screen.table(step_table(fitted))
    screen.paragraph(" ".join(sentences(fitted)), "dim", "  ")


def show_refit(screen: Screen, fitted: Fitted) -> None:
    if fitted.search and fitted.search.steps:
        screen.gap()
        screen.paragraph(say("This gives the same model without the search:"))
        screen.line("    " + refit(fitted), "dim")
