"""Text cells to typed columns, or an error that names the cell."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from recta.data.infer import codes, dates, numbers, units
from recta.data.infer.cells import (
    LITERAL,
    SUMMARY_LABEL,
    TEXT_MARKER,
    cleaned,
    is_marker,
    plain,
    to_boolean,
)
from recta.data.read_log import ReadLog
from recta.data.source import ColumnFormat
from recta.errors import RectaError
from recta.messages import Message

#: From indices into a column to where those rows are.
Place = Callable[[np.ndarray], Message]

_LONGEST_QUOTED = 60
_MOST_SOUND_LEVELS = 20_000
_GLANCE = 2_000
_CELL = pl.col("cell")
#: A label such as F-1024 is no marker and has no other spelling.
_SERIAL = "^[A-Za-z][-_A-Za-z0-9]*[0-9]$"


class AmbiguousError(RectaError):
    """A cell has two readings, and nothing read so far chooses between them."""


@dataclass
class Converter:
    """Converts the columns of one read, and counts the markers that it takes as missing."""

    na: tuple[str, ...] = ()
    #: What `--bad-cells` was given.
    bad_cells: str | None = None
    log: ReadLog = field(default_factory=ReadLog)
    #: Whether a word such as Total may stand in a column of values, as its row is kept.
    keeps_totals: bool = False
    #: Columns in which a number must carry the unit. New rows for a model may leave it out.
    need_units: Collection[str] = ()
    #: The table's columns. One's name among another's values is a header, and no mere stray.
    names: Collection[str] = ()
    currencies: dict[str, str] = field(default_factory=dict)
    #: For each column of text, the cells that have been found to need no change.
    _sound_levels: dict[tuple[str, ColumnFormat], pl.Series] = field(default_factory=dict)

    def convert(self, name: str, cells: pl.Series, form: ColumnFormat, place: Place) -> pl.Series:
        cells = cells.alias("cell")
        if form.kind == "text":
            return self._text(name, cells, form).alias(name)
        values = self._quickly(cells, form)
        if values.null_count() > cells.null_count():
            rows = (values.is_null() & cells.is_not_null()).arg_true()
            rest = self._carefully(name, cells.gather(rows), form, lambda i: place(_at(rows, i)))
            if rest.dtype == pl.Float64:
                values = values.cast(pl.Float64)
            values = values.scatter(rows, rest.cast(values.dtype))
        if form.kind == "number" and self.na:
            values = self.without_codes(name, values)
        if form.percent:
            bare = (values.abs() > 1) & ~_applied(cells, numbers.is_percent(cleaned(_CELL)))
            _refuse_units(name, cells, bare, "%", place)
        if form.unit:
            tidy = cleaned(_CELL)
            lacks = (values != 0) & _applied(cells, units.unit_of(tidy).is_null())
            if name in self.need_units or (lacks.sum() or 0) < (values != 0).sum():
                _refuse_units(name, cells, lacks, form.unit, place)
        return values.alias(name)

    def notes(self) -> list[Message]:
        return self.log.notes()

    def _quickly(self, cells: pl.Series, form: ColumnFormat) -> pl.Series:
        """The cells that need no cleaning; null elsewhere."""
        if form.kind == "boolean":
            return _applied(cells, to_boolean(_CELL))
        if form.kind == "date":
            times = dates.quick_dates(cells, form.date_format, form.time_zone)
            return _applied(times, pl.when(~cells.is_in(self.na)).then(_CELL)) if self.na else times
        text = numbers.quickly_castable(cells.str.strip_chars(), form.decimal)
        if (is_own := cells.str.starts_with(LITERAL)).any():  # a sheet's, whatever the decimal mark
            text = _applied(cells, pl.when(is_own).then(plain(_CELL)).otherwise(text))
        return _narrowest(text)

    def _carefully(
        self, name: str, cells: pl.Series, form: ColumnFormat, place: Place
    ) -> pl.Series:
        distinct = cells.unique()
        tidy = _applied(distinct, cleaned(_CELL))
        marker = is_marker(_CELL, self.na) | (self.keeps_totals & _CELL.str.contains(SUMMARY_LABEL))
        markers = _applied(tidy, marker).fill_null(False)
        tidy = _applied(tidy, pl.when(~markers).then(_CELL))
        if tidy.null_count() == len(tidy):  # as is usual, and then no pattern need be compiled
            self._count(name, cells.filter(cells.is_in(distinct.filter(markers).implode())))
            return pl.Series("cell", dtype=pl.Null).extend_constant(None, len(cells))
        values = parse(tidy, form)
        failed = values.is_null() & tidy.is_not_null()

        def among(some: pl.Series) -> pl.Series:
            return cells.is_in(distinct.filter(some).implode())

        if self.bad_cells == "missing" and failed.any():
            headers = failed & tidy.is_in([other for other in self.names if other != name])
            if headers.any():
                raise RectaError(
                    "Column {column!r} has the name of another column in {place}, so a table with "
                    "its columns in another order starts there. Save it as a file of its own.",
                    column=name,
                    place=place(among(headers).arg_true()[:1].to_numpy()),
                )
            strays = failed & ~_has_another_reading(tidy, form)
            self.log.count("strays", name, _shown(cells.filter(among(strays))))
            failed &= ~strays
            tidy = _applied(tidy, pl.when(~strays).then(_CELL))
        if failed.any():
            row = among(failed).arg_true()[:1]
            cell = _applied(cells.gather(row), cleaned(_CELL)).item()
            raise _refusal(name, cell, form, place(row.to_numpy()))
        if form.kind == "number":
            self._check_units(name, cells, tidy, form, place)
            if (marked := _applied(tidy, numbers.unmarked(_CELL) != _CELL)).any():
                self.log.count("marked", name, _shown(cells.filter(among(marked))))
        self._count(name, cells.filter(among(markers)))
        return cells.replace_strict(distinct, values, return_dtype=values.dtype).cast(values.dtype)

    def _check_units(
        self, name: str, cells: pl.Series, distinct: pl.Series, form: ColumnFormat, place: Place
    ) -> None:
        """Refuse a percentage among plain numbers, and a second currency."""
        tidy = cleaned(_CELL)
        if form.percent is False and _applied(distinct, numbers.is_percent(_CELL)).any():
            percents = numbers.is_percent(tidy) & tidy.str.contains("[1-9]")
            _refuse_units(name, cells, _applied(cells, percents), "", place)
        named = set(_applied(distinct, numbers.currency(_CELL)).drop_nulls().unique())
        if named - {self.currencies.get(name)}:
            each = _applied(cells, numbers.currency(tidy))
            first = self.currencies.setdefault(name, form.currency or each.drop_nulls()[0])
            _refuse_units(name, cells, each != first, first, place, currency=True)

    def _text(self, name: str, cells: pl.Series, form: ColumnFormat) -> pl.Series:
        is_plain = form.codes and not (self.na or form.levels)
        if is_plain and cells.cast(pl.UInt64, strict=False).null_count() == cells.null_count():
            return cells  # digits need no cleaning, and there may be millions of such codes
        is_serial = not self.na and cells.head(3).str.contains(_SERIAL).all()
        if is_serial and _seldom_repeat(cells) and cells.str.contains(_SERIAL).all():
            return cells
        levels = cells.unique().drop_nulls().to_frame()
        if is_serial and levels["cell"].str.contains(_SERIAL).all():
            return cells
        sound = self._sound_levels.get((name, form), cells.clear())
        if len(sound) and (levels := levels.filter(~_CELL.is_in(sound.implode()))).is_empty():
            return cells
        level, markers = pl.col("level"), ["NA"] if form.na_is_missing else []
        marker = (
            level.str.contains(TEXT_MARKER) | level.is_in(markers) | plain(level).is_in(self.na)
        )
        spelling = plain(level)
        if not form.codes and levels["cell"].str.contains(r"^\W{0,3}[0-9][0-9.,]*\W{0,2}$").any():
            self.log.numbers_in_text.add(name)
        if form.codes:
            marker, spelling = is_marker(level, self.na), codes.spelling(spelling, form.levels)
        changes = (
            levels.with_columns(level=cleaned(_CELL))
            .with_columns(marker=marker, level=pl.when(~marker).then(spelling))
            .filter(level.ne_missing(_CELL))
        )
        if len(sound) + len(levels) <= _MOST_SOUND_LEVELS:
            unchanged = levels.filter(~_CELL.is_in(changes["cell"].implode())).to_series()
            # Through Python, so that the chunk's text is not kept alive with them.
            more = pl.Series(unchanged.to_list(), dtype=pl.String)
            self._sound_levels[name, form] = pl.concat([sound, more], rechunk=True)
        if changes.is_empty():
            return cells
        self._count(name, cells.filter(cells.is_in(changes.filter("marker")["cell"].implode())))
        return cells.replace(changes["cell"], changes["level"])

    def without_codes(self, name: str, values: pl.Series) -> pl.Series:
        """Null the numbers that `--na` names, however they are spelled: -999 and -999.0."""
        codes = pl.Series(self.na).str.replace(",", ".").cast(pl.Float64, strict=False)
        coded = values.cast(pl.Float64).is_in(codes.drop_nulls().implode()).fill_null(False)
        self._count(name, values.filter(coded).cast(pl.String))
        return _applied(values, pl.when(~coded).then(_CELL))

    def _count(self, name: str, markers: pl.Series) -> None:
        if len(markers):
            self.log.count("markers", name, _shown(markers))


def _shown(cells: pl.Series) -> pl.Series:
    return _applied(cells, plain(cleaned(_CELL)).str.head(_LONGEST_QUOTED))


def _has_another_reading(cells: pl.Series, form: ColumnFormat) -> pl.Series:
    """Which cells are sound values in another spelling or unit, and so are never mere strays."""
    if form.kind == "date":
        day_first, month_first = dates.readings(_applied(cells, plain(_CELL)))
        return day_first.is_not_null() | month_first.is_not_null()
    found = _applied(cells, units.unit_of(_CELL))
    known = [unit for unit in found.drop_nulls().unique() if units.is_well_known(unit)]
    figures = pl.when(found.is_in(known)).then(units.without_unit(_CELL)).otherwise(_CELL)
    readings = numbers.readings(_applied(cells, figures))
    return readings.select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def _without_unit(cells: pl.Series, unit: str | None) -> pl.Series:
    if unit is None:
        return cells
    found = _applied(cells, units.unit_of(_CELL))
    same = [one for one in found.drop_nulls().unique() if units.same_unit(one, unit)]
    return _applied(
        cells, pl.when(found.is_in(same)).then(units.without_unit(_CELL)).otherwise(_CELL)
    )


def parse(cells: pl.Series, form: ColumnFormat) -> pl.Series:
    """Cleaned cells as numbers, dates or booleans; null where they do not fit."""
    if form.kind == "number":
        return _narrowest(numbers.castable(_without_unit(cells, form.unit), form.decimal))
    cells = _applied(cells, plain(_CELL))
    if form.kind == "boolean":
        bits = _CELL.replace({"1": "true", "0": "false"})
        return _applied(cells, to_boolean(bits))
    return dates.to_dates(cells, form.date_format, form.last_year, form.time_zone)


def _narrowest(castable: pl.Series) -> pl.Series:
    """Integers if all the numbers are, since a float would round those beyond 2^53."""
    floats = castable.cast(pl.Float64, strict=False).fill_nan(None)
    if castable.head(64).str.contains(".", literal=True).any():
        return floats
    integers = castable.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == floats.null_count() else floats


def _applied(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    return cells.to_frame("cell").select(cell=expression).to_series()


def _at(rows: pl.Series, indices: np.ndarray) -> np.ndarray:
    return rows.to_numpy()[indices].astype(np.int64)


def _refuse_units(
    column: str, cells: pl.Series, odd: pl.Series, unit: str, place: Place, currency: bool = False
) -> None:
    if not odd.any():
        return
    row = odd.arg_true()[:1]
    value = _applied(cells.gather(row), plain(cleaned(_CELL))).item()
    fields = {"column": column, "value": value, "place": place(row.to_numpy())}
    if unit in ("%", ""):
        raise RectaError(
            "Column {column!r} has {value!r} in {place}, so it mixes percentages with plain "
            "numbers, and 5% is 0.05. Write % in all of its cells, or in none.",
            **fields,
        )
    if not currency:
        raise _mixed_units(unit, fields)
    raise RectaError(
        "Column {column!r} is in {currency}, but {place} has {value!r}. Use one currency.",
        currency=unit,
        **fields,
    )


def _mixed_units(unit: str | None, fields: dict[str, Any]) -> RectaError:
    return RectaError(
        "Column {column!r} is in {unit}, but {place} has {value!r}. Write all of its cells in one "
        "unit or, if the column is a category, put it inside C() in a formula.",
        unit=unit or Message("plain numbers"),
        **fields,
    )


def _refusal(column: str, cell: str, form: ColumnFormat, place: Message) -> RectaError:
    one = pl.Series([cell])
    shown = _applied(one, plain(_CELL)).item()[:_LONGEST_QUOTED]
    fields = {"column": column, "value": shown, "place": place}
    if form.kind == "number":
        fits = [
            reading is not None
            for reading in numbers.readings(_without_unit(one, form.unit)).row(0)
        ]
        if all(fits):
            return AmbiguousError(
                "Column {column!r} has {value!r} in {place}, and nothing in the table says whether "
                "that mark separates decimals or thousands. Use `--decimal ,` if decimals follow a "
                "comma, or `--decimal .` if they follow a point.",
                **fields,
            )
        if any(fits):
            return RectaError(
                "Column {column!r} has {value!r} in {place}, but its decimal mark is {decimal!r}. "
                "Correct the cell, or choose the mark with --decimal.",
                decimal=form.decimal,
                **fields,
            )
        has_unit = _applied(one, units.unit_of(_CELL)).item() is not None
        if (form.unit and has_unit) or _has_another_reading(one, form).item():
            return _mixed_units(form.unit, fields)
        return RectaError(
            "Column {column!r} holds numbers, but {place} has {value!r}. Correct the cell or, if "
            "it means that the value is missing, name it with --na; `--bad-cells missing` takes "
            "every such cell as missing. If the column is a category, put it inside C() in a "
            "formula.",
            **fields,
        )
    if form.kind == "boolean":
        return RectaError(
            "Column {column!r} holds true or false, but {place} has {value!r}. Correct the cell "
            "or, if it means that the value is missing, name it with --na.",
            **fields,
        )
    if not any(reading.null_count() for reading in dates.readings(one)) and not form.date_format:
        return AmbiguousError(
            "Column {column!r} has {value!r} in {place}, and nothing in the table says whether the "
            "day or the month comes first. Use `--date-format dmy` or `--date-format mdy`.",
            **fields,
        )
    return RectaError(
        "Column {column!r} holds dates, but {place} has {value!r}, which is not a date written "
        "like the others. Correct the cell, give its pattern with --date-format or, if it means "
        "that the value is missing, name it with --na.",
        **fields,
    )


def _seldom_repeat(cells: pl.Series) -> bool:
    """Then matching every cell is quicker than finding the distinct ones."""
    head = cells.head(_GLANCE)
    return head.n_unique() > 0.9 * len(head)
