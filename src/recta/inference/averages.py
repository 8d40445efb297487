"""Averages over the training rows: from a model's sums where they hold them, or from the rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile

import numpy as np

from recta.design.derivative import product
from recta.design.polynomial import CONSTANT, Monomial, multiplied_out, over, times
from recta.design.syntax import Node
from recta.design.terms import Part
from recta.design.transforms.base import Categorical
from recta.model.model import Model
from recta.passes.rows import Rows

Levels = tuple[str, ...]
#: From work on a batch of rows to its results on each batch of the training rows.
OverRows = Callable[[Callable[[Rows], Counter]], list[Counter]]


@dataclass(frozen=True)
class Quantity:
    """An expression, times 1 in the rows that have these levels and 0 in the others."""

    expression: Node
    categories: tuple[Categorical, ...] = ()
    levels: Levels = ()


def expression_of(part: Part) -> Node:
    """The product of a part's numbers."""
    return product(transform.expressions()[at] for transform, at in part.numbers)


def averages(
    model: Model, wanted: Sequence[Quantity], over_rows: OverRows, weighted: bool = True
) -> np.ndarray:
    """Counts always weigh the rows, and precisions do if `weighted`."""
    suit = weighted or model.design.are_counts or model.profile.has_equal_weights
    sums = _SumsOfProducts(model, are_known=suit and model.sums is not None)
    found = list(map(sums.average, wanted))
    if None not in found:
        return np.array(found, float)
    kinds = list(dict.fromkeys((one.expression, one.categories) for one in wanted))
    totals: Counter = Counter()
    for batch in over_rows(partial(_totals, kinds, weighted)):
        totals.update(batch)
    places = {kind: at for at, kind in enumerate(kinds)}
    keys = ((places[one.expression, one.categories], one.levels) for one in wanted)
    return np.array([totals[key] for key in keys], float) / totals["weight"]


@dataclass(frozen=True)
class _SumsOfProducts:
    """The sums give the average of each of the model's columns, and of the product of any two."""

    model: Model
    are_known: bool

    def average(self, quantity: Quantity) -> float | None:
        cell, total = _indicator(quantity.categories, quantity.levels), 0.0
        for monomial, factor in multiplied_out(quantity.expression).items():
            if (mean := self._of(times(monomial, cell))) is None:
                return None
            total += factor * mean
        return total

    def _of(self, monomial: Monomial) -> float | None:
        if monomial == CONSTANT:
            return 1.0
        if not self.are_known:
            return None
        if (mean := self._stored(monomial)) is not None:
            return mean
        # The columns of x:g add up to x.
        for category, levels in self.model.layout.categories.items():
            cells = (times(monomial, _indicator([category], (level,))) for level in levels)
            means = list(takewhile(lambda mean: mean is not None, map(self._stored, cells)))
            if len(means) == len(levels):
                return sum(filter(None, means))
        return None

    def _stored(self, monomial: Monomial) -> float | None:
        if monomial in self._shares:
            return self._shares[monomial]
        means = self.model.profile.mean
        if monomial in self._columns:
            place, factor, _ = self._columns[monomial]
            return means[place] / factor
        for first, (i, a, cell) in self._columns.items():
            if (rest := over(monomial, first)) is None:
                continue
            for second in self._columns.keys() & {rest, times(rest, cell)}:  # 1 · 1 is still 1
                j, b, _ = self._columns[second]
                return (means[i] * means[j] + self._covariances[i, j]) / (a * b)
        return None

    @cached_property
    def _shares(self) -> dict[Monomial, float]:
        """Of each combination of levels, the reference's too."""
        profile, parts = self.model.profile, self.model.design.parts
        return {
            _indicator(parts[part].categories, levels): weight / profile.weight
            for (part, levels), (_, weight) in profile.cells.items()
        }

    @cached_property
    def _columns(self) -> dict[Monomial, tuple[int, float, Monomial]]:
        """Each column that is a multiple of a monomial: its place, the multiple, its levels."""
        parts, found = self.model.design.parts, {}
        polynomials = [multiplied_out(expression_of(part)) for part in parts]
        for place, column in enumerate(self.model.layout.columns):
            (monomial, factor), *others = polynomials[column.part].items()
            if factor and not others:
                cell = _indicator(parts[column.part].categories, column.levels)
                found[times(monomial, cell)] = place, factor, cell
        return found

    @cached_property
    def _covariances(self) -> np.ndarray:
        assert self.model.sums is not None
        summary = self.model.sums.summary
        exponents = summary.exponent[:, None] + summary.exponent
        return np.ldexp(summary.centred() / summary.weight, exponents)


def _indicator(categories: Sequence[Categorical], levels: Levels) -> Monomial:
    return frozenset((pair, 1) for pair in zip(categories, levels, strict=True))


def _totals(
    kinds: list[tuple[Node, tuple[Categorical, ...]]], weighted: bool, rows: Rows
) -> Counter:
    encoder = rows.design.encoder(rows.frame)
    weights = np.ones(len(rows)) * rows.repeats * (rows.precisions if weighted else 1.0)
    totals: dict[object, float] = {"weight": weights.sum()}
    for at, (node, categories) in enumerate(kinds):
        codes, cells = encoder.combinations(categories) if categories else (None, [()])
        with np.errstate(all="ignore"):
            values = encoder.evaluate(node) * weights
            sums = [values.sum()] if codes is None else np.bincount(codes, values).tolist()
        totals |= {(at, levels): total for levels, total in zip(cells, sums, strict=True)}
    return Counter(totals)
