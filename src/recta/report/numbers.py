"""Numbers as people read them, in the present language."""

from __future__ import annotations

import math

from recta.messages import number

UNDEFINED = "—"


def figure(value: float | None, digits: int = 4, grouped: bool = True) -> str:
    """At least `digits` significant digits, with an exponent only for the very large or small."""
    if value is None or not math.isfinite(value):
        return UNDEFINED
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(value)))
    if not -5 < size < max(digits, 12):
        return number(float(value), f".{digits}g")
    text = number(float(value), f"{',' if grouped else ''}.{max(digits - 1 - size, 0)}f")
    return text.rstrip("0").rstrip(".,") if digits - 1 > size else text


def fixed(value: float | None, decimals: int = 3) -> str:
    return (
        UNDEFINED if value is None or math.isnan(value) else number(float(value), f"z.{decimals}f")
    )


def p_value(value: float | None) -> str:
    return "<" + fixed(0.001) if value is not None and value < 0.001 else fixed(value)


def percent(share: float | None) -> str:
    """Never 0% or 100% for a share that is neither."""
    if share is None:
        return UNDEFINED
    if 0 < share < 0.005:
        return "<" + number(0.01, ".0%")
    if 0.9995 <= share < 1:
        return ">" + number(0.999, ".1%")
    return number(share, ".1%" if 0.995 <= share < 1 else "z.0%")


def level(share: float) -> str:
    """A confidence level, with as many decimals as it was given."""
    return number(share, f".{len(f'{100 * share:.6g}'.partition('.')[2])}%")
