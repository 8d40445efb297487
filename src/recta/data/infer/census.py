"""Counting what the cells of each column look like."""

from __future__ import annotations

from collections import Counter
from dataclasses import field, fields
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from recta.data.infer import dates, numbers, units
from recta.data.infer.cells import (
    BOOLEANS,
    CLEAN,
    LITERAL,
    SUMMARY_LABEL,
    cleaned,
    is_marker,
    plain,
)
from recta.data.read_options import ReadOptions
from recta.structs import struct

#: Distinct cells are kept up to this many: the least, so that the order of rows does not matter.
MOST_DISTINCT = 40


@struct
class Census:
    """Counts of a column's cells. Empty cells are in none of them."""

    filled: int = 0
    markers: int = 0
    #: Markers that read NA, and cells that look like codes such as EU.
    na: int = 0
    codes: int = 0
    #: Labels such as Total, which may stand in a column of any kind.
    labels: int = 0
    booleans: int = 0
    numbers: int = 0
    distinct_numbers: frozenset[str] = frozenset()
    integers: int = 0
    #: Whole numbers that 64 bits may not hold, and those that a spreadsheet would show as dates.
    overlong: int = 0
    serials: int = 0
    percents: int = 0
    #: The commonest currency in each stretch of cells that was weighed.
    currencies: tuple[str, ...] = ()
    #: Numbers without % that are too large to be fractions.
    beyond_one: int = 0
    #: Numbers with nothing but a sign, digits, a decimal mark and an exponent.
    undecorated: int = 0
    #: Numbers that only one decimal mark explains, and those like 95.500 and 95,500.
    point: int = 0
    comma: int = 0
    doubtful_point: int = 0
    doubtful_comma: int = 0
    dates: int = 0
    #: Dates that only one order explains, those like 03/04/2024, and those like 03.04.2024.
    day_first: int = 0
    month_first: int = 0
    doubtful_order: int = 0
    dotted: int = 0
    #: Numbers that could be dates, as 20240131 could.
    basic_dates: int = 0
    #: The years that are written with two digits, and the offsets of times, with "" for none.
    short_years: frozenset[int] = frozenset()
    offsets: frozenset[str] = frozenset()
    #: Numbers followed by something that may be a unit, and how many have each.
    measures: int = 0
    distinct_measures: frozenset[str] = frozenset()
    units: Counter[str] = field(default_factory=Counter)
    #: Everything else, and those of them that repeat and look like a band such as 5+.
    words: int = 0
    distinct_words: frozenset[str] = frozenset()
    bands: int = 0

    def __add__(self, other: Census) -> Census:
        return Census(**{name: _sum(name, n, vars(other)[name]) for name, n in vars(self).items()})

    @property
    def empty(self) -> bool:
        return self.filled == self.markers

    @property
    def doubtful_numbers(self) -> int:
        return self.doubtful_point + self.doubtful_comma


def _sum(name: str, first: Any, second: Any) -> Any:
    if name.startswith("distinct"):
        return frozenset(sorted(first | second)[:MOST_DISTINCT])
    return first | second if isinstance(first, frozenset) else first + second


_BAND = (
    r"^(?:[<>≤≥]=? ?[0-9]+|[0-9]+ ?(?:\+|- ?[0-9]+|(?:\pL+ )?(?:or |o |y )?(?:more|m[aá]s)))"
    r"(?: ?\pL+)?$"
)
_UNDECORATED = r"^[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?$"


def gather(cells: pl.DataFrame, options: ReadOptions) -> list[Census]:
    """The census in each column of raw text cells.

    All columns are stacked into one, since a query for each would cost more than the work.
    """
    found = [nothing := Census()] * cells.width
    if not cells.width:
        return found
    cell, count = pl.col("cell"), pl.col("len")
    stacked = pl.DataFrame(
        {
            "column": np.repeat(np.arange(cells.width, dtype=np.int32), cells.height),
            "cell": pl.concat(cells.get_columns(), rechunk=True),
        }
    )
    distinct = stacked.group_by("column", "cell").len()
    if not distinct["cell"].str.contains(CLEAN).all():
        distinct = distinct.with_columns(cell=cleaned(cell))
    distinct = distinct.drop_nulls("cell").with_columns(marker=is_marker(cell, options.na))
    distinct, unit = _with_number_readings(distinct), pl.col("unit")
    distinct = _with_date_readings(distinct, options.date_format)

    marker, point, comma, dmy, mdy = map(pl.col, ("marker", "point", "comma", "dmy", "mdy"))
    date = ~marker & (dmy.is_not_null() | mdy.is_not_null())
    figure = ~marker & (point.is_not_null() | comma.is_not_null())
    number, measure = figure & unit.is_null(), figure & unit.is_not_null() & ~date
    boolean = cell.str.to_lowercase().is_in(list(BOOLEANS))
    label = cell.str.contains(SUMMARY_LABEL)
    word = ~(marker | date | figure | boolean | label)
    size = pl.min_horizontal(pl.col("point", "comma").cast(pl.Float64, strict=False).abs())
    has_point = cell.str.contains(r"[0-9]\.[0-9]")
    flags = {
        "markers": marker,
        "na": cell == "NA",
        "codes": ~marker & cell.str.contains("^[A-Z]{2}$"),
        "labels": ~marker & label,
        "booleans": ~marker & boolean,
        "numbers": number,
        "integers": number & cell.str.contains("^[+-]?[0-9]{1,19}$"),
        "overlong": number & cell.str.contains("^[0-9]{19,}$"),
        "serials": number & plain(cell).str.contains("^[2-5][0-9]{4}$"),
        "percents": number & numbers.is_percent(cell),
        "beyond_one": number & ~numbers.is_percent(cell) & (size > 1),
        "undecorated": number & cell.str.strip_prefix(LITERAL).str.contains(_UNDECORATED),
        "point": figure & comma.is_null(),
        "comma": figure & point.is_null(),
        "doubtful_point": figure & (point != comma) & has_point,
        "doubtful_comma": figure & (point != comma) & ~has_point,
        "dates": date,
        "day_first": date & mdy.is_null(),
        "month_first": date & dmy.is_null(),
        "doubtful_order": date & (dmy != mdy),
        "dotted": date & (dmy != mdy) & cell.str.contains(r"^[0-9]+\."),
        "basic_dates": number & plain(cell).str.contains(f"^{dates.BASIC_DAY}$"),
        "measures": measure,
        "words": word,
        "bands": (word | measure) & (count > 1) & cell.str.contains(_BAND),
    }
    flagged = distinct.select("column", cell, count, unit, "short_year", "offset", **flags)
    counts = flagged.group_by("column").agg(
        *((pl.col(name) * count).sum() for name in flags), filled=count.sum()
    )
    collected, columns = _collected(flagged), counts["column"].to_list()
    values = (
        counts[one.name].to_list()
        if one.name in counts
        else map(collected[one.name].get, columns, repeat(getattr(nothing, one.name)))
        for one in fields(Census)
    )
    for column, *row in zip(columns, *values, strict=True):
        found[column] = Census(*row)
    return found


def _collected(flagged: pl.DataFrame) -> dict[str, dict[int, Any]]:
    """The fields of a Census that are not counts, for the columns in which they are not empty."""
    cell = pl.col("cell")

    def each(rows: pl.DataFrame, values: pl.Expr, kind: Any = frozenset) -> dict[int, Any]:
        if rows.is_empty():
            return {}
        columns, lists = rows.group_by("column").agg(values)
        return dict(zip(columns.to_list(), map(kind, lists.to_list()), strict=True))

    found = {
        f"distinct_{name}": each(flagged.filter(name), cell.unique().sort().head(MOST_DISTINCT))
        for name in ("numbers", "measures", "words")
    }
    dated, measures = flagged.filter("dates"), flagged.filter("measures")
    found["short_years"] = each(dated, pl.col("short_year").drop_nulls().unique())
    found["offsets"] = each(dated, pl.col("offset").fill_null("").unique())
    decorated = flagged.filter((pl.col("numbers") & ~pl.col("undecorated")) | pl.col("measures"))
    commonest = numbers.currency(cell).drop_nulls().mode().sort().head(1)
    found["currencies"] = each(decorated, commonest, tuple)
    named = found["units"] = {}
    by_unit = measures.group_by("column", "unit").agg(pl.col("len").sum())
    for column, name, n in by_unit.sort("len", descending=True).iter_rows():
        if len(seen := named.setdefault(column, Counter())) < MOST_DISTINCT:
            seen[name] = n
    return found


def _with_number_readings(distinct: pl.DataFrame) -> pl.DataFrame:
    """Most cells are bare digits with perhaps a point, and need none of the slow patterns."""
    cell, unit = pl.col("cell"), pl.col("unit")
    is_own = cell.str.contains(rf"^{LITERAL}-?[0-9]+(?:\.[0-9]+)?$")
    is_bare = is_own | cell.str.contains(r"^-?[0-9]+(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?$")
    either = pl.when(is_own | ~cell.str.contains(".", literal=True)).then(plain(cell))
    bare = distinct.filter(is_bare).with_columns(
        unit=pl.lit(None, pl.String), point=plain(cell), comma=either
    )
    if (others := distinct.filter(~is_bare)).is_empty():
        return bare
    has_letters = others["cell"].str.contains("[0-9][0-9.)]* ?[^-+.,:/%0-9 ]").any()
    others = others.with_columns(
        unit=units.unit_of(cell) if has_letters else pl.lit(None, pl.String)
    )
    figures = pl.when(unit.is_null()).then(cell).otherwise(units.without_unit(cell))
    cells = others.select(figures if has_letters else cell).to_series()
    return pl.concat([bare, others.hstack(numbers.readings(cells))])


def _with_date_readings(distinct: pl.DataFrame, date_format: str | None) -> pl.DataFrame:
    cell = pl.col("cell")
    likely = distinct["cell"]
    if not date_format:
        likely = likely.filter(distinct["point"].is_null() | distinct["unit"].is_not_null())
        likely = likely.filter(dates.could_be_date(likely)) if len(likely) else likely
    likely = likely.unique()
    if likely.is_empty():
        nothing = pl.lit(None, pl.Datetime("us"))
        return distinct.with_columns(
            dmy=nothing,
            mdy=nothing,
            short_year=pl.lit(None, pl.Int32),
            offset=pl.lit(None, pl.String),
        )
    dmy, mdy = [dates.to_dates(likely, date_format)] * 2 if date_format else dates.readings(likely)
    year = pl.coalesce("dmy", "mdy").dt.year()
    found = pl.DataFrame({"cell": likely, "dmy": dmy, "mdy": mdy}).with_columns(
        short_year=pl.when(~cell.str.contains("^[^:]*[0-9]{4}")).then(year % 100),
        offset=dates.offset(cell),
    )
    return distinct.join(found, "cell", how="left")
