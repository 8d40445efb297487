"""`shrink(g)`: a category whose levels are drawn towards their average, as random effects are."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recta.design.syntax import Node
from recta.design.transforms.base import Transform
from recta.design.transforms.category import Category
from recta.design.transforms.numbered import Numbered
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.expansion import Expansion


@struct
class Shrunk(Category):
    """The fewer rows a level has, the more it is drawn in. One with none has no effect."""

    is_penalised = True


@struct
class ShrunkNumbered(Numbered):
    is_penalised = True


def shrunk(expansion: Expansion, call: Node) -> list[Transform]:
    """Of a column, or of a category such as `month(d)`."""
    argument, source = call.children[0], expansion.source(call)
    if len(call.children) == 1 and argument.kind in ("name", "number", "text"):
        name = expansion.name(argument)
        return [Shrunk(Node("name", name), label=name, source=source)]
    factors = [one for term in expansion.terms_of(argument) for one in term.factors]
    if len(call.children) == len(factors) == 1 and isinstance(one := factors[0], Numbered):
        return [ShrunkNumbered(one.expression, one.possible, label=one.label, source=source)]
    raise expansion.error(call, Message("shrink takes one column, as in shrink(city)."))
