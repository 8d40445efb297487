"""Tables whose columns already have types: frames in memory, and the base of Parquet and Dask."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from operator import is_
from typing import ClassVar, Self

import polars as pl

from recta.data.disk import first_line
from recta.data.infer.cells import CLEAN, clean, cleaned, plain
from recta.data.infer.codes import padded_forms
from recta.data.infer.conversion import Converter
from recta.data.periods import is_period, period_starts
from recta.data.read_log import ReadLog
from recta.data.source import (
    Batch,
    ColumnFormat,
    Kind,
    Request,
    Source,
    batch_rows,
    check_width,
    counted_from,
    frame_of,
    unnamed,
)
from recta.data.sources.stored_text import StoredText
from recta.data.time_zones import held_as, instants_in, labelled, zone_of
from recta.errors import RectaError, folded
from recta.messages import Message

_MICROSECONDS_A_DAY = 86_400e6
_JUDGED_CELLS, _JUDGED_ROWS = 10_000, 1_000
#: Up to so many levels are looked over in Python, for less than it costs to start a polars query.
_FEW_LEVELS = 300
#: What pandas calls an index that has no name, in Parquet and after reading its own CSV; and R's.
INDEX_NAMES = ("__index_level_0__", "Unnamed: 0", "rownames")


class TypedSource(Source):
    """Brings the dtypes of stored columns down to the few that a Batch allows."""

    #: Whether the store gives each column a type, so that text is text on purpose.
    declares_types: ClassVar[bool] = True

    def __init__(self, schema: Mapping[str, pl.DataType], request: Request) -> None:
        check_width(len(schema))
        self.schema = dict(schema)
        self.request = request
        self.labels = tuple(name for name in INDEX_NAMES if name in schema)
        self.first_row = 1
        self._text = StoredText(request)

    @abstractmethod
    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The named columns, of which there is at least one, as they are stored."""

    def _carried(self, stored: pl.Series, start: int) -> pl.Series:
        """A column of `frames` from row `start`, counted from 0, as its owner had it."""
        zone = zone_of(stored.dtype)
        return stored if zone == held_as(zone) else labelled(stored, zone)

    @cached_property
    def formats(self) -> dict[str, ColumnFormat]:
        known = self.request.known
        formats = {name: known.get(name) or self._stored_format(name) for name in self.schema}
        spelled = [
            name
            for name, dtype in self.schema.items()
            if _kind(dtype) == "text"
            and (known[name].kind != "text" if name in known else self._may_be_spelled(name))
        ]
        if spelled:
            samples = self._samples(spelled)
            self._text = StoredText.of(
                samples, self.request, self.estimated_rows(), on_purpose=self.declares_types
            )
        return formats | self._text.formats()

    def _stored_format(self, name: str) -> ColumnFormat:
        return _format(self.schema[name])

    def _may_be_spelled(self, name: str) -> bool:
        return self.schema[name] == pl.String

    def _samples(self, columns: Sequence[str]) -> list[pl.Series]:
        return self._head(columns, _JUDGED_CELLS // len(columns) + 20).get_columns()

    def look_for(self, columns: Sequence[str]) -> None:
        if self.formats and self._text.census:
            asked = set(map(folded, columns))
            named = {n for n in self._text.census if folded(n) in asked}
            self._text = replace(self._text, named=self._text.named | named)
            self._settle(named)

    def prefer_numbers(self, columns: Sequence[str]) -> None:
        if self.formats and (coded := self._text.coded & {*columns}):
            self._text = replace(self._text, coded=self._text.coded - coded)
            self._rejudge(coded)

    def _settle(self, columns: Collection[str]) -> None:
        if unsettled := (self._text.census.keys() & columns) - self._text.settled:
            self._text = self._text.settling(unsettled, self.frames)
            self._rejudge(unsettled)

    def _rejudge(self, columns: Collection[str]) -> None:
        self.formats |= {n: form for n, form in self._text.formats().items() if n in columns}

    def _head(self, columns: Sequence[str], rows: int) -> pl.DataFrame:
        return next(self.frames(columns), pl.DataFrame()).head(rows)

    def worded(self, columns: Sequence[str]) -> list[str]:
        return [name for name in columns if _kind(self.schema[name]) == "text"]

    def _read_as_text(self, columns: Sequence[str]) -> None:
        self.formats |= {n: ColumnFormat("text") for n in columns if self.formats[n].kind != "text"}
        self._text = replace(self._text, settled=self._text.settled | {*columns})

    def __copy__(self) -> Self:
        """A copy may give the columns other roles."""
        twin, formats = object.__new__(type(self)), self.formats
        vars(twin).update(vars(self), formats=dict(formats))
        return twin

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        columns = self._checked(columns)
        for name in columns:
            if name in self._unsupported:
                raise self._unsupported[name]
        converter = self._converter()
        row = self.first_row
        for stored in self.frames(list(self.schema) if original else columns or [*self.schema][:1]):
            if not stored.height:
                continue
            batch = Batch(stored, counted_from(row))
            own = {column.name: column for column in stored.get_columns()}
            typed = [self._typed(own[name], converter, batch) for name in columns]
            carried = None
            if original:
                start = row - self.first_row
                carried = _with_columns(
                    stored, own, [self._carried(c, start) for c in own.values()]
                )
            yield Batch(_with_columns(stored, own, typed), batch.lines, None, carried)
            row += stored.height
        self.conclude(replace(converter.log, columns={*columns}))

    def _converter(self) -> Converter:
        options, own = self.request.options, self._text.census.keys() - self.request.known.keys()
        return Converter(options.na, options.bad_cells, need_units=own)

    def unreadable(self) -> Mapping[str, RectaError]:
        self._settle(self.formats)
        return self._unsupported | self._misspelled()

    def undecided(self) -> set[str]:
        # pandas stores a column that is empty so far as floats, whatever it will hold.
        floats = [name for name, dtype in self.schema.items() if dtype.is_float()]
        head = self._head(floats, _JUDGED_ROWS) if floats else ()
        empty = {column.name for column in head if unnamed(column).fill_nan(None).is_null().all()}
        return empty | {name for name, dtype in self.schema.items() if dtype == pl.Null}

    def notes(self) -> list[Message]:
        log = self.log or ReadLog()
        return [*self.provenance, *self._text.notes(self.formats, log.columns), *log.notes()]

    def _misspelled(self) -> dict[str, RectaError]:
        errors = {}
        for cells in self._head(self._spelled, _JUDGED_ROWS) if self._spelled else ():
            try:
                batch = Batch(cells.to_frame(), counted_from(self.first_row))
                self._typed(cells, self._converter(), batch)
            except RectaError as error:
                errors[cells.name] = error
        return errors

    @property
    def _spelled(self) -> list[str]:
        """The columns of numbers, dates or booleans that are stored as text."""
        texts = (name for name, dtype in self.schema.items() if _kind(dtype) == "text")
        return [name for name in texts if self.formats[name].kind != "text"]

    @cached_property
    def _unsupported(self) -> dict[str, RectaError]:
        return {
            name: RectaError(
                "Column {column!r} holds values of type {dtype}, and recta reads numbers, text, "
                "booleans and dates. Convert it or leave it out.",
                column=name,
                dtype=str(dtype),
            )
            for name, dtype in self.schema.items()
            if _kind(dtype) is None
        }

    def _typed(self, stored: pl.Series, converter: Converter, batch: Batch) -> pl.Series:
        name, form = stored.name, self.formats[stored.name]
        column = _simplified(stored)
        kind = _kind(column.dtype)
        if kind == form.kind == "date" and form.time_zone and not zone_of(stored.dtype):
            return instants_in(form.time_zone, unnamed(column)).alias(name)
        if kind == form.kind == "text":
            column = _tidy_text(column, self.request.options.na)
            padded = padded_forms(form.levels) if form.codes else {}
            return column.replace(padded) if padded else column
        if kind == form.kind == "number" and self.request.options.na:
            return converter.without_codes(name, column).alias(name)
        if kind == form.kind:
            return column
        if kind == "boolean" and form.kind == "number":
            return column.cast(pl.Int8)
        return converter.convert(name, as_text(column), form, batch.place)


class FrameSource(TypedSource):
    """A polars DataFrame."""

    is_in_memory = True

    def __init__(self, frame: pl.DataFrame, request: Request) -> None:
        super().__init__(dict(zip(frame.columns, frame.dtypes, strict=True)), request)
        self._frame = frame

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        chosen, rows = self._frame, batch_rows(len(columns))
        if list(columns) != list(self.schema):
            chosen = pl.DataFrame([chosen.get_column(name) for name in columns])
        return iter([chosen]) if 0 < chosen.height <= rows else chosen.iter_slices(rows)

    def estimated_rows(self) -> int:
        return self._frame.height


class LazySource(TypedSource):
    """A polars LazyFrame, whose query runs again for each read."""

    def __init__(self, query: pl.LazyFrame, request: Request) -> None:
        try:
            super().__init__(query.collect_schema(), request)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise _failed_query(error) from error
        self._query = query

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        try:
            yield from in_batches(chosen(self._query, columns).collect_batches())
        except (pl.exceptions.PolarsError, OSError) as error:
            raise _failed_query(error) from error


def _with_columns(
    frame: pl.DataFrame, own: Mapping[str, pl.Series], columns: Sequence[pl.Series]
) -> pl.DataFrame:
    """A frame of `columns`, which is `frame` itself if they are its `own`."""
    is_same = len(columns) == len(own) and all(map(is_, columns, own.values()))
    return frame if is_same else frame_of(columns, frame.height)


def chosen(query: pl.LazyFrame, columns: Sequence[str]) -> pl.LazyFrame:
    # By position, because polars takes a name such as `*` or `^a$` for a pattern.
    positions = {name: i for i, name in enumerate(query.collect_schema())}
    return query.select(pl.nth([positions[name] for name in columns]))


def in_batches(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Batches that each lie in one piece of memory, so that NumPy needs no copy of them."""
    for frame in frames:
        start = 0
        for length in frame.to_series().chunk_lengths():
            pieces = max(math.ceil(length / batch_rows(frame.width)), 1)
            yield from frame.slice(start, length).iter_slices(math.ceil(length / pieces) or 1)
            start += length


def _failed_query(error: Exception) -> RectaError:
    return RectaError("The LazyFrame's query failed: {cause}", cause=first_line(error))


def category_format(levels: Iterable[str]) -> ColumnFormat:
    """The format of a category whose owner gave its levels this order."""
    names = list(dict.fromkeys(map(clean, levels)))
    return ColumnFormat("text", levels=None if names == sorted(names) else tuple(names))


def _format(dtype: pl.DataType) -> ColumnFormat:
    if isinstance(dtype, pl.Enum):
        return category_format(dtype.categories.to_list())
    return _plain_format(_kind(dtype) or "text", zone_of(dtype))


@lru_cache
def _plain_format(kind: Kind, time_zone: str | None) -> ColumnFormat:
    return ColumnFormat(kind, time_zone=time_zone)


def _kind(dtype: pl.DataType) -> Kind | None:
    return _kind_of_class(dtype.base_type()) or ("date" if is_period(dtype) else None)


@lru_cache
def _kind_of_class(dtype: type[pl.DataType]) -> Kind | None:
    if dtype.is_numeric() or dtype in (pl.Duration, pl.Null):
        return "number"
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Time):
        return "text"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "boolean" if dtype == pl.Boolean else None


def _simplified(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, (pl.Float64, pl.Int64, pl.String)):
        return column
    if zone_of(dtype):
        return labelled(column, None)
    if is_period(dtype):
        return period_starts(unnamed(column)).alias(column.name)
    if dtype == pl.Duration:
        return (unnamed(column).dt.total_microseconds() / _MICROSECONDS_A_DAY).alias(column.name)
    if _kind(dtype) == "text":
        return column.cast(pl.String)
    ordinary = dtype in (pl.Float64, pl.Float32) or (dtype.is_integer() and "128" not in str(dtype))
    return column.cast(pl.Float64) if _kind(dtype) == "number" and not ordinary else column


def _tidy_text(column: pl.Series, na: Sequence[str]) -> pl.Series:
    """Text as a file would give it. A frame has real nulls, so only `na` names more of them."""
    cells = unnamed(column)
    has_many = len(cells) > _FEW_LEVELS and cells[: 4 * _FEW_LEVELS].n_unique() > _FEW_LEVELS
    if has_many and not na and cells.str.contains(CLEAN).all():  # quicker than finding them
        return column
    distinct = cells if len(cells) <= _FEW_LEVELS else cells.unique()
    if len(distinct) <= _FEW_LEVELS:
        texts = set(distinct.to_list()) - {None}
        if all(text and text == clean(text) and text not in na for text in texts):
            return column
    levels = distinct.unique().to_frame("cell")
    level = plain(cleaned(pl.col("cell")))
    changes = levels.with_columns(level=pl.when(~level.is_in(na)).then(level))
    changes = changes.filter(pl.col("level").ne_missing(pl.col("cell")))
    if changes.is_empty():
        return column
    return cells.replace(changes["cell"], changes["level"]).alias(column.name)


def as_text(column: pl.Series) -> pl.Series:
    """Values as a file would spell them, so that a level 3 that arrives as 3.0 is still `3`."""
    if column.dtype.is_float():
        text = unnamed(column).fill_nan(None).cast(pl.String)
        return text.str.strip_suffix(".0").alias(column.name)
    return column.cast(pl.String)
