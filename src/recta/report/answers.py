"""The answers to hypotheses, slopes and pairs, as tables and sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from recta.fitting.answers import Answers
from recta.messages import number, printable, say
from recta.model.model import Model
from recta.report.numbers import figure, level, p_value
from recta.report.screen import Screen
from recta.report.tables import TextTable, interval

if TYPE_CHECKING:
    from recta.inference.contrasts import Contrast
    from recta.inference.hypotheses import HypothesisTest

#: More pairs than this are cut to those that differ most clearly, unless all are asked for.
MOST_PAIRS = 45


def show_answers(screen: Screen, model: Model, answers: Answers, full: bool = False) -> None:
    target = model.design.target.label
    if answers.hypotheses:
        table = _hypothesis_table(model, answers.hypotheses)
        _show(screen, "", table, _hypothesis_remarks(model, answers.hypotheses))
    if answers.slopes:
        title = say("Average change in {target!r} for one unit more", target=target)
        table = _contrast_table(model, answers.slopes, say("Column"), say("Slope"))
        _show(screen, title, table, _slope_remarks(model, answers.slopes))
    for column, group in groupby(answers.pairs, lambda pair: pair.column):
        pairs = shown = list(group)
        if len(pairs) > MOST_PAIRS and not full:
            shown = sorted(pairs, key=lambda pair: -abs(pair.statistic or 0))[:MOST_PAIRS]
        title = say(
            "Differences in {target!r} between the levels of {column!r}",
            target=target,
            column=column,
        )
        table = _contrast_table(model, shown, say("Pair"), say("Difference"))
        _show(screen, title, table, _pair_remarks(pairs, len(shown)))
    if answers.unanswered:
        sentence = say(
            "Without its rows, this model cannot answer {questions!r}.",
            questions=answers.unanswered,
        )
        screen.paragraph(sentence, "dim")
        screen.gap()


def _show(screen: Screen, title: str, table: TextTable, remarks: Iterator[str]) -> None:
    screen.gap()
    screen.paragraph(title, "bold")
    screen.table(table.without_empty_columns())
    for remark in remarks:
        screen.paragraph(remark, "dim", "  ")
    screen.gap()


def _interval_headings(model: Model) -> list[str]:
    share = level(model.options.level)
    return [say("{level} low", level=share), say("{level} high", level=share)]


def _hypothesis_table(model: Model, tests: Sequence[HypothesisTest]) -> TextTable:
    headings = [say("Hypothesis"), "F", say("df"), "p", say("Robust p"), say("Difference")]
    rows = []
    for test in tests:
        # A classical interval would mislead beside a robust p.
        has_interval = test.conf_low is not None and test.robust_p_value is None
        rows.append(
            [
                printable(_as_equation(test.hypothesis)),
                figure(test.f_statistic),
                f"{number(test.df)}; {figure(test.residual_df)}",
                p_value(test.p_value),
                p_value(test.robust_p_value),
                "" if test.estimate is None else figure(test.estimate),
                *(interval(test.conf_low, test.conf_high) if has_interval else ["", ""]),
            ]
        )
    return TextTable([*headings, *_interval_headings(model)], rows)


def _as_equation(hypothesis: str) -> str:
    """Bare names say that their coefficients are zero."""
    return hypothesis if "=" in hypothesis else f"{hypothesis} = 0"


def _hypothesis_remarks(model: Model, tests: Sequence[HypothesisTest]) -> Iterator[str]:
    chance = 1 - model.options.level
    for test in tests:
        p = test.p_value if test.robust_p_value is None else test.robust_p_value
        named = {"hypothesis": _as_equation(test.hypothesis), "level": level(chance)}
        if p is None:
            yield say(
                "The rows or clusters are too few, or fit too exactly, to test {hypothesis!r}.",
                **named,
            )
        elif p < chance:
            yield say("The data reject {hypothesis!r} at the {level} level.", **named)
        else:
            yield say(
                "The data do not reject {hypothesis!r} at the {level} level. That does not "
                "prove it.",
                **named,
            )
    if any(test.estimate is not None for test in tests):
        yield say("The difference is the left side less the right.")


def _contrast_table(
    model: Model, contrasts: Sequence[Contrast], label: str, estimate: str
) -> TextTable:
    headings = [label, estimate, say("Std. error"), "p", say("Robust error"), say("Robust p")]
    rows = [
        [
            printable(one.term),
            figure(one.estimate, 6),
            figure(one.std_error),
            p_value(one.p_value),
            figure(one.robust_std_error),
            p_value(one.robust_p_value),
            *interval(*_trusted_interval(one)),
        ]
        for one in contrasts
    ]
    return TextTable([*headings, *_interval_headings(model)], rows)


def _trusted_interval(one: Contrast) -> tuple[float | None, float | None]:
    if one.robust_std_error is None:
        return one.conf_low, one.conf_high
    return one.robust_conf_low, one.robust_conf_high


def _slope_remarks(model: Model, slopes: Sequence[Contrast]) -> Iterator[str]:
    references = {one.label: levels[0] for one, levels in model.layout.categories.items()}
    for column in dict.fromkeys(one.column for one in slopes if one.term != one.column):
        yield say(
            "For a level, it is the change from {reference!r}.",
            reference=f"{column}[{references[column]}]",
        )
    for one in slopes:
        if one.term == one.column and model.design.formats[one.column].kind == "date":
            yield say("The unit of {column!r} is a day.", column=one.column)
        if one.note == "jumps":
            yield say(
                "The fit also jumps at some values of {column!r}, which its slope leaves out.",
                column=one.column,
            )
    yield from _gap_remarks(slopes)


def _pair_remarks(pairs: Sequence[Contrast], shown: int) -> Iterator[str]:
    if len(pairs) > 1 and any(pair.p_value is not None for pair in pairs):
        yield say("p and the intervals allow for all {n:,} comparisons (Tukey).", n=len(pairs))
    if pairs[0].note == "averaged":
        yield say(
            "The differences depend on other columns. Here numbers are at their means, and the "
            "levels of other categories count equally."
        )
    if shown < len(pairs):
        yield say("These are the {n:,} clearest. --full and --json list them all.", n=shown)
    yield from _gap_remarks(pairs)


def _gap_remarks(contrasts: Sequence[Contrast]) -> Iterator[str]:
    if any(one.estimate is None for one in contrasts):
        yield say(
            "A dash marks what the rows leave undefined, as when a term is redundant or some "
            "levels never occur together."
        )
    if any(one.robust_std_error is not None for one in contrasts):
        yield say("The errors are of unequal size, so the intervals are the robust ones (HC3).")
