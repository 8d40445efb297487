"""Sources whose formats are judged from a census of their cells: one file, or several."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from recta.data.infer.census import Census
from recta.data.infer.column_formats import Judge
from recta.data.read_log import ReadLog
from recta.data.source import ColumnFormat, Kind, Source
from recta.errors import RectaError


class JudgedSource(Source):
    """A sample of the rows decides a column, unless it is mixed: then all of them do."""

    #: Whether it is a share of a table, which the whole has judged already.
    is_part = False

    def _start_judging(
        self, judge: Judge, census: Mapping[str, Census], whole: Iterable[str]
    ) -> None:
        self._judge, self._census = judge, dict(census)
        #: The columns of which every cell has been counted.
        self._counted = set(whole)
        self._formats = self._judged()

    @abstractmethod
    def whole_census(self, names: Sequence[str]) -> dict[str, Census]:
        """The census of every cell of these columns."""

    @property
    def formats(self) -> Mapping[str, ColumnFormat]:
        return self._formats

    @property
    def census(self) -> Mapping[str, Census]:
        return self._census

    @property
    def judge(self) -> Judge:
        return self._judge

    def look_for(self, columns: Sequence[str]) -> None:
        asked = {_folded(name) for name in columns}
        wanted = [name for name in self._census if _folded(name) in asked]
        before = self._kinds(wanted)
        self._judge = replace(self._judge, wanted=self._judge.wanted | {*wanted})
        if self._kinds(wanted) != before:  # judging a wide table anew takes long
            self._rejudge()
        self._settle(wanted)

    def _kinds(self, names: Sequence[str]) -> list[Kind]:
        return [self._judge.kind(name, self._census[name]) for name in names]

    def _lacks(self, columns: Sequence[str]) -> bool:
        return bool({*map(_folded, columns)} - {*map(_folded, self._census)})

    def _read_as_text(self, columns: Sequence[str]) -> None:
        self._settle(columns)
        self._formats = dict(self._formats)  # a copy of this source may give them other roles
        self._rejudge(labels=self._judge.labels | {*columns})

    def conclude(self, log: ReadLog) -> None:
        self.log = log
        if self.is_part:
            return
        missing = {n: replace(self._formats[n], na_is_missing=True) for n in log.na_missing}
        if missing:
            self._rejudge(known={**self._judge.known, **missing})
        doubtful = [
            name
            for name in sorted(log.numbers_in_text - self._counted)
            if not self._census[name].numbers
            and self._judge.may_not_be_text(name, self._census[name])
        ]
        self._count(doubtful)
        for name in doubtful:
            if self._formats[name].kind != "text":
                for _ in self.batches([name]):  # which stops at the first word, naming its row
                    pass
                raise RectaError(
                    "Column {column!r} was taken for text, but its later rows show that it holds "
                    "values. Remove its stray cells, or name them with --na.",
                    column=name,
                )

    def _settle(self, names: Iterable[str]) -> None:
        """Before a pass: count every cell of those columns whose sample leaves them in doubt."""
        open_ones = (name for name in names if name not in self._counted and not self.is_part)
        self._count([n for n in open_ones if self._judge.needs_every_cell(n, self._census[n])])

    def _count(self, names: Sequence[str]) -> None:
        if names:
            self._census.update(self.whole_census(names))
            self._counted.update(names)
            self._rejudge(kinds={n: k for n, k in self._judge.kinds.items() if n not in names})

    def _rejudge(self, **changes: object) -> None:
        self._judge = replace(self._judge, **changes)  # type: ignore[arg-type]
        self._formats.update(self._judged())

    def _judged(self) -> dict[str, ColumnFormat]:
        return self._judge.formats(self._census)


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
