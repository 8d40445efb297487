"""Stata, SPSS and SAS files, through pyreadstat. Values that they declare missing are missing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from recta.data.disk import File, damaged, first_line
from recta.data.extras import from_extra
from recta.data.infer.conversion import Converter
from recta.data.source import Batch, ColumnFormat, Request
from recta.data.sources.fetched import FetchedSource
from recta.data.sources.frames import as_text, category_format
from recta.data.sources.spool import Spool, SpoolSource
from recta.errors import RectaError
from recta.messages import Message, Plural

#: Of each column, from a code as text to its label, in the order of the codes.
Labels = Mapping[str, Mapping[str, str]]

_PROGRAMS = {"dta": "Stata", "sav": "SPSS", "por": "SPSS", "sas7bdat": "SAS", "xport": "SAS"}
_STATA_START, _STATA_END = b"<stata_dta>", b"</stata_dta>"
#: Each stretch of a compressed file is found by reading from the start, so they are long.
_STRETCH_CELLS = 4_000_000


class StatisticalSource(FetchedSource):
    def __init__(self, file: File, request: Request, kind: str) -> None:
        self.name, self.paths = file.name, (file.path,)
        self._file, self._kind, self._encoding = file, kind, request.options.encoding
        self._reader = from_extra("pyreadstat", "formats", file.name)
        _check_end(file)
        _, about = self._read(metadataonly=True)
        self._rows: int | None = about.number_rows
        sets = about.value_labels | self._catalogue()
        self._labels = {
            name: _by_code(sets[key])
            for name, key in about.variable_to_label.items()
            if key in sets
        }
        super().__init__(about.column_names, request)

    def _catalogue(self) -> dict[str, Any]:
        """SAS keeps its value labels in another file."""
        own = self._file.path.with_suffix(".sas7bcat")
        found = [path for path in (own, own.with_stem("formats")) if path.is_file()]
        if self._kind != "sas7bdat" or not found:
            return {}
        return self._read("sas7bcat", File.at(found[0], found[0].name))[1].value_labels

    def _read(self, kind: str | None = None, file: File | None = None, **settings: Any) -> Any:
        kind, file = kind or self._kind, file or self._file
        if self._encoding and kind != "por":
            settings["encoding"] = self._encoding
        with file.unchanged():
            try:
                read = getattr(self._reader, f"read_{kind}")
                return read(str(file.path), output_format="polars", **settings)
            except (
                self._reader.ReadstatError,
                self._reader.PyreadstatError,
                ValueError,
                OverflowError,
            ) as error:
                raise RectaError(
                    "{file} cannot be read as a file of {program} ({cause}). It may be damaged, or "
                    "need --encoding.",
                    file=file.name,
                    program=_PROGRAMS[self._kind],
                    cause=first_line(error),
                ) from error

    def _fetch(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        start, rows = 0, max(_STRETCH_CELLS // len(columns), 1_000)
        while True:
            frame, _ = self._read(usecols=list(columns), row_offset=start, row_limit=rows)
            yield frame
            start += frame.height
            if frame.height < rows or start == self._rows:
                break
        if start < (self._rows or 0):
            raise damaged(self.name, EOFError(f"{start} < {self._rows}"))

    def _opened(self, spool: Spool, request: Request) -> SpoolSource:
        return LabelledSource(spool, request, self._labels)

    def codes(self, column: str) -> Mapping[str, str]:
        return {label: code for code, label in self._labels.get(column, {}).items()}

    def _described(self) -> Message:
        return Message("a file of {program}", program=_PROGRAMS[self._kind])


class LabelledSource(SpoolSource):
    """A column whose values all have labels is a category, in the order of its codes."""

    def __init__(self, spool: Spool, request: Request, labels: Labels) -> None:
        super().__init__(spool, request)
        self._labels = {name: labels[name] for name in self.schema if name in labels}

    @cached_property
    def _present(self) -> dict[str, set[str]]:
        """The codes that each labelled column has, or of very many, some."""
        found: dict[str, set[str]] = {name: set() for name in self._labels}
        for frame in self.frames(list(found)) if found else ():
            for column in frame:
                few = column.unique().head(len(self._labels[column.name]) + 3)
                found[column.name].update(as_text(few).drop_nulls())
        return {name: codes - {"", *self._missing(name)} for name, codes in found.items()}

    def _missing(self, name: str) -> set[str]:
        """The codes that --na names, as they are or by their labels."""
        na = self.request.options.na
        return {*na, *(code for code, label in self._labels[name].items() if label in na)}

    def _stored_format(self, name: str) -> ColumnFormat:
        if name in self._labels and set() < self._present[name] <= self._labels[name].keys():
            return category_format(self._labels[name].values())
        return super()._stored_format(name)

    def _may_be_spelled(self, name: str) -> bool:
        return name not in self._labels and super()._may_be_spelled(name)

    def worded(self, columns: Sequence[str]) -> list[str]:
        worded = super().worded(columns)
        return [name for name in columns if name in self._labels or name in worded]

    def prefer_numbers(self, columns: Sequence[str]) -> None:
        super().prefer_numbers(columns)
        numeric = (n for n in columns if n in self._labels and self.schema[n].is_numeric())
        self.formats |= {n: ColumnFormat("number") for n in numeric if n not in self.request.known}

    def _typed(self, stored: pl.Series, converter: Converter, batch: Batch) -> pl.Series:
        name = stored.name
        if name in self._labels:
            if missing := self._missing(name):
                stored = stored.set(as_text(stored).is_in(missing).fill_null(False), None)
            stored = self._carried(stored, 0)
        return super()._typed(stored, converter, batch)

    def _carried(self, stored: pl.Series, start: int) -> pl.Series:
        if stored.name in self._labels and self.formats[stored.name].kind == "text":
            return as_text(stored).replace(self._labels[stored.name])
        return stored

    def notes(self) -> list[Message]:
        used = [name for name in self._labels if self.log and name in self.log.columns]
        as_numbers = [name for name in used if self.formats[name].kind == "number"]
        categories = [name for name in used if name not in as_numbers]
        notes: list[Message] = [
            Message(
                "Column {column!r} is read as its numbers, which have labels such as {labels!r}. "
                "If one of them means that the value is missing, name it with --na.",
                column=name,
                labels=[f"{code} = {label}" for code, label in self._labels[name].items()],
            )
            for name in as_numbers
        ]
        if categories:
            notes.append(
                Plural(
                    "Column {names!r} is read by its value labels; I() gives its codes.",
                    "Columns {names!r} are read by their value labels; I() gives their codes.",
                    len(categories),
                    names=categories,
                )
            )
        return [*notes, *super().notes()]


def _check_end(file: File) -> None:
    """Stata's value labels come last, and pyreadstat does without them if they were cut off."""
    with file.open() as stream:
        if stream.read(len(_STATA_START)) == _STATA_START:
            stream.seek(max(file.size - 64, 0))
            if _STATA_END not in stream.read():
                raise damaged(file.name, EOFError(_STATA_END.decode()))


def _by_code(labels: Mapping[Any, str]) -> dict[str, str]:
    """Two codes with one label stay apart."""
    times = Counter(labels.values())
    in_order = sorted(labels, key=lambda code: (isinstance(code, str), code))
    codes = {
        code if isinstance(code, str) else str(code).removesuffix(".0"): labels[code]
        for code in in_order
    }
    return {
        code: label if label.strip() and times[label] == 1 else f"{label} ({code})".strip()
        for code, label in codes.items()
    }
