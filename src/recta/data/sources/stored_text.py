"""Columns that are stored as text but hold numbers or dates, as pandas leaves one with a `?`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import field, replace
from operator import add

import polars as pl

from recta.data.infer.census import Census, gather
from recta.data.infer.column_formats import Judge
from recta.data.notes import code_notes, column_notes
from recta.data.source import ColumnFormat, Request
from recta.data.text.header import looks_missing
from recta.messages import Message
from recta.structs import struct

#: From some columns to all of their rows.
Frames = Callable[[Sequence[str]], Iterable[pl.DataFrame]]

_HAS_NUMBER = re.compile(r"(?<!\w)[0-9]")
_MOST_STRAY_WORDS = 3
_TEXT = ColumnFormat("text")


@struct
class StoredText:
    """What a sample of each such column shows, or for some of them every cell."""

    request: Request
    census: Mapping[str, Census] = field(default_factory=dict)
    #: Those whose whole numbers are codes, unless they are computed with or have other cells.
    coded: frozenset[str] = frozenset()
    named: frozenset[str] = frozenset()
    settled: frozenset[str] = frozenset()

    @staticmethod
    def of(
        samples: Sequence[pl.Series], request: Request, rows: int | None, *, on_purpose: bool
    ) -> StoredText:
        """Whole numbers are codes if stored as text `on_purpose`, or with leading zeros."""
        texts = [
            cells.cast(pl.String)
            for cells in samples
            if cells.name in request.known or _may_hold_values(cells, is_whole=len(cells) == rows)
        ]
        if not texts:
            return StoredText(request)
        longest = max(map(len, texts))
        sample = pl.DataFrame(
            [cells.extend_constant(None, longest - len(cells)) for cells in texts]
        )
        census = dict(zip(sample.columns, gather(sample, request.options), strict=True))
        coded = (c.name for c in texts if on_purpose or c.str.contains("^0[0-9]").any())
        return StoredText(request, census, frozenset(coded))

    def formats(self) -> dict[str, ColumnFormat]:
        if not self.census:
            return {}
        return {
            name: form if name in self.request.known or self._holds_values(name, form) else _TEXT
            for name, form in self._judge.formats(self.census).items()
        }

    def settling(self, columns: Collection[str], frames: Frames) -> StoredText:
        """With every cell counted, of those columns whose sample leaves them in doubt."""
        known = self.request.known
        names = [
            n for n in self.census if n in columns and n not in self.settled and n not in known
        ]
        coded = [name for name in names if self._are_codes(name) and self.census[name].filled]
        doubtful = _with_other_cells(coded, frames) | {
            name
            for name in names
            if name not in coded
            and (self._is_valueless(name) or self._judge.needs_every_cell(name, self.census[name]))
        }
        return replace(self.counting(sorted(doubtful), frames), settled=self.settled | {*names})

    def counting(self, columns: Sequence[str], frames: Frames) -> StoredText:
        totals = [Census()] * len(columns)
        for frame in frames(columns) if columns else ():
            totals = list(map(add, totals, gather(frame.cast(pl.String), self.request.options)))
        return replace(self, census={**self.census, **dict(zip(columns, totals, strict=True))})

    def notes(self, formats: Mapping[str, ColumnFormat], used: Collection[str]) -> list[Message]:
        read = [name for name in self.census if name in used]
        values = {name: self.census[name] for name in read if not self._are_codes(name)}
        coded = [n for n in read if n not in values and n in self.settled and self.census[n].filled]
        return [*column_notes(formats, values, self.named), *code_notes(coded)]

    @property
    def _judge(self) -> Judge:
        return Judge(self.request.options, self.request.known, usual_mark=".", wanted=self.named)

    def _holds_values(self, name: str, form: ColumnFormat) -> bool:
        return (
            form.kind in ("number", "date")
            and bool(self.census[name].filled)
            and not self._are_codes(name)
        )

    def _are_codes(self, name: str) -> bool:
        return name in self.coded and self.census[name].integers == self.census[name].filled

    def _is_valueless(self, name: str) -> bool:
        census = self.census[name]
        has_values = census.numbers or census.dates or census.measures
        return not has_values and len(census.distinct_words) <= _MOST_STRAY_WORDS


def _may_hold_values(cells: pl.Series, *, is_whole: bool) -> bool:
    """One word throughout a sample, such as `pending`, may be a stray before the numbers start."""
    distinct = set(filter(None, cells.to_list()))
    if (
        not is_whole
        and len(distinct) <= _MOST_STRAY_WORDS
        and sum(not looks_missing(c) for c in distinct) <= 1
    ):
        return True
    return _HAS_NUMBER.search("\n".join(distinct)) is not None


def _with_other_cells(columns: Sequence[str], frames: Frames) -> set[str]:
    """Those that have something other than whole numbers."""
    return {
        cells.name
        for frame in (frames(columns) if columns else ())
        for cells in frame
        if cells.cast(pl.Int64, strict=False).null_count() > cells.null_count()
    }
