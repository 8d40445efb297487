"""Categories that arithmetic picks: the bands of `cut` and the parts of a date."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from recta.data.source import ColumnFormat
from recta.design.arithmetic import expression
from recta.design.levels import compressed
from recta.design.syntax import Node
from recta.design.transforms.base import Categorical, Transform
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.encoding import Encoder
    from recta.design.expansion import Expansion

#: For each part of a date, the number of its first level and the names of them all.
DATE_LEVELS = {
    "quarter": (1, ("Q1", "Q2", "Q3", "Q4")),
    "month": (
        1,
        (*("Jan", "Feb", "Mar", "Apr", "May", "Jun"), "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    ),
    "day": (1, tuple(map(str, range(1, 32)))),
    "weekday": (1, ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")),
    "hour": (0, tuple(map(str, range(24)))),
}


@struct
class Numbered(Categorical):
    """Its expression gives the place of a row's level among `possible`."""

    possible: tuple[str, ...] = ()

    def levels(self, encoder: Encoder) -> tuple[np.ndarray, list[str]]:
        places = np.asarray(encoder.checked(self, encoder.evaluate(self.expression)))
        present, codes = compressed(places.astype(np.int64))
        return codes, [self.possible[at] for at in present.tolist()]

    def ordered(self, present: Collection[str], formats: Mapping[str, ColumnFormat]) -> list[str]:
        return [level for level in self.possible if level in present]

    def place_expression(self, levels: list[str], otherwise: float) -> Node:
        places = [levels.index(one) if one in levels else otherwise for one in self.possible]
        return expression("pick(at, places)", at=self.expression, places=places)


def cut(expansion: Expansion, call: Node) -> list[Transform]:
    """`cut(x, 18, 65)`: up to 18, over 18 and up to 65, and over 65."""
    column, *given = call.children
    if len(given) == 1 and (given[0].kind, given[0].value) == ("call", "c"):
        given = list(given[0].children)
    breaks = [expansion.constant(node, column) for node in given]
    if not breaks or any(low >= high for low, high in pairwise(breaks)):
        problem = Message("cut takes a column and its breaks in rising order: cut(age, 18, 65).")
        raise expansion.error(call, problem)
    ends = [expansion.source(node).strip("\"'") for node in given]
    names = (f"<={ends[0]}", *(f"({low},{high}]" for low, high in pairwise(ends)), f">{ends[-1]}")
    place = expression("rank(x, breaks)", x=expansion.measure(column), breaks=breaks)
    return [Numbered(place, names, **expansion.naming(call))]


def date_part(expansion: Expansion, call: Node) -> list[Transform]:
    """`month(d)` and its kin. Inside arithmetic they are numbers instead."""
    first, names = DATE_LEVELS[call.value]
    place = expression("part - first", part=expansion.arithmetic(call), first=first)
    return [Numbered(place, names, **expansion.naming(call))]
