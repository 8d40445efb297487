"""A column whose values are its levels: text, a boolean, or anything inside C()."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from recta.data.source import ColumnFormat
from recta.design.levels import MISSING_LEVEL, level_codes, level_name
from recta.design.syntax import Node
from recta.design.transforms.base import Categorical, Transform
from recta.errors import RectaError, nearest
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.encoding import Encoder
    from recta.design.expansion import Expansion


@struct
class Category(Categorical):
    @property
    def column(self) -> str:
        return self.expression.value

    @property
    def numeric_columns(self) -> list[str]:
        return []

    def levels(self, encoder: Encoder) -> tuple[np.ndarray, list[str]]:
        return level_codes(encoder.frame[self.column])

    def ordered(self, present: Collection[str], formats: Mapping[str, ColumnFormat]) -> list[str]:
        format = formats[self.column]
        names = format.in_order({*present} - {MISSING_LEVEL})
        if format.levels:
            rank = {level: at for at, level in enumerate(format.levels)}
            names.sort(key=lambda level: rank.get(level, len(rank)))
        names += [MISSING_LEVEL] * (MISSING_LEVEL in present)
        if self.reference:
            first = _reference(self.column, self.reference, names, format.kind)
            names.sort(key=lambda level: level != first)
        return names

    def place_expression(self, levels: list[str], otherwise: float) -> Node:
        return Node("level", self.column)


def category(expansion: Expansion, call: Node) -> list[Transform]:
    """`C(x)`, or `C(x, ref="b")`."""
    column, *options = call.children
    reference = None
    if len(options) == 1 and (options[0].kind, options[0].value) == ("keyword", "ref"):
        level = options.pop().children[0]
        reference = level.value if level.kind in ("text", "name") else expansion.source(level)
    if options or column.kind not in ("name", "number", "text"):
        problem = Message('C takes a column and perhaps a level: C(x) or C(x, ref="b").')
        raise expansion.error(call, problem)
    name, source = expansion.name(column), expansion.source(call)
    return [Category(Node("name", name), label=name, source=source, reference=reference)]


def _reference(column: str, wanted: str, levels: list[str], kind: str) -> str:
    spellings = [wanted, wanted.lower() if kind == "boolean" else wanted]
    if kind != "boolean" and wanted.lstrip("-").replace(".", "", 1).isdecimal():
        spellings.append(level_name(float(wanted)))
    if found := next((spelling for spelling in spellings if spelling in levels), None):
        return found
    close = nearest(wanted, levels)
    raise RectaError(
        "Column {column!r} has no level {level!r} to be the reference. Its levels are {levels!r}.",
        column=column,
        level=wanted,
        levels=sorted(levels, key=lambda level: level != close),
    )
