"""How people spell dates: the order of day and month, month names, times and offsets."""

from __future__ import annotations

import re

import polars as pl

from recta.errors import RectaError

DAY_FIRST = "%d/%m/%Y"
MONTH_FIRST = "%m/%d/%Y"

_MONTH_NAMES = (
    "jan january ene enero",
    "feb february febrero",
    "mar march marzo",
    "apr april abr abril",
    "may mayo",
    "jun june junio",
    "jul july julio",
    "aug august ago agosto",
    "sep sept september septiembre set setiembre",
    "oct october octubre",
    "nov november noviembre",
    "dec december dic diciembre",
)
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = "|".join(sorted(_MONTHS, key=len, reverse=True))
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun|lun|martes|mi[eé]|jue|vie|s[aá]b|dom)\pL*\.?,? )?"
_GAP = r"(?:\.? del? |\.?, ?|[-/]|\. ?| +)"
_TIME = (
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?"
    r"(?:\s*(?<half>[ap])\.?\s?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?"
)
_DATE = (
    rf"^{_WEEKDAY}(?<a>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th|º)?(?<gap>{_GAP})"
    rf"(?<b>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?:{_GAP}(?<c>[0-9]{{1,4}}))?{_TIME}$"
)
_ISO_FORMATS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}
#: Two-digit years below this are 20xx, as in POSIX.
_CENTURY_PIVOT = 69
_STAMP = pl.Datetime("us")


def from_option(text: str) -> str:
    """What `--date-format` was given, as a strftime format. `dmy` and `dd/mm/yyyy` are accepted."""
    letters = "".join(dict.fromkeys(re.sub("[-/. ]", "", text.lower()).replace("a", "y")))
    if found := {"dmy": DAY_FIRST, "mdy": MONTH_FIRST, "ymd": "%Y/%m/%d"}.get(letters):
        return "%Y%m%d" if text.lower() == "yyyymmdd" else found
    try:
        if re.search("%[YyFDs]", text):
            pl.Series(["0"]).str.to_datetime(text, strict=False)
            return text
    except pl.exceptions.PolarsError:
        pass
    raise RectaError(
        "--date-format cannot be {value!r}. Use dmy, mdy, or a pattern such as %d/%m/%Y.",
        value=text,
    )


def could_be_date(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(f"(?i){_DATE}")


def to_dates(cells: pl.Series, date_format: str | None) -> pl.Series:
    """Cleaned cells as UTC datetimes; null where they are not dates, or are ambiguous."""
    if date_format is None:
        day_first, month_first = readings(cells)
        differ = (day_first != month_first).fill_null(False)
        return pl.select(pl.when(~differ).then(day_first.fill_null(month_first))).to_series()
    order = "".join(re.findall("%-?([dmy])", date_format.lower()))[:3]
    dates = _assembled(_pieces(cells), order)
    if date_format in (DAY_FIRST, MONTH_FIRST):
        return dates
    spelled_out = cells.str.to_datetime(date_format, strict=False, time_unit="us")
    return dates.fill_null(spelled_out.dt.replace_time_zone(None))


def readings(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Cleaned cells read with the day first, and with the month first."""
    pieces = _pieces(cells)
    return _assembled(pieces, "dmy"), _assembled(pieces, "mdy")


def quick_dates(cells: pl.Series) -> pl.Series:
    """The raw cells that are plain ISO dates, as datetimes; null elsewhere."""
    cell = pl.col("cell")
    iso_format = _ISO_FORMATS.get(len(cells.drop_nulls().head(1).str.join().item()), "%Y-%m-%d")
    iso = pl.when(cell.str.contains("^[0-9]{4}-")).then(cell.str.replace("T", " ", literal=True))
    dates = iso.str.to_datetime(iso_format, strict=False, time_unit="us")
    return cells.to_frame("cell").select(dates).to_series()


def _pieces(cells: pl.Series) -> pl.DataFrame:
    return cells.str.to_lowercase().str.extract_groups(_DATE).struct.unnest()


def _assembled(pieces: pl.DataFrame, order: str) -> pl.Series:
    """Dates from their pieces. `order` matters only where neither a year nor a name settles it."""
    a, b, c, gap = (pl.col(name) for name in ("a", "b", "c", "gap"))
    one = pl.lit("1")
    named_a, named_b = a.is_in(list(_MONTHS)), b.is_in(list(_MONTHS))
    long_a, long_b, long_c = (piece.str.contains("^[0-9]{4}$") for piece in (a, b, c))
    dashed = gap.is_in(["-", "/"])
    # 1.2.10 is a version, and 1 2 10 is three numbers.
    dotted = gap.str.starts_with(".") & (long_c | (a.str.len_chars() + b.str.len_chars() == 4))
    numeric = {"mdy": (c, a, b), "ymd": (a, b, c)}.get(order, (c, b, a))
    shapes = [
        (c.is_null() & long_a & (named_b | (dashed & (b.str.len_chars() == 2))), (a, b, one)),
        (c.is_null() & ((named_a & (long_b | dashed)) | (long_b & dashed)), (b, a, one)),
        (long_a & (named_b | (gap != " ")), (a, b, c)),
        (named_a, (c, a, b)),
        (named_b, (c, b, a)),
        (dashed | dotted, numeric),
    ]
    year, month, day = (
        pl.coalesce(pl.when(fits).then(fields[i].fill_null("")) for fits, fields in shapes)
        for i in range(3)
    )
    short_year = pl.col("year").cast(pl.Int32, strict=False) < _CENTURY_PIVOT
    century = pl.when(short_year).then(pl.lit("20")).otherwise(pl.lit("19"))
    full_year = (
        pl.when(pl.col("year").str.len_chars() == 2)
        .then(century + pl.col("year"))
        .when(pl.col("year").str.len_chars() == 4)
        .then("year")
    )
    month_number = pl.col("month").replace({name: str(n) for name, n in _MONTHS.items()})
    date = pl.concat_str(full_year, month_number, "day", separator="-")
    return (
        pieces.with_columns(year=year, month=month, day=day)
        .select(date.str.to_date("%Y-%m-%d", strict=False).cast(_STAMP) + _time_of_day())
        .to_series()
    )


def _time_of_day() -> pl.Expr:
    """The time since midnight UTC; null if no clock shows it."""

    def count(piece: str) -> pl.Expr:
        return pl.col(piece).cast(pl.Int64).fill_null(0)

    half = pl.col("half")
    hour = pl.coalesce(count("hour") % 12 + (half == "p").cast(pl.Int64) * 12, count("hour"))
    zone = count("zone_hour") * 60 + count("zone_minute")
    minutes = (
        hour * 60 + count("minute") + pl.when(pl.col("sign") == "-").then(zone).otherwise(-zone)
    )
    micro = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    valid = (count("hour") <= 24) & (count("minute") < 60) & (count("second") <= 60)
    elapsed = (minutes * 60 + count("second")) * 1_000_000 + micro
    return pl.when(valid).then(elapsed).cast(pl.Duration("us"))
