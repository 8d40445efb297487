"""A fit's numbers as the steps of a derivation need them."""

from __future__ import annotations

from decimal import Decimal
from functools import cached_property

import numpy as np

from recta.fitting.fitted import Fitted
from recta.messages import number, say
from recta.report.equation import digits_needed
from recta.report.notation import Equality, Verbatim
from recta.report.numbers import figure
from recta.report.tables import TextTable
from recta.structs import struct

#: Past these sizes, tables and matrices are cut short unless all of them is asked for.
MOST_ROWS = 6
MOST_COLUMNS = 5


@struct
class Step:
    title: str
    parts: list[str | Equality | TextTable]


def written(value: Decimal | float | None, digits: int = 7) -> str:
    """Sums of squares are Decimals, because those of 1e160 are beyond a float."""
    if isinstance(value, Decimal) and value and abs(value.adjusted()) > 300:
        return number(value, f".{digits}g").replace("-", "−")  # type: ignore[arg-type]
    return figure(None if value is None else float(value), digits).replace("-", "−")


def verbatim(value: Decimal | float | None, digits: int = 7) -> Verbatim:
    return Verbatim(written(value, digits))


class Work:
    def __init__(self, fitted: Fitted, full: bool, with_rows: bool) -> None:
        self.fitted, self.model, self.full, self.with_rows = fitted, fitted.model, full, with_rows
        self.weights = self.model.options.row_weights
        #: With weights, each sum gains a factor p, and each product of matrices a P.
        self.sum, self.cross, self.n = ("Σp·", "XᵀP", "Σp") if self.weights else ("Σ", "Xᵀ", "n")
        self.weight = Decimal(self.model.profile.weight)
        self.estimates = list(map(written, self.model.estimates, self.digits))

    @cached_property
    def digits(self) -> list[int]:
        return [max(digits, 7) for digits in digits_needed(self.model)]

    @property
    def room(self) -> int:
        return len(self.estimates) if self.full else MOST_COLUMNS

    def weights_sentence(self) -> list[str]:
        if not self.weights:
            return []
        sentence = say(
            "Each row counts p times, where p is its {column!r}; a matrix P has those on its "
            "diagonal.",
            column=self.weights,
        )
        return [sentence]

    @property
    def count(self) -> int:
        return self.model.profile.rows

    def first_rows(self) -> np.ndarray:
        """The model's columns and then the target, if the whole table is at hand."""
        evidence, layout = self.fitted.evidence, self.model.layout
        if not (self.with_rows and evidence and evidence.sample.complete):
            return np.empty((0, layout.width + 1))
        places = evidence.typical[: None if self.full else MOST_ROWS]
        X = layout.matrix(evidence.rows.take(places).encoded, np.zeros(layout.width)).expanded()
        return np.column_stack([X, evidence.figures.actual[places]])

    def sums(self, columns: list[int]) -> list[list[Decimal]]:
        """The sums of products of the ones, some columns and the target, but not its own row."""
        summary = self.model.least_squares.summary.select([*columns, self.model.layout.width])
        summary = summary.about(np.zeros(summary.width))
        products = summary.products.high
        size = np.sqrt(products.diagonal())
        # What centring a column leaves of its sum is rounding, and reads better as 0.
        products = np.where(np.abs(products) > 1e-13 * np.outer(size, size), products, 0.0)
        units = [Decimal(2) ** power for power in [0, *summary.exponent.tolist()]]
        return [
            [Decimal(value) * unit * other for value, other in zip(row, units, strict=True)]
            for row, unit in zip(products[:-1].tolist(), units, strict=False)
        ]
