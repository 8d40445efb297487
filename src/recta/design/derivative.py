"""The derivative of an expression by one of the table's columns, as another expression."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np

from recta.design.arithmetic import expression, table_values
from recta.design.syntax import Node

ONE = expression("1")


def derivative(node: Node, column: str) -> Node | None:
    """None if it is zero wherever it exists, as that of a condition is."""
    if node.kind == "name":
        return ONE if node.value == column else None
    if node.kind == "chain" and len(node.children) > 2:
        head = Node("chain", node.value[:-1], node.children[:-1])
        node = Node("chain", node.value[-1], (head, node.children[-1]))
    if _is_flat(node):
        return None
    changes = [derivative(child, column) for child in node.children]
    terms = [
        expression("partial * change", partial=_partial(node, at), change=change)
        for at, change in enumerate(changes)
        if change is not None
    ]
    return reduce(lambda a, b: expression("a + b", a=a, b=b), terms) if terms else None


def jumps(node: Node, column: str) -> bool:
    """Whether the column also moves the expression by steps, which a derivative does not see."""
    leaf = Node("name", column)
    return any(leaf in part.walk() for part in node.walk() if _is_flat(part))


def product(factors: Iterable[Node]) -> Node:
    return reduce(lambda a, b: expression("a * b", a=a, b=b), factors, ONE)


def _is_flat(node: Node) -> bool:
    return node.kind == "call" and node.value in _STEPS


def _partial(node: Node, at: int) -> Node:
    """By one of the node's children."""
    if node.value in _OF_TABLES and node.kind == "call":
        x, *tables = node.children
        return _OF_TABLES[node.value](x, *map(table_values, tables))
    template = _PARTIALS[node.value or node.kind][at]
    return expression(template, **dict(zip("ab", node.children, strict=False)))


def _of_interp(x: Node, knots: np.ndarray, heights: np.ndarray) -> Node:
    """At a knot, the mean of the two sides; at an end, the inner side."""
    slopes = np.pad(np.diff(heights) / np.diff(knots), 1)
    at_knots = (slopes[:-1] + slopes[1:]) / 2
    at_knots[[0, -1]] *= 2
    # A value between knots has as many below it as it has at or below it. One at a knot has not.
    return expression(
        "pick(rank(x, knots) + count - rank(-x, mirrored), slopes)",
        x=x,
        knots=knots,
        count=len(knots),
        mirrored=-knots[::-1],
        slopes=np.insert(slopes, np.arange(1, len(slopes)), at_knots),
    )


def _of_spline(x: Node, knots: np.ndarray, coefficients: np.ndarray) -> Node:
    lowered = np.roll(coefficients.reshape(-1, 4) * np.arange(4), -1, axis=1)
    return expression("spline(x, knots, c)", x=x, knots=knots, c=lowered.ravel())


_STEPS = ("floor", "pick", "rank", "year", "month", "day", ">", ">=", "==", "&", "|")
_OF_TABLES: dict[str, Callable[..., Node]] = {"interp": _of_interp, "spline": _of_spline}
#: For each operation on a, or on a and b, its derivative by each.
_PARTIALS = {
    "+": ("1", "1"),
    "-": ("1", "-1"),
    "*": ("b", "a"),
    "/": ("1 / b", "-a / b^2"),
    "negate": ("-1",),
    "power": ("b * a^(b - 1)", "a^b * log(a)"),
    "log": ("1 / a",),
    "log10": (f"{math.log10(math.e)} / a",),
    "log1p": ("1 / (1 + a)",),
    "sqrt": ("0.5 / sqrt(a)",),
    "exp": ("exp(a)",),
    "expm1": ("exp(a)",),
    "abs": ("(a > 0) - (0 > a)",),
    "sin": ("cos(a)",),
    "cos": ("-sin(a)",),
    "min": ("(b >= a)", "(a > b)"),
    "max": ("(a >= b)", "(b > a)"),
    "otherwise": ("1", "0"),
}
