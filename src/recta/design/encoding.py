"""The values of a design's terms on a batch of rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from operator import mul

import numpy as np
import polars as pl

from recta.core.pairs import Pair
from recta.data.source import unnamed
from recta.design.arithmetic import evaluate, numbers
from recta.design.labels import plain_labels
from recta.design.levels import compressed
from recta.design.syntax import Node
from recta.design.terms import Part
from recta.design.transforms.base import Categorical, Numeric, Transform, Values
from recta.design.transforms.number import Number
from recta.structs import struct


@struct
class Cells:
    """A part with categories: each row's combination of levels, and the number that it carries."""

    codes: np.ndarray
    levels: list[tuple[str, ...]]
    values: Values | None  #: None for a term of categories alone


@struct
class Encoded:
    """Categories are never expanded to columns."""

    rows: int
    dense: dict[int, Values]  #: by the part's place in the design
    cells: dict[int, Cells]
    target: Values | None
    #: The rows on which a function, such as the log of zero, has no value. They hold 0 above.
    undefined: dict[Transform, np.ndarray]
    labels: Sequence[pl.DataFrame] = ()  #: for each absorbed effect, a column for each category

    def take(self, rows: np.ndarray) -> Encoded:
        """Some rows, of those on which all is defined. The levels stay, though some may be gone."""
        cells = {
            at: Cells(one.codes[rows], one.levels, None if one.values is None else one.values[rows])
            for at, one in self.cells.items()
        }
        dense = {at: values[rows] for at, values in self.dense.items()}
        return Encoded(
            len(rows), dense, cells, None if self.target is None else self.target[rows], {}
        )


class Encoder:
    """Works each transform out once. `multiplied` are the expressions that enter a product."""

    def __init__(
        self,
        frame: pl.DataFrame,
        fill: Mapping[str, float] | None = None,
        multiplied: Collection[Node] = (),
    ) -> None:
        self.frame, self.fill, self.multiplied = frame, fill, multiplied
        self.undefined: dict[Transform, np.ndarray] = {}
        self._numbers: dict[str, np.ndarray] = {}
        self._values: dict[Numeric, list[Values]] = {}
        self._levels: dict[Categorical, tuple[np.ndarray, list[str]]] = {}

    def evaluate(self, node: Node) -> np.ndarray:
        return evaluate(node, self.leaf)

    def leaf(self, node: Node) -> np.ndarray:
        if node.kind == "equals":
            matches = unnamed(self.frame[node.value]).cast(pl.String) == node.children[0].value
            return numbers(matches if self.fill is None else matches.fill_null(False))
        values = self.numbers(node.value)
        if node.kind == "missing":
            return np.isnan(values).astype(float)
        if self.fill and node.value in self.fill and (gaps := np.isnan(values)).any():
            return np.where(gaps, self.fill[node.value], values.astype(float))
        return values

    def numbers(self, column: str) -> np.ndarray:
        """As the table has them, with no gap filled."""
        if column not in self._numbers:
            self._numbers[column] = numbers(self.frame.get_column(column))
        return self._numbers[column]

    def values(self, transform: Numeric) -> list[Values]:
        if transform not in self._values:
            self._values[transform] = transform.values(self)
        return self._values[transform]

    def levels(self, transform: Categorical) -> tuple[np.ndarray, list[str]]:
        if transform not in self._levels:
            self._levels[transform] = transform.levels(self)
        return self._levels[transform]

    def labels(self, categories: Sequence[Categorical]) -> pl.DataFrame:
        """Each row's levels as they are, with no list of their names: there may be millions."""
        columns = {}
        for one in categories:
            if one.column:
                columns[one.label] = plain_labels(self.frame[one.column])
            else:
                codes, names = self.levels(one)
                columns[one.label] = plain_labels(pl.Series(one.label, names, pl.String))[codes]
        return pl.DataFrame(columns)

    def checked(self, transform: Transform, values: Values) -> Values:
        """The values with 0 where they are not finite, which `undefined` then records."""
        bad = ~np.isfinite(values.high if isinstance(values, Pair) else values)
        if not bad.any():
            return values
        self.undefined[transform] = np.flatnonzero(bad)
        if isinstance(values, Pair):
            return values.map(lambda half: np.where(bad, 0.0, half))
        return np.where(bad, 0.0, values)

    def product(self, part: Part) -> Values | None:
        factors = [self.values(transform)[at] for transform, at in part.numbers]
        if len(factors) < 2:
            return factors[0] if factors else None
        with np.errstate(all="ignore"):
            values = reduce(mul, map(Pair.of, factors))
        whole = Node("chain", ":", tuple(transform.expression for transform, _ in part.numbers))
        label = ":".join(transform.label for transform, _ in part.numbers)
        return self.checked(Number(whole, label=label), values)

    def combinations(
        self, categories: Sequence[Categorical]
    ) -> tuple[np.ndarray, list[tuple[str, ...]]]:
        codes, names = self.levels(categories[0])
        levels: list[tuple[str, ...]] = [(name,) for name in names]
        for category in categories[1:]:
            inner, names = self.levels(category)
            present, codes = compressed(codes * len(names) + inner)
            levels = [
                (*levels[at // len(names)], names[at % len(names)]) for at in present.tolist()
            ]
        return codes, levels
