"""`--where`: a source that gives only the rows that meet a condition, and counts the others."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from recta.data.disk import qualified
from recta.data.infer.conversion import Converter
from recta.data.opening import open_source
from recta.data.read_log import ReadLog
from recta.data.source import Batch, ColumnFormat, Mapper, Request, Source, frame_of, unnamed
from recta.data.sources.frames import as_text
from recta.data.sources.memory import Unopened
from recta.design.arithmetic import columns_of, substituted
from recta.design.encoding import Encoder
from recta.design.resolver import Resolver
from recta.design.syntax import Formula, Node
from recta.errors import RectaError, folded, nearest
from recta.messages import Message, Plural, Sentences

if TYPE_CHECKING:
    from recta.data.carried_columns import Spelling

_MOST_LEVELS_TRIED = 1_000
#: As in SQL or Python, or two comparisons in a row.
_OTHER_SYNTAX = re.compile(r"(?i)\b(?:and|or|not|in|between)\b|[<>][^&|]*[<>]")


def filtered(source: Source, where: str | None) -> Source:
    if where is None or isinstance(source, FilteredSource):
        return source
    return FilteredSource(source, _parsed(where))


def _parsed(where: str) -> Formula:
    try:
        condition = Formula(where, is_condition=True)
    except RectaError as error:
        if "problem" not in error.fields or not _OTHER_SYNTAX.search(where):
            raise
        problem = Message(
            'Join whole comparisons with & and |, as in age > 5 & age < 20 | city != "Lima".'
        )
        raise RectaError(
            Message(error.message.template, **error.fields | {"problem": problem})
        ) from None
    for node in (node for node in condition.right.walk() if node.kind == "keyword"):
        raise condition.error(node, Message("To compare, write == with two signs."))
    return condition


def unfiltered(source: Source) -> Source:
    return source.whole if isinstance(source, FilteredSource) else source


def kept_rows(source: Source) -> np.ndarray:
    """The places, counted from 0, of the rows that a filtered frame keeps."""
    source.keep_every_row()
    found = [batch.lines(np.arange(batch.frame.height)) - 1 for batch in source.batches([])]
    return np.concatenate([np.empty(0, int), *found])


class FilteredSource(Source):
    """A row for which a gap hides the answer is removed, as in SQL."""

    def __init__(self, whole: Source, condition: Formula) -> None:
        self.whole, self._condition = whole, condition
        self.name, self.paths, self.description = whole.name, whole.paths, whole.description
        self.is_in_memory, self.reaches_workers = whole.is_in_memory, whole.reaches_workers
        self._may_be_empty = False
        self._names = list(dict.fromkeys(condition.names))
        self.look_for([])

    def __copy__(self) -> FilteredSource:
        return self._over(copy(self.whole))

    def _over(self, whole: Source) -> FilteredSource:
        other = object.__new__(FilteredSource)
        vars(other).update(vars(self), whole=whole)
        return other

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        self.expect(self.formats if original else columns)
        columns, views = self._checked(columns), self._views()
        test = Resolver(self._condition, _Viewed(self.formats, views)).condition(
            self._condition.right
        )
        for leaf in [node for node in test.walk() if node.kind == "equals"]:
            test = substituted(test, leaf, self._by_label(leaf))
        tested = list(dict.fromkeys(columns_of(test)))
        texts = {(n.value, n.children[0].value) for n in test.walk() if n.kind == "equals"}
        log = ReadLog(sought=texts)
        for batch in self.whole.batches([*columns, *tested], original=original):
            height = batch.frame.height
            seen = frame_of([self._seen(batch, name, views.get(name)) for name in tested], height)
            answers = np.broadcast_to(Encoder(seen).evaluate(test), height)
            log.found |= {(n, text) for n, text in texts - log.found if (seen[n] == text).any()}
            is_kept = answers == 1
            kept, mask = np.flatnonzero(is_kept), pl.Series(is_kept)
            log.kept += len(kept)
            log.removed += height - len(kept)
            log.undecidable += int(np.count_nonzero(np.isnan(answers)))
            if len(kept):
                frame = frame_of([batch.frame[name] for name in columns], height)
                yield Batch(
                    frame.filter(mask) if columns else frame_of([], len(kept)),
                    partial(_lines_of_some, batch.lines, kept),
                    batch.file,
                    None if batch.original is None else batch.original.filter(mask),
                )
        others = self.whole.log or ReadLog()
        self._end(
            replace(others, kept=0, removed=0, undecidable=0, sought=set(), found=set()) + log
        )

    def _views(self) -> dict[str, ColumnFormat]:
        """The columns that the condition takes in another way than the model does.

        `year` is text under C(year), yet `year >= 2020` compares numbers. A column with value
        labels may be compared with a code or with a label.
        """
        nodes = self._condition.right.walk()
        with_text = (n.children for n in nodes if any(c.kind == "text" for c in n.children))
        quoted = {
            folded(child.value) for pair in with_text for child in pair if child.kind == "name"
        }
        named, views = set(map(folded, self._names)), {}
        for name in (name for name in self.formats if folded(name) in named):
            form, has_labels = self.formats[name], bool(self.codes(name))
            if folded(name) in quoted and form.kind == "number" and has_labels:
                views[name] = ColumnFormat("text")
            elif folded(name) not in quoted and form.kind == "text" and (form.codes or has_labels):
                views[name] = ColumnFormat("number", ".")
        return views

    def _by_label(self, equals: Node) -> Node:
        """A comparison with a code in quotes, as one with that code's label."""
        codes, text = self.codes(equals.value), equals.children[0].value
        label = next((label for label in codes if codes[label] == text and text not in codes), text)
        return Node("equals", equals.value, (Node("text", label),))

    def _seen(self, batch: Batch, name: str, view: ColumnFormat | None) -> pl.Series:
        column, codes = batch.frame[name], self.codes(name)
        if view is None:
            return column
        if view.kind == "text":
            return as_text(column).replace({code: label for label, code in codes.items()})
        return Converter().convert(name, column.cast(pl.String).replace(codes), view, batch.place)

    def conclude(self, log: ReadLog) -> None:
        self.whole.conclude(log)
        self._end(log)

    def _end(self, log: ReadLog) -> None:
        self.log = log
        if log.removed and not (log.kept or self._may_be_empty):
            problem = Message(
                "None of the {n:,} rows meets --where {where!r}.",
                n=log.removed,
                where=self._condition.text,
            )
            raise RectaError(Sentences([problem, *islice(self._near_levels(log), 1)]))

    def _near_levels(self, log: ReadLog) -> Iterator[Message]:
        """What a value that its column never has may have been meant for."""
        for name, text in sorted(log.sought - log.found):
            levels: set[str] = set()
            for batch in self.whole.batches([name]):
                seen = self._seen(batch, name, self._views().get(name))
                levels.update(unnamed(seen).drop_nulls().unique().head(_MOST_LEVELS_TRIED))
                if len(levels) >= _MOST_LEVELS_TRIED:
                    break
            if close := nearest(text, levels):
                yield Message("Did you mean {nearest!r}?", nearest=close)

    @property
    def removed_rows(self) -> int:
        return self.log.removed if self.log else 0

    def notes(self) -> list[Message]:
        log = self.log or ReadLog()
        removed = Plural(
            "Kept the rows where {where!r}, which removed {n:,} row.",
            "Kept the rows where {where!r}, which removed {n:,} rows.",
            log.removed,
            where=self._condition.text,
        )
        lacking = Plural(
            "{n:,} of those lacks a value that the condition needs.",
            "{n:,} of those lack a value that the condition needs.",
            log.undecidable,
        )
        absent = [
            Message("No row has {text!r} in {column!r}.", text=text, column=name)
            for name, text in sorted(log.sought - log.found)
        ]
        return [*self.whole.notes(), removed, *([lacking] if log.undecidable else []), *absent]

    def estimated_rows(self) -> int | None:
        return self.log.kept if self.log else None

    def fingerprint(self) -> list[str]:
        return [qualified(one, "where", self._condition.text) for one in self.whole.fingerprint()]

    def parts(self, on_workers: Mapper = map) -> Sequence[Source]:
        wholes = self.whole.parts(on_workers)
        parts: list[Any] = [self._over(whole) for whole in wholes]
        for part in parts:
            part._may_be_empty, part.log = True, None
        if parts and hasattr(wholes[0], "delayed"):  # the partitions of a Dask DataFrame
            from dask import delayed

            starts = accumulate(on_workers(_height, wholes), initial=1)
            for part, start in zip(parts, starts, strict=False):
                opener = partial(_filtered_partition, self._condition.text, start)
                part.request, part.delayed = part.whole.request, delayed(opener)(part.whole.delayed)
        return parts

    def allow_no_rows(self) -> None:
        self._may_be_empty = True

    def keep_every_row(self) -> None:
        self.allow_no_rows()
        self.whole.keep_every_row()

    def look_for(self, columns: Sequence[str]) -> None:
        self.whole.look_for([*columns, *self._names])
        self.labels = self.whole.labels

    # The rest is the whole table's.

    @property
    def formats(self) -> Mapping[str, ColumnFormat]:
        return self.whole.formats

    def expect(self, columns: Iterable[str]) -> None:
        self.whole.expect(columns)

    def prefer_numbers(self, columns: Sequence[str]) -> None:
        self.whole.prefer_numbers(columns)

    def prefer_text(self, columns: Sequence[str]) -> None:
        self.whole.prefer_text(columns)

    def codes(self, column: str) -> Mapping[str, str]:
        return self.whole.codes(column)

    def spellings(self) -> Mapping[str, Spelling]:
        return self.whole.spellings()

    def carry_as(self, spellings: Mapping[str, Spelling]) -> None:
        self.whole.carry_as(spellings)

    def unreadable(self) -> Mapping[str, RectaError]:
        return self.whole.unreadable()


class _Viewed(Mapping[str, ColumnFormat]):
    """Some formats in the place of others, without asking for any that is not needed."""

    def __init__(self, formats: Mapping[str, ColumnFormat], views: dict[str, ColumnFormat]) -> None:
        self._formats, self._views = formats, views

    def __getitem__(self, name: str) -> ColumnFormat:
        return self._views.get(name) or self._formats[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._formats)

    def __len__(self) -> int:
        return len(self._formats)


def _lines_of_some(lines: Any, some: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return lines(some[indices])


def _height(source: Source) -> int:
    return sum(batch.frame.height for batch in source.batches([]))


def _filtered_partition(where: str, first_row: int, partition: Any) -> Unopened:
    def opened(request: Request) -> Source:
        whole: Any = open_source(partition, request.options, request.known)
        whole.first_row = first_row
        source = FilteredSource(whole, Formula(where, is_condition=True))
        source.allow_no_rows()
        return source

    return Unopened(opened)
