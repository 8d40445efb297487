"""The Transform: from some of a table's columns to columns of numbers, or to a category."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from recta.core.pairs import Pair
from recta.data.source import ColumnFormat
from recta.design.arithmetic import columns_of
from recta.design.syntax import Node

if TYPE_CHECKING:
    from recta.design.encoding import Encoder

Values = np.ndarray | Pair


@dataclass(frozen=True)
class Transform(ABC):
    """One multiplicand of a term. Two are equal if a formula means the same by them."""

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


@dataclass(frozen=True)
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

    def penalty(self) -> np.ndarray | None:
        """The quadratic form in its coefficients that a fit should hold down, if there is one."""
        return None


@dataclass(frozen=True)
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
