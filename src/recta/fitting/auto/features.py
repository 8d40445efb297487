"""Features: the terms that the search may try, each as columns on the sampled rows."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from recta.design.arithmetic import numbers
from recta.design.design import Design
from recta.design.encoding import Encoder
from recta.design.entries import Entries
from recta.design.expansion import Expansion
from recta.design.penalties import blocks, entries
from recta.design.syntax import Formula, quoted
from recta.design.terms import Term
from recta.design.transforms.base import Transform
from recta.design.transforms.missing import Missing

#: With more levels, a category's products are quicker from its entries than from its columns.
MOST_DENSE = 100


class Feature:
    """With `is_gap`, it marks gaps in a model that has penalties, and so is shrunk too."""

    def __init__(self, term: Term, entries: Entries, is_gap: bool = False) -> None:
        self.term, self.source, self.entries = term, term.source, entries
        self._basis = None
        #: Those of its penalties, if it has any.
        self.weights = np.ones((1, 1)) if is_gap else None
        if term.is_penalised:
            means = np.bincount(entries.places.ravel(), entries.values.ravel(), entries.width)
            # The search keeps each margin of a pair as a term of its own.
            block = next(blocks(term, means, []), None)
            self._basis = block.basis if block else np.zeros((entries.width, 0))
            self.weights = block.weights if block else None
        elif term.numbers and not term.marks_gaps:
            values = entries.values / np.abs(entries.values).max(initial=1e-300)
            centre = 0.0 if term.categories else values.mean()
            self.entries = replace(entries, values=values - centre)
        self.width = entries.width if self._basis is None else self._basis.shape[1]
        self.is_sparse = self._basis is None and self.width > MOST_DENSE

    def columns(self, rows: np.ndarray) -> np.ndarray:
        """(rows, width), in the coordinates where its penalties are diagonal."""
        if self._basis is None:
            return self._at(rows).expanded().T
        return self.sparse(rows) @ self._basis

    def sparse(self, rows: np.ndarray) -> Any:
        """The same before any change of coordinates, as SciPy's CSR array."""
        return self._at(rows).sparse()

    def _at(self, rows: np.ndarray) -> Entries:
        entries = self.entries
        return Entries(entries.width, entries.places[:, rows], entries.values[:, rows])

    def times(self, slopes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        heights = slopes if self._basis is None else self._basis @ slopes
        return (heights[self.entries.places[:, rows]] * self.entries.values[:, rows]).sum(axis=0)


class Features(dict[str, Feature]):
    """Each by its source in a formula, made when it is first asked for. Searches share them."""

    def __init__(self, frame: pl.DataFrame, design: Design, time: str | None) -> None:
        super().__init__()
        self.design, self.rows = design, frame.height
        self._encoder, self._unfilled = design.encoder(frame), Encoder(frame)
        self._learnt: dict[Transform, Transform] = {}
        self._gaps = {
            (name, is_shrunk): self._made(Term((Missing.of(name),)), is_shrunk)
            for name in design.numeric_predictors
            if np.isnan(numbers(frame[name])).any()
            for is_shrunk in (False, True)
        }
        #: The curve of a series' time.
        self.trend = (
            self[f"s({quoted(time)})"] if time and time in design.numeric_predictors else None
        )

    def __missing__(self, source: str) -> Feature:
        formula = Formula(f"{self.design.target.source} ~ {source}")
        (term,) = Expansion(formula, self.design.formats, lambda _: ()).terms
        return self.setdefault(source, self._made(term))

    def gaps(self, columns: Collection[str], are_shrunk: bool = True) -> list[Feature]:
        """The markers of those of the columns that have gaps."""
        return [
            one
            for (name, kind), one in self._gaps.items()
            if name in columns and kind == are_shrunk
        ]

    def _made(self, term: Term, is_gap: bool = False) -> Feature:
        term = Term(tuple(map(self._taught, term.factors)))
        levels = {one: self._encoder.levels(one)[1] for one in term.categories}
        return Feature(term, entries(term, self._encoder, levels), is_gap)

    def _taught(self, transform: Transform) -> Transform:
        """Knots come from every sampled row, as they take nothing from the target."""
        if not transform.learns_from:
            return transform
        if transform not in self._learnt:
            values = (self._unfilled.evaluate(node).astype(float) for node in transform.learns_from)
            self._learnt[transform] = transform.learn(*values)
        return self._learnt[transform]
