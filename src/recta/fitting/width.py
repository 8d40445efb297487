"""Refusing `.` over thousands of columns from some of them, before all are screened."""

from __future__ import annotations

from recta.core.summary import MAX_COLUMNS
from recta.data.source import Source
from recta.design.screening import count_sound
from recta.design.syntax import Formula, Node
from recta.design.terms import too_wide
from recta.errors import RectaError
from recta.fitting.preparation import ROWS_OF_WIDE
from recta.messages import Message, Plural, Sentences
from recta.model.options import FitOptions

#: With fewer, reading them all takes under a second, and the refusal can give exact counts.
_MANY_COLUMNS = 2_500
#: For the columns that options name, and a few labels among those that are looked at.
_SPARE = 20

WIDE_METHODS = Message("--method ridge and --method lasso take more columns than rows.")


def refuse_plainly_too_wide(source: Source, formula: Formula, options: FitOptions) -> None:
    if len(source.formats) <= _MANY_COLUMNS or not _adds_the_dot(formula.right):
        return
    numbers = [name for name, form in source.formats.items() if form.kind == "number"]
    named = sum(1 for side in (formula.left, formula.right) for _ in side.walk()) + _SPARE
    estimator, expected = options.estimator, source.estimated_rows() or 0
    if not expected or (estimator.is_penalised and expected <= ROWS_OF_WIDE * len(source.formats)):
        return
    has_limit = expected > MAX_COLUMNS or estimator.chooses_terms or formula.after_bars
    most = MAX_COLUMNS if has_limit else expected
    some = numbers[: most + named + most // 4 + _SPARE]
    if len(some) - named <= most:
        return
    sound, rows = count_sound(source, some, most + named)
    if has_limit and sound - named > MAX_COLUMNS:
        raise too_wide()
    if not has_limit and sound - named > rows:
        too_few = Message(
            "Too few rows: {rows} for {columns:,} columns of numbers.",
            rows=Plural("{n:,} row", "{n:,} rows", rows),
            columns=len(numbers),
        )
        raise RectaError(Sentences([too_few, WIDE_METHODS]))


def _adds_the_dot(right: Node) -> bool:
    """Whether `.` is a term that is added, and no other `.` could take it away."""
    is_added = any(sign == "+" and term.kind == "dot" for sign, term in right.signed_terms())
    return is_added and sum(node.kind == "dot" for node in right.walk()) == 1
