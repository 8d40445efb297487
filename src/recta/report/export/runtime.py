"""The functions that a Python export copies, each only if it is used. Undefined is NaN."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any


def _is_missing(value: Any) -> bool:
    pattern = r"(?i)n\.?/?[ad]\.?|<na>|nan|nat|null|none|missing|[-.?*]*"
    return re.fullmatch(pattern, str(value).strip()) is not None


def _number(
    value: Any, name: str, decimal_comma: bool = False, markers: Sequence[str] = ()
) -> float:
    if type(value) not in (int, float) and (_is_missing(value) or str(value).strip() in markers):
        return math.nan
    try:
        if decimal_comma and isinstance(value, str):
            if re.fullmatch(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*", value):
                raise ValueError("the point may mark thousands")
            value = value.replace(",", ".")
        number = float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name!r} must be a plain number, not {value!r}") from None
    if math.isinf(number):
        raise OverflowError(name)
    return number


def _moment(value: Any, name: str, pattern: str | None) -> datetime | None:
    if _is_missing(value):
        return None
    text = str(value).strip()
    try:
        return datetime.fromisoformat(
            re.sub(r"^(\d{4}-\d\d)$", r"\1-01", text).replace("Z", "+00:00")
        )
    except ValueError:
        try:
            return datetime.strptime(text, pattern or "%Y-%m-%d")
        except ValueError:
            raise ValueError(f"{name!r} must be a date such as 2024-01-31, not {value!r}") from None


def _clock(moment: datetime | None) -> float:
    if moment is None:
        return math.nan
    return (moment.replace(tzinfo=None) - datetime(1970, 1, 1)) / timedelta(days=1)


def _offset(moment: datetime | None) -> float:
    offset = moment.utcoffset() if moment else None
    return math.nan if offset is None else offset / timedelta(days=1)


def _date_part(days: float, part: str) -> float:
    return getattr(date(1970, 1, 1) + timedelta(days=math.floor(days)), part)


def _text(value: Any, trim: bool) -> str:
    if not isinstance(value, str):
        return "" if _is_missing(value) else str(value)
    return value.strip() if trim else value


def _place(key: Any, places: Mapping[Any, int], missing: int, other: int) -> int:
    return missing if key != key else places.get(key, other)


def _apply(function: Callable[..., Any], *arguments: Any) -> float:
    """NaN if an argument is, or if the function has no finite value."""
    if any(argument != argument for argument in arguments):
        return math.nan
    try:
        value = float(function(*arguments))
    except (ArithmeticError, ValueError):
        return math.nan
    return value if math.isfinite(value) else math.nan


def _otherwise(value: float, stand_in: float) -> float:
    return stand_in if math.isnan(value) else value


def _pick(place: float, values: Sequence[Any]) -> Any:
    return values[int(place)] if 0 <= place < len(values) else math.nan


def _interp(x: float, knots: Sequence[float], values: Sequence[float]) -> float:
    """Straight between the knots, and flat beyond them."""
    if math.isnan(x):
        return x
    at = bisect_left(knots, x)
    if at in (0, len(knots)):
        return values[-1 if at else 0]
    share = (x - knots[at - 1]) / (knots[at] - knots[at - 1])
    return values[at - 1] + share * (values[at] - values[at - 1])


def _norm(*addends: tuple[float, float, Sequence[Sequence[float]]]) -> float:
    """The squared length of a sum: of each value times the row at its place."""
    sums: dict[int, float] = {}
    for value, place, rows in addends:
        if math.isnan(place):
            return math.nan
        for at, entry in enumerate(rows[int(place)]):
            sums[at] = sums.get(at, 0.0) + value * entry
    return sum(part * part for part in sums.values())


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
