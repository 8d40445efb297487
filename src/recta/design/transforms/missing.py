"""The indicator that marks the rows in which a column was filled."""

from __future__ import annotations

from recta.design.syntax import Node
from recta.design.transforms.base import Numeric
from recta.structs import struct


@struct
class Missing(Numeric):
    marks_gaps = True

    @staticmethod
    def of(column: str) -> Missing:
        return Missing(Node("missing", column), label=f"{column}[missing]")

    def expressions(self) -> tuple[Node, ...]:
        return (self.expression,)
