"""A column or some arithmetic, to a whole power."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from recta.core.pairs import Pair
from recta.design.syntax import Formula, Node
from recta.design.transforms.base import Numeric, Transform, Values
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.encoding import Encoder
    from recta.design.expansion import Expansion


@struct
class Number(Numeric):
    power: int = 1

    @property
    def column(self) -> str | None:
        return self.expression.value if self.expression.kind == "name" and self.power == 1 else None

    def builds_on(self, other: Transform) -> bool:
        is_alike = isinstance(other, Number) and other.expression == self.expression
        return is_alike and self.power >= other.power  # type: ignore[attr-defined]

    def expressions(self) -> tuple[Node, ...]:
        if self.power == 1:
            return (self.expression,)
        return (Node("power", "", (self.expression, Node("number", str(self.power)))),)

    def values(self, encoder: Encoder) -> list[Values]:
        if self.power > 1:
            base, lower = (encoder.values(replace(self, power=k))[0] for k in (1, self.power - 1))
            with np.errstate(all="ignore"):
                return [encoder.checked(self, Pair.of(base) * lower)]
        values: Values = encoder.evaluate(self.expression)
        if not self.column:
            values = encoder.checked(self, values)
        # Products are exact in the stored values, so their rounding explains no redundancy.
        return [Pair.of(values) if self.expression in encoder.multiplied else values]


def polynomial(expansion: Expansion, call: Node) -> list[Transform]:
    """`poly(x, 3)`: the raw powers, each a term of its own."""
    given = [child for child in call.children if (child.kind, child.value) != ("keyword", "raw")]
    if len(given) != 2:
        raise expansion.error(call, Message("poly takes a column and a degree, as in poly(x, 3)."))
    base, degree = expansion.number(given[0]), given[1]
    if (degree.kind, degree.value) == ("keyword", "degree"):
        degree = degree.children[0]
    is_flag = base.column and expansion.formats[base.column].kind == "boolean"
    if is_flag or given[0].kind not in ("name", "call", "number", "text"):
        base = replace(base, label=f"I({base.label})", source=f"I({base.source})")
    elif base.power > 1:
        raise expansion.error(call, Message("Give poly a column, not a power of one."))
    sources = (f"{base.source}^{power}" for power in range(2, expansion.whole(degree) + 1))
    return [base, *(expansion.number(Formula(f"y ~ {text}").right, text) for text in sources)]
