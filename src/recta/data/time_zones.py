"""Time zones of typed columns. A Batch holds instants in UTC, and names no zone."""

from __future__ import annotations

import re
from datetime import timedelta, tzinfo

import polars as pl

_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)")
_DAY = timedelta(days=1)
#: polars takes a fixed offset only in whole hours. These zones keep to one of the others.
_STAND_INS = {
    "-09:30": "Pacific/Marquesas",
    "+03:30": "Asia/Tehran",
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+08:45": "Australia/Eucla",
    "+09:30": "Australia/Darwin",
}


def zone_name(zone: tzinfo) -> str:
    """A name from the IANA database, or a fixed offset such as `+05:30`; else UTC."""
    # zoneinfo, pytz and dateutil each keep the name in their own attribute.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name := name or getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]:
        return "UTC" if name.startswith("/") else name
    minutes = (zone.utcoffset(None) or timedelta()) // timedelta(minutes=1)
    hours, rest = divmod(abs(minutes), 60)
    return f"{'-' if minutes < 0 else '+'}{hours:02}:{rest:02}" if minutes else "UTC"


def fixed_offset(zone: str | None) -> timedelta | None:
    if not (found := _OFFSET.fullmatch(zone or "")):
        return None
    return int(f"{found[1]}1") * timedelta(hours=int(found[2]), minutes=int(found[3]))


def held_as(zone: str | None) -> str | None:
    """The zone in which polars can hold such times. Their instants never change."""
    if (offset := fixed_offset(zone)) and offset % timedelta(hours=1):
        return _STAND_INS.get(str(zone), "UTC")
    return zone


def zone_of(dtype: pl.DataType) -> str | None:
    return dtype.time_zone if isinstance(dtype, pl.Datetime) else None


def labelled(instants: pl.Series, zone: str | None) -> pl.Series:
    """The same instants, to be shown in another zone or, for None, as they are in UTC."""
    return instants.cast(pl.Int64).cast(pl.Datetime(instants.dtype.time_unit, held_as(zone)))  # type: ignore[attr-defined]


def instants_in(zone: str, clock: pl.Series) -> pl.Series:
    """Clock times of a zone, in UTC.

    As in Python's `datetime`, a time that a change of the clocks repeated or skipped takes the
    offset from before the change.
    """
    clock = clock.cast(pl.Datetime("us")) if clock.dtype == pl.Date else clock
    if (offset := fixed_offset(zone)) is not None:
        return clock - offset

    def placed(times: pl.Series) -> pl.Series:
        local = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return labelled(local, None)

    instants = placed(clock)
    if instants.null_count() > clock.null_count():
        return instants.fill_null(placed(clock - _DAY) + _DAY)
    return instants
