"""Refusing `.` over thousands of columns from a corner of the table, before all of it is read."""

from __future__ import annotations

from recta.core.summary import MAX_COLUMNS
from recta.data.source import Source
from recta.design.screening import count_sound
from recta.design.syntax import Formula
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
    nodes = [node for side in (formula.left, formula.right) for node in side.walk()]
    if len(source.formats) <= _MANY_COLUMNS or not any(node.kind == "dot" for node in nodes):
        return
    numbers = [name for name, form in source.formats.items() if form.kind == "number"]
    named, estimator = len(nodes) + _SPARE, options.estimator

    def takes_more_than(count: int) -> bool:
        some = numbers[: count + named + count // 10 + _SPARE]
        return len(some) - named > count and count_sound(source, some) - named > count

    rows = source.estimated_rows() or 0
    if not rows or (estimator.is_penalised and rows <= ROWS_OF_WIDE * len(source.formats)):
        return
    if rows > MAX_COLUMNS or estimator.chooses_terms or formula.after_bars:
        if takes_more_than(MAX_COLUMNS):
            raise too_wide()
        return
    if rows < 0.8 * len(numbers) and takes_more_than(rows := _counted_rows(source)):
        too_few = Message(
            "Too few rows: {rows} for {columns:,} columns of numbers.",
            rows=Plural("{n:,} row", "{n:,} rows", rows),
            columns=len(numbers),
        )
        raise RectaError(Sentences([too_few, WIDE_METHODS]))


def _counted_rows(source: Source) -> int:
    return sum(batch.frame.height for batch in source.batches([]))
