"""Arrays of dates and durations, which count in the unit that the model was fitted in."""

from __future__ import annotations

import numpy as np

from recta.errors import RectaError


def counted(values: np.ndarray, fitted: np.dtype | None, name: str) -> np.ndarray:
    """Times as numbers, with NaN for a gap. `fitted` is the type of the first fit's array."""
    unit, gaps = values.dtype if fitted is None else fitted, np.isnat(values)
    counts = _in_unit(values, unit, gaps) if unit.kind == values.dtype.kind else None
    if counts is None:
        raise RectaError(
            "{name} holds {kind}, which cannot be read as the {fitted} that the model was fitted "
            "on. Convert it first.",
            name=name,
            kind=str(values.dtype),
            fitted=str(unit),
        )
    return np.where(gaps, np.nan, counts) if gaps.any() else counts


def _in_unit(values: np.ndarray, unit: np.dtype, gaps: np.ndarray) -> np.ndarray | None:
    if values.dtype == unit:
        return values.astype(np.int64)
    calendar = [np.datetime_data(kind)[0] in ("Y", "M") for kind in (unit, values.dtype)]
    if unit.kind == "m" and calendar[0] != calendar[1]:
        return None  # a month has no fixed length
    whole = values.astype(unit)
    if ((whole.astype(values.dtype) == values) | gaps).all():
        return whole.astype(np.int64)
    if np.result_type(unit, values.dtype) == unit:
        return None  # a finer unit loses values only by overflowing
    return whole.astype(np.int64) + (values - whole) / ((whole + 1).astype(values.dtype) - whole)
