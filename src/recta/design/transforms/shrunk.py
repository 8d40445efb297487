"""`shrink(g)`: a category whose levels are drawn towards their average, as random effects are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from recta.design.syntax import Node
from recta.design.transforms.base import Transform
from recta.design.transforms.category import Category
from recta.messages import Message

if TYPE_CHECKING:
    from recta.design.expansion import Expansion


@dataclass(frozen=True)
class Shrunk(Category):
    """The fewer rows a level has, the more it is drawn in. One with none has no effect."""

    is_penalised = True


def shrunk(expansion: Expansion, call: Node) -> list[Transform]:
    column, *rest = call.children
    if rest or column.kind not in ("name", "number", "text"):
        raise expansion.error(call, Message("shrink takes one column, as in shrink(city)."))
    name = expansion.name(column)
    return [Shrunk(Node("name", name), label=name, source=expansion.source(call))]
