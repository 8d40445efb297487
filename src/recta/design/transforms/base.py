"""The Transform: from some of a table's columns to columns of numbers, or to a category."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from recta.core.pairs import Pair
from recta.data.source import ColumnFormat
from recta.design.arithmetic import columns_of
from recta.design.entries import Entries
from recta.design.syntax import Node
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.encoding import Encoder

Values = np.ndarray | Pair


@struct(eq=False)
class Axis:
    """A direction along which a transform varies, and the shapes that it may take there."""

    over: Node
    basis: np.ndarray  #: (columns, shapes), scaled so that each shape is as likely as another
    roughness: np.ndarray | None = None  #: each shape's weight in a second penalty
    sums_to_one: bool = False  #: whether the columns do, in every row


@struct
class Transform(ABC):
    """One multiplicand of a term. Two are equal if a formula means the same by them."""

    #: Whether the terms that have it are fitted under a penalty of their own.
    is_penalised: ClassVar[bool] = False

    #: What it is applied to. With several arguments, it is a node that has them as children.
    expression: Node
    label: str = field(default="", compare=False, kw_only=True)
    source: str = field(default="", compare=False, kw_only=True)  #: as a formula writes it

    @property
    def columns(self) -> list[str]:
        """Those of the table that it reads."""
        return columns_of(self.expression)

    @property
    def numeric_columns(self) -> list[str]:
        """Those that it reads as numbers or dates, and not just as levels."""
        return [node.value for node in self.expression.walk() if node.kind in ("name", "missing")]

    @property
    def column(self) -> str | None:
        """The column, if the transform takes it just as it is."""
        return None

    @property
    def learns_from(self) -> tuple[Node, ...]:
        """The expressions whose values in the training rows `learn` needs, if it needs any."""
        return ()

    def learn(self, *values: np.ndarray) -> Self:
        """The transform with what it takes from the training rows, such as its knots."""
        return self

    def state(self) -> Mapping[str, Any]:
        """What was learnt, for the model file. Models merge only if their states are equal."""
        return {}

    def restored(self, state: Mapping[str, Any]) -> Self:
        return self

    def builds_on(self, other: Transform) -> bool:
        """Whether it is `other` or goes beyond it, as x^2 goes beyond x."""
        return self == other

    def outline(self) -> tuple[Transform, ...]:
        """Narrow transforms that read what it reads, to find ranges and levels by."""
        return (self,)


@struct
class Numeric(Transform):
    """One or more columns of numbers."""

    marks_gaps: ClassVar[bool] = False

    @property
    def names(self) -> tuple[str, ...]:
        return (self.label,)

    @abstractmethod
    def expressions(self) -> tuple[Node, ...]:
        """Each column as arithmetic, which the scoring plan hands to other interpreters."""

    def values(self, encoder: Encoder) -> list[Values]:
        """Each column on some rows. A transform overrides this only to be quicker or more exact."""
        return [encoder.checked(self, encoder.evaluate(node)) for node in self.expressions()]

    def entries(self, encoder: Encoder) -> Entries:
        """The same values in double precision. A transform overrides this if most are zero."""
        values = np.array([Pair.of(one).high for one in encoder.values(self)])
        places = np.arange(len(values), dtype=np.int32)[:, None]
        return Entries(len(values), np.broadcast_to(places, values.shape), values)

    def axes(self) -> list[Axis]:
        """How to penalise it, in a term that is. The first axis varies fastest in its columns."""
        width = len(self.names)
        return [Axis(self.expressions()[0] if width == 1 else self.expression, np.eye(width))]


@struct
class Categorical(Transform):
    """One level for each row."""

    reference: str | None = field(default=None, compare=False, kw_only=True)

    @abstractmethod
    def levels(self, encoder: Encoder) -> tuple[np.ndarray, list[str]]:
        """Each row's level as a place in a list of names, all of which occur."""

    @abstractmethod
    def ordered(self, present: Collection[str], formats: Mapping[str, ColumnFormat]) -> list[str]:
        """The levels that training met, with the reference first."""

    @abstractmethod
    def place_expression(self, levels: list[str], otherwise: float) -> Node:
        """For the scoring plan: the place of a row's level among these, or `otherwise`."""
