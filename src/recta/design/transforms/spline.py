"""Regression splines with the bases of R's `splines::ns` and `splines::bs`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from math import factorial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from recta.design.arithmetic import expression, splines, table_values
from recta.design.syntax import Node
from recta.design.transforms.base import Numeric, Transform, Values
from recta.errors import RectaError
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.encoding import Encoder
    from recta.design.expansion import Expansion

MOST_COLUMNS = 200
_DEGREE = 3


@struct
class Spline(Numeric):
    """Cubic between its knots. Beyond them a natural spline is straight, and the other cubic."""

    width: int = 1
    is_natural: bool = True
    knots: tuple[float, ...] = field(default=(), compare=False)  #: with the range's ends

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.label}[{at + 1}]" for at in range(self.width))

    @property
    def learns_from(self) -> tuple[Node, ...]:
        return (self.expression,)

    def learn(self, *values: np.ndarray) -> Self:
        known = values[0][np.isfinite(values[0])]
        count = self.width + (1 if self.is_natural else 2 - _DEGREE)
        knots = np.quantile(known, np.linspace(0, 1, count)) if len(known) else np.zeros(count)
        inner = knots[1:-1]
        for end, nearest in ((knots[0], np.min), (knots[-1], np.max)):
            # As in R, a knot that ties with an end moves an eighth of the way to the next.
            if (tied := inner == end).any() and not tied.all():
                inner[tied] += (nearest(inner[~tied]) - end) / 8
        repeats = np.unique(knots, return_counts=True)[1]
        if repeats[0] > 1 or repeats[-1] > 1 or repeats.max() > _DEGREE:
            raise RectaError(
                "{term!r} has too few distinct values for so many columns. Ask for fewer, or "
                "use s(), which chooses.",
                term=self.label,
            )
        return replace(self, knots=tuple(knots.tolist()))

    def state(self) -> Mapping[str, Any]:
        return {"knots": list(self.knots)}

    def restored(self, state: Mapping[str, Any]) -> Self:
        return replace(self, knots=tuple(map(float, state["knots"])))

    def expressions(self) -> tuple[Node, ...]:
        return self._expressions

    def values(self, encoder: Encoder) -> list[Values]:
        """The columns share one search for each row's piece."""
        x = encoder.evaluate(self.expression).astype(float, copy=False)
        knots, *each = (table_values(node) for node in self._tables)
        with np.errstate(all="ignore"):
            return [encoder.checked(self, column) for column in splines(x, knots, each)]

    @property
    def _tables(self) -> list[Node]:
        return [self._expressions[0].children[1], *(one.children[2] for one in self._expressions)]

    @cached_property
    def _expressions(self) -> tuple[Node, ...]:
        low, high, breaks = self.knots[0], self.knots[-1], np.unique(self.knots)
        padded = np.array([*[low] * _DEGREE, *self.knots, *[high] * _DEGREE])
        starts = np.append(low, breaks)
        # The first B-spline is left out, since the intercept stands for it.
        derivatives = [_basis(padded, starts, _DEGREE, k)[:, 1:] for k in range(_DEGREE + 1)]
        pieces = np.stack([values / factorial(k) for k, values in enumerate(derivatives)], axis=1)
        if self.is_natural:
            unbent = np.linalg.qr(derivatives[2][[0, -1]].T, mode="complete")[0][:, 2:]
            pieces = pieces @ unbent
            pieces[[0, -1], 2:] = 0.0
        return tuple(
            expression("spline(x, knots, c)", x=self.expression, knots=breaks, c=column.ravel())
            for column in np.moveaxis(pieces, 2, 0)
        )


def _basis(knots: np.ndarray, x: np.ndarray, degree: int, derivative: int) -> np.ndarray:
    """Each B-spline at each x, by de Boor's recurrence. SciPy's takes a second to import."""
    if degree == 0:
        last = np.searchsorted(knots, knots[-1]) - 1
        return np.eye(len(knots) - 1)[np.minimum(np.searchsorted(knots, x, "right") - 1, last)]
    spans = knots[degree:] - knots[:-degree]
    lower = _basis(knots, x, degree - 1, max(derivative - 1, 0)) / np.where(spans > 0, spans, 1.0)
    if derivative:
        return degree * (lower[:, :-1] - lower[:, 1:])
    rising, falling = x[:, None] - knots[: -degree - 1], knots[degree + 1 :] - x[:, None]
    return rising * lower[:, :-1] + falling * lower[:, 1:]


def spline(expansion: Expansion, call: Node) -> list[Transform]:
    """`ns(x, 4)` or `bs(x, df=6)`."""
    is_natural = call.value == "ns"
    least = 1 if is_natural else _DEGREE
    column, *rest = call.children
    if len(rest) != 1 or (rest[0].kind == "keyword" and rest[0].value != "df"):
        problem = Message(
            "{function} takes a column and how many columns to make of it: {function}(x, 4).",
            function=call.value,
        )
        raise expansion.error(call, problem)
    count = rest[0].children[0] if rest[0].kind == "keyword" else rest[0]
    width = expansion.whole(count, least, MOST_COLUMNS)
    return [Spline(expansion.measure(column), width, is_natural, **expansion.naming(call))]
