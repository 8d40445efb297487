"""`season(d)`: a smooth cycle, as waves of which a penalty holds the shorter ones down."""

from __future__ import annotations

import math
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from recta.design.arithmetic import expression
from recta.design.calendar import DAYS_A_YEAR
from recta.design.syntax import Node
from recta.design.transforms.base import Axis, Numeric, Transform
from recta.design.transforms.number import Number
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.expansion import Expansion

#: The shortest wave of a year is a month long.
HARMONICS = 12


@struct
class Season(Numeric):
    is_penalised = True

    period: float = DAYS_A_YEAR
    argument: Number | None = field(default=None, compare=False)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.label}[{wave} {k}]" for k, wave in self._waves())

    def outline(self) -> tuple[Transform, ...]:
        return (self.argument,) if self.argument else ()

    def expressions(self) -> tuple[Node, ...]:
        return tuple(
            expression(f"{wave}(k * x)", k=2 * math.pi * k / self.period, x=self.expression)
            for k, wave in self._waves()
        )

    def axes(self) -> list[Axis]:
        frequencies = np.array([k for k, _ in self._waves()], float)
        cycle = expression("x / k", x=self.expression, k=self.period)
        return [Axis(cycle, np.diag(1 / frequencies), np.square(frequencies / HARMONICS))]

    def _waves(self) -> list[tuple[int, str]]:
        return [(k, wave) for k in range(1, HARMONICS + 1) for wave in ("sin", "cos")]


def season(expansion: Expansion, call: Node) -> list[Transform]:
    """`season(d)` for a year of dates, or `season(x, 24)` for any other period."""
    column, *rest = call.children
    period = DAYS_A_YEAR
    if rest:
        period = expansion.constant(rest[0], rest[0])
    else:
        expansion.clock(call)  # only dates have a period that goes without saying
    if len(rest) > 1 or period <= 0:
        problem = Message(
            "season takes dates, or a column and its period: season(d), season(x, 24)."
        )
        raise expansion.error(call, problem)
    argument = expansion.number(column)
    return [Season(argument.expressions()[0], period, argument, **expansion.naming(call))]
