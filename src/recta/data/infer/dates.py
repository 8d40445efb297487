"""How people spell dates: the order of day and month, month names, times and offsets."""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import date, datetime
from itertools import pairwise

import polars as pl

from recta.data.time_zones import instants_in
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
#: The spellings that programs write, which need none of the patterns above.
_REGULAR = re.compile(
    r"(?:(?P<iso>\d{4}-\d\d-\d\d)|\d\d?(?P<gap>[-/.])\d\d?(?P=gap)\d{4})"
    r"(?:(?P<before>[T ])\d\d?:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<utc>Z|\+00:00)?)?"
)
#: ISO 8601's basic form. Without a time it is also a number.
BASIC_DAY = r"((?:19|20)[0-9]{2})(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])"
_BASIC_TIME = r"t([0-9]{2})([0-9]{2})"
_OFFSET = (
    r"(?i):[0-9.,]+ ?(?:[ap]\.?m\.? ?)?(?:(?:utc|gmt)?([+-][0-9]{2}):?([0-9]{2})?|(z|utc|gmt))$"
)
_POSIX_LAST_YEAR = 2068
#: Two digits may stand for a year this far ahead.
_YEARS_AHEAD = 10
#: Years this close together are in the same century, or in neighbouring ones at its turn.
_NEAR_YEARS = 5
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


def could_be_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(f"(?i){_DATE}|^{BASIC_DAY}{_BASIC_TIME}")


def to_dates(
    cells: pl.Series, date_format: str | None, last_year: int | None = None, zone: str | None = None
) -> pl.Series:
    """Cleaned cells as UTC datetimes; null where they are not dates, or are ambiguous.

    Those that name no offset are clock times in `zone`.
    """
    pieces = _pieces(cells)
    if date_format is None:
        day_first, month_first = (_assembled(pieces, order, last_year) for order in ("dmy", "mdy"))
        differ = (day_first != month_first).fill_null(False)
        dates = pl.select(pl.when(~differ).then(day_first.fill_null(month_first))).to_series()
    else:
        order = "".join(re.findall("%-?([dmy])", date_format.lower()))[:3]
        dates = _assembled(pieces, order, last_year)
    if date_format and date_format not in (DAY_FIRST, MONTH_FIRST):
        spelled_out = cells.str.to_datetime(date_format, strict=False, time_unit="us")
        spelled_out = spelled_out.dt.replace_time_zone(None)
        # A pattern may order eight digits otherwise than ISO does.
        basic = cells.str.contains("^[0-9]{8}$") & spelled_out.is_not_null()
        dates = spelled_out.zip_with(basic, dates.fill_null(spelled_out))
    if zone is None:
        return dates
    zoned = cells.to_frame("cell").select(offset(pl.col("cell")).is_not_null()).to_series()
    return dates.zip_with(zoned, instants_in(zone, dates))


def offset(cells: pl.Expr) -> pl.Expr:
    """The offset that cleaned cells name, as `+05:30` or `UTC`."""
    found = _extended(cells).str.extract_groups(_OFFSET).struct
    numeric = found[0] + ":" + found[1].fill_null("00")
    utc = found[2].is_not_null() | numeric.is_in(["+00:00", "-00:00"])
    return pl.when(utc).then(pl.lit("UTC")).otherwise(numeric)


def last_year(two_digits: Collection[int]) -> int:
    """The latest year that a column's two digits can stand for.

    That is a few years from now, unless it would cut a run of years such as 30 to 94 in two.
    """
    latest = date.today().year + _YEARS_AHEAD
    years = sorted(latest - (latest - digits) % 100 for digits in two_digits)
    gaps = [(after - before, after) for before, after in pairwise(years)]
    if not gaps or years[0] + 100 - years[-1] > _NEAR_YEARS:
        return latest
    width, first = max(gaps)
    return first - 1 if width > years[0] + 100 - years[-1] else latest


def is_near_the_turn(two_digits: Collection[int]) -> bool:
    """Whether years not yet seen could change `last_year`."""
    turn = date.today().year + _YEARS_AHEAD
    return any((digits - turn + _YEARS_AHEAD - 1) % 100 < 2 * _YEARS_AHEAD for digits in two_digits)


def readings(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Cleaned cells read with the day first, and with the month first."""
    pieces = _pieces(cells)
    return _assembled(pieces, "dmy"), _assembled(pieces, "mdy")


def quick_dates(cells: pl.Series, date_format: str | None, zone: str | None) -> pl.Series:
    """As `to_dates`, of the raw cells that are spelled as regularly as the first."""
    firsts = (_REGULAR.fullmatch(cell) for cell in cells.head(20).to_list() if cell)
    pattern = _pattern_of(next(filter(None, firsts), None), date_format, zone)
    cell = pl.col("cell")
    times = cell.str.to_datetime(pattern, strict=False, time_unit="us", cache=False)
    # The parser also takes a sign or a space before a figure, and 24 for the year 0024.
    is_bare = (
        cell >= "0" if pattern.startswith("%Y") else cell.str.contains(r"^(?:[0-9]+[-/.]){2}[0-9]")
    )
    is_sound = is_bare & (pl.col("time") >= datetime(1000, 1, 1))
    query = (
        cells.to_frame("cell").with_columns(time=times).select(cell=pl.when(is_sound).then("time"))
    )
    return instants_in(zone, query.to_series()) if zone else query.to_series()


def _pattern_of(found: re.Match[str] | None, date_format: str | None, zone: str | None) -> str:
    is_ordered = date_format in (DAY_FIRST, MONTH_FIRST)
    if (
        not found
        or not (found["iso"] or is_ordered)
        or (found["utc"] and zone not in (None, "UTC"))
    ):
        return "%Y-%m-%d"
    day = "%Y-%m-%d" if found["iso"] else str(date_format).replace("/", found["gap"])
    if not found["before"]:
        return day
    seconds = "" if not found["seconds"] else ":%S%.f" if "." in found["seconds"] else ":%S"
    return f"{day}{found['before']}%H:%M{seconds}{found['utc'] or ''}"


def _pieces(cells: pl.Series) -> pl.DataFrame:
    pieces = _extended(pl.col("cell")).str.extract_groups(_DATE).struct.unnest()
    return cells.to_frame("cell").select(pieces)


def _extended(cells: pl.Expr) -> pl.Expr:
    """In lower case, and with the dashes and colons that ISO's basic form leaves out."""
    return (
        cells.str.to_lowercase()
        .str.replace(f"^{BASIC_DAY}(t|$)", "${1}-${2}-${3}${4}")
        .str.replace(f"{_BASIC_TIME}([0-9]{{2}})", "t${1}:${2}:${3}")
        .str.replace(_BASIC_TIME, "t${1}:${2}")
    )


def _assembled(pieces: pl.DataFrame, order: str, last_year: int | None = None) -> pl.Series:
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
    latest = last_year or _POSIX_LAST_YEAR
    expanded = latest - (latest - pl.col("year").cast(pl.Int32, strict=False)) % 100
    full_year = (
        pl.when(pl.col("year").str.len_chars() == 2)
        .then(expanded.cast(pl.String))
        .when(pl.col("year").str.len_chars() == 4)
        .then("year")
    )
    month_number = pl.col("month").replace({name: str(n) for name, n in _MONTHS.items()})
    text = pl.concat_str(full_year, month_number, "day", separator="-")
    return (
        pieces.with_columns(year=year, month=month, day=day)
        .select(text.str.to_date("%Y-%m-%d", strict=False).cast(_STAMP) + _time_of_day())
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


def in_calendar_order(names: list[str]) -> list[str]:
    """By month if they all name months, and otherwise as they are."""
    months = {name: _MONTHS.get(name.casefold().rstrip("."), 0) for name in names}
    return sorted(names, key=months.__getitem__) if all(months.values()) else names
