"""Expressions on a batch of rows, in floating point: a formula's arithmetic and a scoring plan's.

Besides a formula's nodes, an expression may have these leaves:

    missing    1 where the column of that name has no value, and 0 elsewhere
    equals     1 where the column of that name holds the text that is the node's child
    level      the place of a category's level among those of the model
    variable   a number that the scoring plan has already worked out
    table      some numbers, as an argument of `interp`, `pick`, `rank` or `spline`
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np
import polars as pl

from recta.data.source import unnamed
from recta.design.syntax import Formula, Node

#: The leaves that name a column of the table.
COLUMN_LEAVES = ("name", "missing", "equals")


def _test(compare: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, compare(a, b))


def _of_date(part: str) -> Callable[..., np.ndarray]:
    def of(days: np.ndarray) -> np.ndarray:
        dates = pl.Series(np.floor(days), nan_to_null=True).cast(pl.Int32, strict=False)
        return getattr(dates.cast(pl.Date).dt, part)().cast(pl.Float64).to_numpy()

    return of


def _pick(place: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.append(values, np.nan)[np.fmin(place, len(values)).astype(int)]


def splines(x: np.ndarray, knots: np.ndarray, each: Iterable[np.ndarray]) -> list[np.ndarray]:
    """A piece has four coefficients, of the powers of x less the knot that starts it.

    The first piece, which is below every knot, goes by the first knot too.
    """
    piece = np.searchsorted(knots, x, "right")
    step = x - knots[np.maximum(piece - 1, 0)]
    cubics = ([power.take(piece) for power in one.reshape(-1, 4).T] for one in each)
    return [a + step * (b + step * (c + step * d)) for a, b, c, d in cubics]


#: The functions that a formula may call, each of one argument.
FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
}
#: Every function that an interpreter of scoring plans must have.
PLAN_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    "expm1": np.expm1,
    "min": np.minimum,
    "max": np.maximum,
    "interp": np.interp,  # piecewise linear, and flat beyond the ends
    "pick": _pick,
    "rank": lambda x, breaks: np.where(np.isnan(x), x, np.searchsorted(breaks, x)),  # those < x
    "spline": lambda x, knots, coefficients: splines(x, knots, [coefficients])[0],
    **{part: _of_date(part) for part in ("year", "month", "day")},
    ">": _test(np.greater),
    ">=": _test(np.greater_equal),
    "==": _test(np.equal),
    "&": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "|": lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
    "otherwise": lambda value, stand_in: np.where(np.isnan(value), stand_in, value),
}
_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_TICKS_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def numbers(column: pl.Series) -> np.ndarray:
    """A column as numbers, NaN where it is missing. Dates are days since 1970-01-01."""
    if column.dtype.is_float():
        return column.to_numpy()
    column = unnamed(column)
    if isinstance(column.dtype, pl.Datetime):
        return column.to_physical().to_numpy() / _TICKS_A_DAY[column.dtype.time_unit]
    whole = column.cast(pl.Int8) if column.dtype == pl.Boolean else column.to_physical()
    return (whole.cast(pl.Float64) if whole.has_nulls() else whole).to_numpy()


def evaluate(node: Node, leaf: Callable[[Node], np.ndarray]) -> np.ndarray:
    """An expression's values; a bare column keeps its type. What is undefined is not finite."""
    if node.kind == "number":
        return np.array(float(node.value))
    if node.kind == "table":
        return table_values(node)
    if not node.children or node.kind == "equals":
        return leaf(node)
    first, *rest = (evaluate(child, leaf).astype(float, copy=False) for child in node.children)
    with np.errstate(all="ignore"):
        if node.kind == "negate":
            return -first
        if node.kind == "call":
            # NaN, not −∞, so that exp(log(0)) or 1/log(0) cannot hide it.
            result = PLAN_FUNCTIONS[node.value](first, *rest)
            finite = np.isfinite(result)
            return np.asarray(result, float) if finite.all() else np.where(finite, result, np.nan)
        if node.kind == "power":
            return first ** rest[0]
        for operator, value in zip(node.value, rest, strict=True):
            first = _OPERATORS[operator](first, value)
    return first


def expression(template: str, /, **parts: Node | float | Iterable[float]) -> Node:
    """`expression("exp(a + b)", a=node, b=0.5)`. A name that is not given becomes a variable."""
    nodes = {name: _as_node(part) for name, part in parts.items()}

    def filled(node: Node) -> Node:
        if node.kind == "name":
            return nodes.get(node.value) or Node("variable", node.value)
        children = tuple(map(filled, node.children))
        return children[0] if node.kind == "group" else Node(node.kind, node.value, children)

    return filled(_parsed(template))


def columns_of(node: Node) -> list[str]:
    return [leaf.value for leaf in node.walk() if leaf.kind in COLUMN_LEAVES]


def substituted(node: Node, old: Node, new: Node) -> Node:
    if node == old:
        return new
    return Node(node.kind, node.value, tuple(substituted(one, old, new) for one in node.children))


@lru_cache(maxsize=1024)
def table_values(node: Node) -> np.ndarray:
    return np.array(node.value.split(), float)


def _as_node(part: Node | float | Iterable[float]) -> Node:
    if isinstance(part, Node):
        return part
    if isinstance(part, Iterable):
        return Node("table", " ".join(repr(float(value)) for value in part))
    return Node("number", repr(float(part)))


@cache
def _parsed(template: str) -> Node:
    return Formula(f"y ~ {template}").right
