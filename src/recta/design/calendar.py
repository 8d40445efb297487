"""The parts of a date as arithmetic on days since 1970-01-01."""

from __future__ import annotations

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

from recta.data.time_zones import fixed_offset
from recta.design.arithmetic import expression
from recta.design.syntax import Node

#: Weekdays run from 1 for Monday. A double cannot hold 1/24, so an hour gets 4 ms of grace.
PARTS = {
    "year": "year(d)",
    "quarter": "floor((month(d) + 2) / 3)",
    "month": "month(d)",
    "day": "day(d)",
    "weekday": "floor(d) + 4 - 7 * floor((floor(d) + 3) / 7)",
    "hour": "floor((d - floor(d + 4e-8)) * 24 + 1e-6)",
}
DAYS_A_YEAR = 365.2425
_EPOCH, _DAY = datetime(1970, 1, 1, tzinfo=UTC), timedelta(days=1)
_LAST_YEAR_OF_RULES = 2070


def part(name: str, date: Node) -> Node:
    return expression(PARTS[name], d=date)


def days(moment: datetime, zone: str | None) -> float:
    """A moment that names no zone is a clock time in `zone`."""
    return (moment.replace(tzinfo=moment.tzinfo or _rules(zone)) - _EPOCH) / _DAY


def on_the_clock(instant: Node, zone: str | None) -> Node:
    changes, offsets = _changes(zone)
    if not changes:
        return expression("d + k", d=instant, k=offsets[0] + 1e-9) if offsets[0] else instant
    # The 1e-9 keeps midnight from rounding into the day before.
    return expression("d + pick(rank(d, at), k) + 1e-9", d=instant, at=changes, k=offsets)


def _rules(zone: str | None) -> tzinfo:
    if (offset := fixed_offset(zone)) is not None:
        return timezone(offset)
    return UTC if zone in (None, "UTC") else ZoneInfo(str(zone))


@cache
def _changes(zone: str | None) -> tuple[list[float], list[float]]:
    """The moments just before a zone's clocks change, and its offsets between them, in days."""
    rules = _rules(zone)

    def offset(minute: int) -> float:
        moment = (_EPOCH + timedelta(minutes=minute)).astimezone(rules)
        return (moment.utcoffset() or timedelta()) / _DAY

    changes, offsets, week = [], [offset(0)], 7 * 1440
    if isinstance(rules, ZoneInfo):
        for start in range(0, round((_LAST_YEAR_OF_RULES - 1970) * DAYS_A_YEAR * 1440), week):
            if (later := offset(start + week)) != offsets[-1]:
                minutes = range(start, start + week)
                first = start + bisect_left(minutes, True, key=lambda m: offset(m) != offsets[-1])
                changes.append(first / 1440 - 1e-8)
                offsets.append(later)
    return changes, offsets
