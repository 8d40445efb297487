"""`s(x)` and `s(x, z)`: curves and surfaces whose flexibility a penalty settles.

A curve is straight between its knots and flat beyond them. It has one column for each knot, a
"hat" that is 1 there and 0 at the others, so each coefficient is the curve's height at a knot.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from recta.design.arithmetic import expression
from recta.design.entries import Entries
from recta.design.syntax import Node
from recta.design.transforms.base import Axis, Numeric, Transform, Values
from recta.design.transforms.number import Number
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.encoding import Encoder
    from recta.design.expansion import Expansion

MOST_KNOTS = 400
_KNOTS_FOR_TAILS = 10
#: As a multiple of the next gap, without and with a knot near the end.
_LONGEST_ENDS = 12.0, 3.0


@struct
class Smooth(Numeric):
    """Its expression has each argument as a child."""

    is_penalised = True

    most_knots: int | None = None  #: for each argument; None goes by the rows
    knots: tuple[tuple[float, ...], ...] = field(default=(), compare=False)
    arguments: tuple[Number, ...] = field(default=(), compare=False)

    @cached_property
    def names(self) -> tuple[str, ...]:
        if not self.knots:
            return (self.label,)
        places = product(*(range(1, len(knots) + 1) for knots in reversed(self.knots)))
        return tuple(f"{self.label}[{','.join(map(str, at[::-1]))}]" for at in places)

    @property
    def learns_from(self) -> tuple[Node, ...]:
        return self.expression.children

    def learn(self, *values: np.ndarray) -> Self:
        count = self.most_knots or usual_knots(len(values[0]), len(values))
        return replace(self, knots=tuple(knots_for(one, count) for one in values))

    def state(self) -> Mapping[str, Any]:
        return {"knots": list(map(list, self.knots))}

    def restored(self, state: Mapping[str, Any]) -> Self:
        return replace(self, knots=tuple(tuple(map(float, knots)) for knots in state["knots"]))

    def builds_on(self, other: Transform) -> bool:
        mine = set(self.expression.children)
        if isinstance(other, Smooth):
            return self == other or {*other.expression.children} < mine
        return other in self.arguments

    def outline(self) -> tuple[Transform, ...]:
        return self.arguments

    def expressions(self) -> tuple[Node, ...]:
        return self._expressions

    @cached_property
    def _expressions(self) -> tuple[Node, ...]:
        hats = [
            [expression("interp(x, k, v)", x=x, k=knots, v=unit) for unit in np.eye(len(knots))]
            for x, knots in zip(self.expression.children, self.knots, strict=True)
        ]
        if len(hats) == 1:
            return tuple(hats[0])
        return tuple(expression("a * b", a=a, b=b) for b in hats[1] for a in hats[0])

    def entries(self, encoder: Encoder) -> Entries:
        sides = (
            _hats(np.asarray(encoder.checked(self, encoder.evaluate(x)), float), np.array(knots))
            for x, knots in zip(self.expression.children, self.knots, strict=True)
        )
        return Entries.product(sides)

    def values(self, encoder: Encoder) -> list[Values]:
        return list(self.entries(encoder).expanded())

    def axes(self) -> list[Axis]:
        return [_axis(x, np.array(k)) for x, k in zip(self.learns_from, self.knots, strict=True)]


def usual_knots(rows: int, arguments: int = 1) -> int:
    """Enough that the penalty, and not their number, limits the flexibility."""
    if arguments == 1:
        return min(round(4.5 * rows**0.2) + 1, 32, max(rows, 2))
    return min(max(round(2 * rows**0.17), 3), 9)


def knots_for(values: np.ndarray, count: int) -> tuple[float, ...]:
    """Each distinct value if they are few, and otherwise round numbers near the quantiles."""
    values = np.sort(values[np.isfinite(values)]).astype(float)
    distinct = values[np.append(True, values[1:] > values[:-1])] if len(values) else np.zeros(1)
    if len(distinct) <= count:
        return tuple(distinct.tolist())
    # A value that many rows share takes one knot, and not all those that its share would give.
    shares = np.minimum(
        np.diff(np.searchsorted(values, distinct), append=len(values)), len(values) / count
    )
    middles = shares.cumsum() - shares / 2
    wanted = np.linspace(middles[0], middles[-1], count - 2 * (count >= _KNOTS_FOR_TAILS))
    knots = np.unique(
        distinct[np.rint(np.interp(wanted, middles, range(len(distinct)))).astype(int)]
    )
    if count >= _KNOTS_FOR_TAILS:
        # A knot near each end keeps a few far rows from setting the slope of the whole tail.
        near = max(len(values) // (5 * count), 3)
        knots = np.union1d(knots, values[[near, -1 - near]])
    gaps = np.minimum(np.diff(knots)[1:], np.diff(knots)[:-1])
    inner = [
        round(knot, -math.floor(math.log10(gap / 3)))
        for knot, gap in zip(knots[1:-1].tolist(), gaps, strict=True)
    ]
    return (float(knots[0]), *inner, float(knots[-1]))


def _hats(x: np.ndarray, knots: np.ndarray) -> Entries:
    if len(knots) == 1:
        return Entries(1, np.zeros((1, len(x)), np.int32), np.ones((1, len(x))))
    place = np.interp(x, knots, np.arange(len(knots)))
    below = np.minimum(place.astype(np.int32), len(knots) - 2)
    share = place - below
    return Entries(len(knots), np.stack([below, below + 1]), np.stack([1 - share, share]))


def _axis(over: Node, knots: np.ndarray) -> Axis:
    """One penalty is on the steps from knot to knot, and the other on the changes of slope."""
    gaps = np.diff(knots)
    if len(gaps) > 2:
        # Far out, where a stray value lies, a line would be wild. So such a gap counts as shorter.
        longest = _LONGEST_ENDS[len(knots) >= _KNOTS_FOR_TAILS] * gaps[[1, -2]]
        gaps[[0, -1]] = np.minimum(gaps[[0, -1]], longest)
    gaps /= gaps.max(initial=0.0)
    steps = np.eye(len(gaps))
    # A change counts for more where the knots are far apart, so that a long tail is not left free.
    spacing = 2 / (1 / gaps[1:] + 1 / gaps[:-1])
    bends = (
        np.diff(steps / gaps[:, None], axis=0)
        * np.sqrt(spacing * np.median(gaps if len(gaps) else 1))[:, None]
    )
    roughness, shapes = np.linalg.eigh(bends.T @ bends)
    roughness[:1] = 0.0  # the straight line
    heights = np.vstack([np.zeros(len(gaps)), shapes.cumsum(axis=0)])
    return Axis(over, heights, np.maximum(roughness, 0.0), sums_to_one=True)


def smooth(expansion: Expansion, call: Node) -> list[Transform]:
    """`s(x)`, `s(x, z)`, or either with `k=12` for the number of knots."""
    given = [child for child in call.children if child.kind != "keyword"]
    options = {child.value: child.children[0] for child in call.children if child.kind == "keyword"}
    if (
        len(given) not in (1, 2)
        or options.keys() - {"k"}
        or any(one.kind == "number" for one in given[1:])
    ):
        problem = Message(
            "s takes one column or two, and perhaps a number of knots: s(x), s(x, z), s(x, k=12)."
        )
        raise expansion.error(call, problem)
    most = MOST_KNOTS if len(given) == 1 else 30
    count = expansion.whole(options["k"], 2, most) if options else None
    arguments = tuple(map(expansion.number, given))
    node = Node("arguments", "", tuple(one.expressions()[0] for one in arguments))
    return [Smooth(node, count, (), arguments, **expansion.naming(call))]
