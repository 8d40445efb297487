"""The value of a formula's arithmetic on a batch of rows, in floating point."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import polars as pl

from recta.design.syntax import Node

FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
}
_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_TICKS_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def numbers(column: pl.Series) -> np.ndarray:
    """A column as numbers, NaN where it is missing. Dates are days since 1970-01-01."""
    if isinstance(column.dtype, pl.Datetime):
        return column.to_physical().to_numpy() / _TICKS_A_DAY[column.dtype.time_unit]
    if column.dtype.is_float():
        return column.to_numpy()
    whole = column.cast(pl.Int8) if column.dtype == pl.Boolean else column.to_physical()
    return (whole.cast(pl.Float64) if whole.has_nulls() else whole).to_numpy()


def evaluate(node: Node, column: Callable[[str], np.ndarray]) -> np.ndarray:
    """An expression's values; a bare column keeps its type. What is undefined is not finite."""
    if node.kind == "name":
        return column(node.value)
    if node.kind == "number":
        return np.array(float(node.value))
    values = (evaluate(child, column).astype(float, copy=False) for child in node.children)
    result = next(values)
    with np.errstate(all="ignore"):
        if node.kind == "negate":
            return -result
        if node.kind == "call":
            # NaN, not −∞, so that exp(log(0)) or 1/log(0) cannot hide it.
            result = FUNCTIONS[node.value](result)
            return np.where(np.isfinite(result), result, np.nan)
        if node.kind == "power":
            return result ** next(values)
        for operator, value in zip(node.value, values, strict=True):
            result = _OPERATORS[operator](result, value)
    return result
