"""Operations of the scoring plan in terms of simpler ones, for a target that lacks them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from recta.design.arithmetic import expression, table_values
from recta.design.syntax import Node
from recta.report.export.program import Program, call, table


def _pieces(program: Program, x: Node, knots: Node, coefficients: np.ndarray) -> Node:
    """A polynomial in each piece, of x less the knot that starts it."""
    x, starts = program.shared(x), table_values(knots)
    piece = program.shared(call("rank", x, knots), "piece")
    step = program.shared(expression("x - pick(at, k)", x=x, at=piece, k=[starts[0], *starts]))
    highest, *lower = (call("pick", piece, table(column)) for column in coefficients.T[::-1])
    for coefficient in lower:
        highest = expression("a + step * b", a=coefficient, step=step, b=highest)
    return highest


def _interp(program: Program, x: Node, knots: Node, values: Node) -> Node:
    heights, widths = table_values(values), np.diff(table_values(knots))
    slopes = np.diff(heights) / np.where(widths > 0, widths, np.inf)
    return _pieces(program, x, knots, np.c_[[heights[0], *heights], [0, *slopes, 0]])


def _spline(program: Program, x: Node, knots: Node, coefficients: Node) -> Node:
    return _pieces(program, x, knots, table_values(coefficients).reshape(-1, 4))


def _of_date(part: str, program: Program, days: Node) -> Node:
    """By centuries, years and months that start in March, so that the leap day comes last."""
    rest = expression("4 * floor(d) + 2877875", d=days)
    counts = []
    for length, then in ((146097, "4 * floor(r / 4) + 3"), (1461, "5 * floor(r / 4) + 2")):
        rest = program.shared(rest)
        counts.append(program.shared(expression("floor(r / k)", r=rest, k=length)))
        rest = expression(then, r=expression("r - k * n", r=rest, k=length, n=counts[-1]))
    rest = program.shared(rest)
    month = program.shared(expression("floor(r / 153)", r=rest))
    template = {
        "year": "100 * c + y + floor(m / 10)",
        "month": "m + 3 - 12 * floor(m / 10)",
        "day": "floor((r - 153 * m) / 5) + 1",
    }[part]
    return expression(template, c=counts[0], y=counts[1], m=month, r=rest)


def _both(program: Program, a: Node, b: Node) -> Node:
    """0 if either is 0, even if the other is undefined. 0 / (1 − a) has a value only then."""
    template = "otherwise(a * b, otherwise(0 / (1 - a), 0 / (1 - b)))"
    return expression(template, a=program.shared(a), b=program.shared(b))


def _either(program: Program, a: Node, b: Node) -> Node:
    neither = _both(program, *(expression("1 - a", a=one) for one in (a, b)))
    return expression("1 - a", a=neither)


REWRITES: dict[str, Callable[..., Node]] = {
    "interp": _interp,
    "spline": _spline,
    **{part: partial(_of_date, part) for part in ("year", "month", "day")},
    "&": _both,
    "|": _either,
    "log1p": lambda program, x: expression("log(1 + x)", x=x),
    "expm1": lambda program, x: expression("exp(x) - 1", x=x),
}
