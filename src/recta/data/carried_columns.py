"""Columns that are only copied to an output, and so must lose nothing on the way.

A column of text cells is carried as numbers, dates or booleans if that keeps all that its text
says in every row of the table, and otherwise as that text.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from recta.data.defusing import FORMULA
from recta.data.infer import dates
from recta.data.infer.cells import LITERAL, PADDING, any_starts_with, plain
from recta.data.infer.conversion import Converter
from recta.data.source import ColumnFormat, place
from recta.errors import RectaError
from recta.structs import struct

#: Numbers that survive: not 007, +34 or 12E3, nor more digits than a float keeps.
_NUMBER = (
    r"^(?:\u2063.*|-?(?:(?:0|[1-9][0-9]{0,14})(?:[.,][0-9]{0,20})?|[.,][0-9]{1,20}"
    r"|[0-9](?:[.,][0-9]+)?[eE][-+][0-9]+))$"
)
#: Those of them that surely convert, by their decimal mark.
_BARE = {
    mark: rf"^-?(?:(?:0|[1-9][0-9]{{0,14}})(?:[{mark}][0-9]{{1,20}})?"
    rf"|[0-9](?:[{mark}][0-9]+)?[eE][-+][0-9]+)$"
    for mark in ".,"
}
#: How a text file of ours would spell the value.
_AS_OUTPUT = {"number": re.compile(_BARE["."]), "date": re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}$")}
_MOST_DIGITS = 17
_MOST_STACKED_ROWS = 5_000
_TOO_MANY_DIGITS = rf"^[-0.,]*[1-9](?:[.,]?[0-9]){{{_MOST_DIGITS}}}"
_MAY_CHANGE = f"^(?:[{PADDING}{LITERAL}]|$)"


@struct
class Spelling:
    """What some rows of a column show. Those of a table's parts add up."""

    #: Whether each cell is a value of the column's kind, and whether whole: no fraction or time.
    lossless: bool = True
    whole: bool = True
    #: Whether some decimals end in a needless zero, and the fewest and most that there are.
    padded: bool = False
    decimals: frozenset[int] = frozenset()

    def __add__(self, other: Spelling) -> Spelling:
        return Spelling(
            self.lossless and other.lossless,
            self.whole and other.whole,
            self.padded or other.padded,
            self.decimals | other.decimals,
        )

    @property
    def keeps_values(self) -> bool:
        # 1.1 and 1.10 may be two codes.
        return self.lossless and not (self.padded and len(self.decimals) > 1)


def is_spelled_as_output(cells: pl.Series, form: ColumnFormat) -> bool:
    """Whether a column starts so that a text file may have its cells as they were typed.

    That loses nothing whatever the later rows hold, so they need not be read beforehand.
    """
    pattern, first = _AS_OUTPUT.get(form.kind), cells.drop_nulls().head(20).to_list()
    return bool(pattern and first and form.decimal != "," and all(map(pattern.match, first)))


def summed(parts: Iterable[Mapping[str, Spelling]]) -> dict[str, Spelling]:
    total: dict[str, Spelling] = {}
    for part in parts:
        total |= {name: total.get(name, Spelling()) + found for name, found in part.items()}
    return total


def spellings_of(
    columns: Mapping[str, pl.Series], formats: Mapping[str, ColumnFormat]
) -> dict[str, Spelling]:
    """Short columns of bare numbers are stacked, since a table may have thousands."""
    found, cell = {}, pl.col("cell")
    for mark, pattern in _BARE.items():
        alike = (n for n in columns if (formats[n].kind, formats[n].decimal) == ("number", mark))
        names = [name for name in alike if len(columns[name]) <= _MOST_STACKED_ROWS]
        if len(names) < 2:
            continue
        cells = pl.concat([columns[name] for name in names], rechunk=True)
        owners = np.repeat(np.arange(len(names)), len(cells) // len(names))
        by_column = pl.DataFrame({"at": owners, "cell": cells}).drop_nulls().group_by("at")
        is_bare, is_whole = cell.str.contains(pattern).all(), ~cell.str.contains("[.,eE]").any()
        seen = by_column.agg(bare=is_bare, whole=is_whole, **_fractions(mark)).filter("bare")
        for at, _, whole, *figures in seen.iter_rows():
            found[names[at]] = Spelling() if whole else _fractional(*figures)
    return {n: found.get(n) or spelling_of(cells, formats[n]) for n, cells in columns.items()}


def spelling_of(cells: pl.Series, form: ColumnFormat) -> Spelling:
    if form.kind == "number":
        return _spelling_of_numbers(cells.drop_nulls(), form)
    text = _trimmed(cells.unique()).drop_nulls()
    values = None if form.kind == "text" else _values(text, form)
    if values is None or values.has_nulls():
        return Spelling(lossless=False)
    if form.kind == "boolean":
        return Spelling()
    zoned = dates.offset(pl.first()).is_not_null() | ~pl.first().str.contains(r"[^0-9\u2063]")
    midnight = values.cast(pl.Date).cast(values.dtype).equals(values)
    return Spelling(not text.to_frame().select(zoned.any()).item(), midnight)


def _spelling_of_numbers(text: pl.Series, form: ColumnFormat) -> Spelling:
    if evenly := _even_spelling(text, form.decimal):
        return evenly
    if form.decimal and text.str.contains(_BARE[form.decimal]).all():
        is_whole = not text.str.contains("[.,eE]").any()
    else:
        if not text.str.contains(_NUMBER).all():
            text = _trimmed(text).drop_nulls()
            if not text.str.contains(_NUMBER).all():
                return Spelling(lossless=False)
        if (values := _values(text, form)) is None or values.has_nulls():
            return Spelling(lossless=False)
        is_whole = not values.dtype.is_float()
    if is_whole:
        return Spelling()
    return _fractional(*text.to_frame("cell").select(**_fractions(form.decimal or ".")).row(0))


def _fractions(mark: str) -> dict[str, pl.Expr]:
    """The arguments of `_fractional`, from cells of which none is null."""
    cell = pl.col("cell")
    length = cell.str.len_bytes()
    decimals = length - cell.str.find(mark, literal=True) - 1
    zeros = cell.filter(cell.str.ends_with("0") & (decimals > 1))
    return {
        "lossless": ~cell.filter(length > _MOST_DIGITS + 1).str.contains(_TOO_MANY_DIGITS).any(),
        "padded": ~zeros.str.contains("[eE]").all(),
        "fewest": decimals.min(),
        "most": decimals.max(),
    }


def _fractional(lossless: bool, padded: bool, *decimals: int | None) -> Spelling:
    return Spelling(lossless, False, padded, frozenset(n for n in decimals if n is not None))


def _even_spelling(text: pl.Series, mark: str | None) -> Spelling | None:
    """One pattern settles a column whose cells all have as many decimals as its first."""
    places = len(text[0].partition(mark)[2]) if mark and len(text) else 0
    if places >= _MOST_DIGITS:
        return None
    fraction = f"[{mark}][0-9]{{{places}}}" if places else ""
    whole = f"0|[1-9][0-9]{{0,{min(14, _MOST_DIGITS - 1 - places)}}}"
    if not text.str.contains(f"^-?(?:{whole}){fraction}$").all():
        return None
    if not places:
        return Spelling()
    has_zeros = any(some.str.ends_with("0").any() for some in (text.head(100), text))
    return Spelling(whole=False, padded=places > 1 and has_zeros, decimals=frozenset({places}))


def is_copied_as_it_is(cells: pl.Series) -> bool:
    """Whether no cell of text would be tidied, or defused, on its way to a text file."""
    return not any_starts_with(cells, f"{_MAY_CHANGE}|{FORMULA}")


def carried(cells: pl.Series, form: ColumnFormat, spelling: Spelling) -> pl.Series:
    values = _values(cells, form) if spelling.keeps_values else None
    if values is None:
        if not any_starts_with(cells, _MAY_CHANGE):
            return cells
        text = pl.when(pl.first().str.strip_chars(PADDING) != "").then(plain(pl.first()))
        return cells.to_frame().select(text).to_series()
    if form.kind == "number":
        return values.cast(pl.Int64 if spelling.whole else pl.Float64)
    return values.cast(pl.Date) if form.kind == "date" and spelling.whole else values


def _trimmed(cells: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars(PADDING)
    return cells.to_frame().select(pl.when(text != "").then(text)).to_series()


def _values(text: pl.Series, form: ColumnFormat) -> pl.Series | None:
    as_written = replace(form, time_zone=None, unit=None, percent=None)
    try:
        return Converter().convert(text.name, text, as_written, lambda rows: place(rows.tolist()))
    except RectaError:
        return None
